"""One `augment` call: on the sources themselves where it can be, and otherwise on each batch."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastsampler._base import casting, checks, conversion, seeds
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler._sources.source import Source, Sources, is_nested
from fastsampler._transforms.transform import Apply, Specs, Transform
from fastsampler.image import _compiler
from fastsampler.image._compiler import Layout, Program
from fastsampler.image._composition import InSequence
from fastsampler.image._op import Op
from fastsampler.image._reader import ImageReader


class Augment(Transform):
    kind = "augment"

    def __init__(
        self,
        ops: Sequence[Op],
        seed: int | None,
        ordinal: int,
        layout: Layout | None,
        dtype: Any,
        field: Any,
        masks: Sequence[Any],
    ) -> None:
        self.ops = InSequence("ops", ops)
        self.random = any(op._random for op in self.ops._walk())
        if seed is None and self.random:
            raise TypeError(f"seed must be given when an op is random, got None for {self.ops}")
        self.key = 0 if seed is None else seeds.stage_key(checks.seed(seed), self.kind, ordinal)
        self.layout = None if layout is None else checks.one_of("layout", layout, _compiler.LAYOUTS)
        self.dtype = None if dtype is None else _pixel_type(dtype)
        self.field, self.masks = field, checks.fields("masks", masks)
        # Ops in an order that no image could pass are refused now, whatever the images are.
        self.ops._check_units(normalised=False, white=None)

    def output_specs(self, specs: Specs) -> Specs | None:
        made = {at: program.made for at, program in self._programs(specs).items()}
        return specs.replaced(made) if made else None

    def fuse(self, sources: Sources) -> Sources | None:
        programs = {} if is_nested(sources) else self._programs(sources.map(lambda s: s.spec))
        fused = {at: ImageSource(sources.leaves[at], each) for at, each in programs.items()}
        return sources.replaced(fused) if fused else None

    def open(self) -> Apply:
        @functools.lru_cache(8)
        def readers(*fields: tuple[str, FieldSpec]) -> list[ImageReader]:
            return [ImageReader(program, None, False) for program in self._compile(fields)]

        def apply(batch: object, plan: Plan) -> Any:
            try:
                return augmented(batch, plan)
            except (TypeError, ValueError) as error:
                if not isinstance(batch, list):
                    raise
                raise ValueError(
                    "a `map` before augment must return several fields as a tuple or a dict, got a "
                    f"list. Taken for one batch of images, it fails: {error}"
                ) from error

        def augmented(batch: object, plan: Plan) -> Any:
            tree = Tree.of(batch)
            names = self._find(tree)
            arrays = {at: _as_images(tree.leaves[at], name) for at, name in names.items()}
            fields = [(names[at], FieldSpec(x.dtype, x.shape[1:])) for at, x in arrays.items()]
            plan = _plan_of(plan, batch, tree.paths()[next(iter(names))]) if plan.members else plan
            pairs = zip(readers(*fields), arrays.items(), strict=True)
            return tree.replaced({at: reader.apply(x, plan) for reader, (at, x) in pairs}).nested()

        return apply

    def _programs(self, specs: Specs) -> dict[int, Program]:
        """By the number of the field; none unless the types of all those fields are known."""
        fields = {at: (name, specs.leaves[at]) for at, name in self._find(specs).items()}
        if any(spec.dtype is None for _, spec in fields.values()):
            return {}
        return dict(zip(fields, self._compile(list(fields.values())), strict=True))

    def _compile(self, fields: Sequence[tuple[str, FieldSpec]]) -> list[Program]:
        images = _compiler.compile_images(self.ops, self.key, self.layout, self.dtype, *fields[0])
        return [images, *(_compiler.compile_mask(images, self.layout, *f) for f in fields[1:])]

    def _find(self, tree: Tree[Any]) -> dict[int, str]:
        """The number and name of the images' field, and then of each mask's."""
        paths, wanted = tree.paths(), [tree.find(self.field)]
        if type(self.field) is int and self.field == 0:
            wanted = paths[:1]  # the first array, however deep it lies
        wanted += [tree.find(mask, "each of masks") for mask in self.masks]
        if len(set(wanted).intersection(paths)) <= len(self.masks):
            raise ValueError(
                f"field and masks must name different arrays in {tree.sketch()}, "
                f"got {self.field!r} and {self.masks}"
            )
        return {paths.index(path): field_name(path) for path in wanted}


class ImageSource(Source):
    """The rows of another source, passed through a program."""

    def __init__(self, inner: Source, program: Program) -> None:
        self.inner, self.program, self.spec = inner, program, program.made
        self.length, self.native, self.thread_safe = inner.length, inner.native, inner.thread_safe

    def open(self) -> Reader:
        return ImageReader(self.program, self.inner.open(), self.inner.in_place)


def _plan_of(plan: Plan, batch: Any, path: Path) -> Plan:
    """In a zip, that of the member which the images belong to."""
    for key in path:
        if plan.members and len(batch) == len(plan.members):
            keys = list(batch if isinstance(batch, Mapping) else range(len(batch)))
            plan, batch = plan.members[keys.index(key)], batch[key]
    if plan.members:
        raise ValueError(
            "augment after a zip needs batches with one part for each member, got others from a "
            "`map`. Call augment first, on the zip or on its members."
        )
    return plan


def _pixel_type(dtype: Any) -> np.dtype[Any]:
    try:
        if np.dtype(dtype) in _compiler.PIXEL_TYPES:
            return np.dtype(dtype)  # type: ignore[no-any-return]
    except TypeError:
        pass
    allowed = f"a NumPy dtype or its name, one of {', '.join(map(repr, _compiler.PIXEL_TYPES))}"
    raise ValueError(checks.refusal("dtype", allowed, dtype))


def _as_images(value: Any, name: str) -> Array:
    if getattr(value, "is_cuda", False):
        raise TypeError(f"{name} must be on the CPU to augment, got CUDA")
    return casting.in_native_order(conversion.as_array(value, name))
