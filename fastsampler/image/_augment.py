"""One `augment` call: on the sources themselves where it can be, and otherwise on each batch."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastsampler._base import casting, checks, conversion, seeds
from fastsampler._base.ragged import Ragged, as_ragged, common_sizes
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._base.trees import Path, Tree
from fastsampler._sources.one_shape import with_one_shape
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import Source, Sources, is_nested
from fastsampler._sources.table import Table
from fastsampler._transforms.transform import Apply, Specs, Transform
from fastsampler.image import _compiler
from fastsampler.image._compiler import Layout, Program
from fastsampler.image._composition import InSequence
from fastsampler.image._fields import Field, Target, find_targets, mask_fills
from fastsampler.image._op import Op
from fastsampler.image._reader import ImageReader, RaggedImages
from fastsampler.image._views import OwnDraws, each_view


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
        masks: Sequence[Any] | Mapping[Any, float],
    ) -> None:
        whole = InSequence("ops", ops)
        self.random = any(op._random for op in whole._walk())
        if seed is None and self.random:
            raise TypeError(f"seed must be given when an op is random, got None for {whole}")
        self.key = 0 if seed is None else seeds.stage_key(checks.seed(seed), self.kind, ordinal)
        self.layout = None if layout is None else checks.one_of("layout", layout, _compiler.LAYOUTS)
        self.dtype = None if dtype is None else _pixel_type(dtype)
        self.field, self.masks, self.views = field, mask_fills(masks), each_view(ops)
        # Ops in an order that no image could pass are refused now, whatever the images are.
        for view in self.views.leaves:
            view._check_units(normalised=False, white=None)

    @property
    def output_layout(self) -> str | None:
        return self.layout and self.layout[-3:]

    def output_specs(self, specs: Specs) -> Specs | None:
        programs = self._programs(find_targets(specs, self.field, self.masks), self._telling(specs))
        made = {at: views.map(lambda program: program.made) for at, views in programs.items()}
        return specs.expanded(made) if made else None

    def with_one_size(self, table: Table) -> Table | None:
        """The table with its ragged images and masks as arrays, if they all have one size."""
        sources, targets = table.sources, find_targets(table.sources, self.field, self.masks)
        numbers = [field.number for each in targets for field in (each.images, *each.masks)]
        ragged = [at for at in numbers if sources.leaves[at].spec.is_ragged]
        found = {at: with_one_shape(sources.leaves[at], table.selection) for at in ragged}
        alike = {at: source for at, source in found.items() if source is not None}
        return table._replace(sources=sources.replaced(alike)) if alike == found else None

    def fuse(self, sources: Sources) -> Sources | None:
        if is_nested(sources):
            return None
        targets = find_targets(sources, self.field, self.masks)
        programs = self._programs(targets, self._telling(sources.map(lambda source: source.spec)))
        ragged = {at: sources.leaves[at].ragged_arrays() for at in programs}
        in_place = all(ragged[at] or sources.leaves[at].in_place for at in programs)
        if not programs or (len(self.views.leaves) > 1 and not in_place):
            return None  # or each view would read the rows again
        if self.masks and any(sources.leaves[at].spec.is_ragged for at in programs):
            shapes = {at: each[1] for at, each in ragged.items() if each}
            if not in_place or any(self._unlike_mask(each, shapes) for each in targets):
                return None  # and so their sizes are compared for each batch
        fused: dict[int, Sources] = {
            at: views.map(functools.partial(ImageSource, sources.leaves[at], ragged[at]))
            for at, views in programs.items()
        }
        return sources.expanded(fused)

    def open(self) -> Apply:
        @functools.lru_cache(8)
        def readers(targets: tuple[Target, ...], *specs: FieldSpec) -> dict[int, Tree[ImageReader]]:
            return {
                at: views.map(lambda program: ImageReader(program, None, False))
                for at, views in self._programs(targets, specs).items()
            }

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
            targets = tuple(find_targets(tree, self.field, self.masks))
            fields = [field for target in targets for field in (target.images, *target.masks)]
            images = {at: _as_images(tree.leaves[at], name) for at, name, _ in fields}
            specs = [self._spec_of(images.get(at)) for at in range(len(tree.leaves))]
            made = readers(targets, *specs)
            shapes = {at: x.shapes for at, x in images.items() if isinstance(x, Ragged)}
            for target in targets if shapes else ():
                if mask := self._unlike_mask(target, shapes):
                    raise ValueError(f"each row of {mask.name} must have the size of its image")
            if plan.members:
                plan = _plan_of(plan, batch, tree.paths()[fields[0].number])
            results = {
                at: Tree(views.structure, tuple([r.apply(images[at], plan) for r in views.leaves]))
                for at, views in made.items()
            }
            return tree.expanded(results).nested()

        return apply

    def _programs(
        self, targets: Sequence[Target], specs: Sequence[FieldSpec]
    ) -> dict[int, Tree[Program]]:
        """For each field, by its number, those of its views; none unless all types are known."""
        programs: dict[int, Tree[Program]] = {}
        for images, masks, earlier_view in targets:
            if any(specs[field.number].dtype is None for field in (images, *masks)):
                return {}
            first = () if earlier_view is None else (OwnDraws(earlier_view),)
            options = self.key, self.layout, self.dtype, images.name, specs[images.number]
            views = [
                _compiler.compile_images(InSequence("ops", (*first, *view._inner)), *options)
                for view in self.views.leaves
            ]
            programs[images.number] = Tree(self.views.structure, tuple(views))
            for at, name, fill in masks:
                masked = [
                    _compiler.compile_mask(v, self.layout, name, specs[at], fill) for v in views
                ]
                programs[at] = Tree(self.views.structure, tuple(masked))
        return programs

    def _telling(self, specs: Specs) -> list[FieldSpec]:
        """Where channels are the axis along which sequences may vary, only a batch can tell."""
        channels_first = _compiler.axes_of(3, self.layout)[0] == 0
        return [
            FieldSpec(None)
            if channels_first and spec.is_sequence and len(spec.shape) == 3
            else spec
            for spec in specs.leaves
        ]

    def _spec_of(self, images: Array | Ragged | None) -> FieldSpec:
        if not isinstance(images, Ragged):
            return FieldSpec(None) if images is None else FieldSpec(images.dtype, images.shape[1:])
        sizes = common_sizes(images.shapes)
        sides = _compiler.axes_of(len(sizes), self.layout)[1:]
        shape = [None if axis in sides else size for axis, size in enumerate(sizes)]
        return FieldSpec(casting.native_order(images.dtype), tuple(shape))

    def _unlike_mask(self, target: Target, shapes: Mapping[int, Indices]) -> Field | None:
        """A ragged mask that has a row of another size than its image."""

        def sizes(field: Field) -> Indices:
            _, rows, columns = _compiler.axes_of(shapes[field.number].shape[1], self.layout)
            return shapes[field.number][:, rows : columns + 1]

        unlike = (m for m in target.masks if not np.array_equal(sizes(m), sizes(target.images)))
        return next(unlike, None)


class ImageSource(Source):
    """The rows of another source, passed through a program. `ragged` is its `ragged_arrays()`."""

    def __init__(
        self, inner: Source, ragged: tuple[list[SequenceArray], Indices] | None, program: Program
    ) -> None:
        self.inner, self.ragged_images, self.program, self.spec = (
            inner,
            ragged,
            program,
            program.made,
        )
        self.length, self.thread_safe = inner.length, inner.thread_safe
        self.native = inner.native or ragged is not None

    def open(self) -> Reader:
        program = self.program
        if self.ragged_images is None:
            return ImageReader(program, self.inner.open(), self.inner.in_place)
        rows = RaggedImages(*self.ragged_images, program.axes, program.given.dtype)
        return ImageReader(program, rows, True)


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


def _as_images(value: Any, name: str) -> Array | Ragged:
    if getattr(value, "is_cuda", False):
        raise TypeError(f"{name} must be on the CPU to augment, got CUDA")
    if isinstance(value, Ragged):
        return value
    try:
        return casting.in_native_order(conversion.as_array(value, name))
    except conversion.UnequalRowsError:
        return as_ragged(value, name)
