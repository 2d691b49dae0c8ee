"""`mixup`: as the sources are read where it can be, and otherwise on each batch."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base import casting, checks, conversion, seeds
from fastsampler._base.specs import FieldSpec
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler._sources.source import Source, Sources, is_nested
from fastsampler._transforms.mixup_reader import MixupReader
from fastsampler._transforms.transform import Apply, Reach, Specs, Transform

MAX_CLASSES = 1 << 24


class Mixing(NamedTuple):
    """What the kernels need, as `fs_mixing` in `kernels.h` has it."""

    key: int
    alpha: float
    cutmix: float
    smoothing: float
    classes: int
    shape: tuple[int, int, int, int] = (1, 1, 1, 1)  # planes, height, width, numbers in a cell


class Mixup(Transform):
    kind, random, reach = "mixup", True, Reach.PAIRS

    def __init__(
        self,
        *,
        classes: int,
        seed: int,
        ordinal: int,
        alpha: float,
        cutmix: float,
        smoothing: float,
        fields: tuple[Any, Any],
        layout: str | None,
    ) -> None:
        self.mixing = Mixing(
            seeds.stage_key(checks.seed(seed), self.kind, ordinal),
            _beta_shape("alpha", alpha),
            _beta_shape("cutmix", cutmix),
            checks.real("smoothing", smoothing, 0, 1),
            checks.integer("classes", classes, 1, MAX_CLASSES),
        )
        self.fields = fields
        self.layout = None if layout is None else checks.one_of("layout", layout, ("HWC", "CHW"))

    def output_specs(self, specs: Specs) -> Specs:
        rows, labels = self._numbers(specs)
        if self._are_known(specs, rows, labels):
            self._mixing_for(*self._named(specs, rows, labels))
        return specs.replaced({labels: self._target_spec})

    def fuse(self, sources: Sources) -> Sources | None:
        if is_nested(sources):
            return None
        specs = sources.map(lambda source: source.spec)
        rows, labels = self._numbers(specs)
        if not self._are_known(specs, rows, labels):
            return None
        mixing = self._mixing_for(*self._named(specs, rows, labels))
        return sources.replaced(
            {
                rows: MixedSource(sources.leaves[rows], mixing, None),
                labels: MixedSource(sources.leaves[labels], mixing, self._target_spec),
            }
        )

    def open(self) -> Apply:
        @functools.lru_cache(8)
        def readers(*fields: tuple[str, FieldSpec]) -> tuple[MixupReader, MixupReader]:
            mixing = self._mixing_for(*fields)
            return MixupReader(mixing, None, None), MixupReader(mixing, None, self._target_spec)

        def apply(batch: object, plan: Plan) -> Any:
            tree = Tree.of(batch)
            names = {at: field_name(tree.paths()[at]) for at in self._numbers(tree)}
            # Copies, since rows are mixed in place and a `map` may have given the user's own.
            arrays = {
                at: np.array(
                    casting.in_native_order(conversion.as_array(tree.leaves[at], name)), order="C"
                )
                for at, name in names.items()
            }
            fields = [(names[at], FieldSpec(x.dtype, x.shape[1:])) for at, x in arrays.items()]
            pairs = zip(readers(*fields), arrays.items(), strict=True)
            return tree.replaced({at: reader.apply(x, plan) for reader, (at, x) in pairs}).nested()

        return apply

    @property
    def _target_spec(self) -> FieldSpec:
        return FieldSpec(np.dtype(np.float32), (self.mixing.classes,))

    def _numbers(self, tree: Tree[Any]) -> tuple[int, int]:
        rows, labels = map(tree.number_of, self.fields, ("field", "labels"), strict=True)
        if rows == labels:
            raise ValueError(f"field and labels must name different arrays, got {self.fields}")
        return rows, labels

    def _are_known(self, specs: Specs, *numbers: int) -> bool:
        return all(specs.leaves[at].dtype is not None for at in numbers)

    def _named(self, specs: Specs, *numbers: int) -> list[tuple[str, FieldSpec]]:
        return [(field_name(specs.paths()[at]), specs.leaves[at]) for at in numbers]

    def _mixing_for(self, *fields: tuple[str, FieldSpec]) -> Mixing:
        (name, rows), (labels_name, labels) = fields
        if (
            rows.dtype is None
            or rows.dtype.kind != "f"
            or rows.dtype.itemsize > 8
            or rows.is_ragged
        ):
            raise TypeError(
                f"{name} must be float rows of one shape to mix, got {rows.dtype} of shape "
                f'{rows.shape}. Augment images first, with Normalize or dtype="float32", or name '
                "the rows with `field`."
            )
        if labels.dtype is None or labels.dtype.kind not in "biu" or labels.shape not in ((), (1,)):
            raise TypeError(
                f"{labels_name} must be one integer label a row, got {labels.dtype} of shape "
                f"{labels.shape}. If the labels are another field, name it with `labels`."
            )
        shape = [size or 0 for size in rows.shape]
        if not self.mixing.cutmix:
            return self.mixing._replace(shape=(1, 1, 1, math.prod(shape)))
        if (
            len(shape) not in (2, 3)
            or 0 in shape
            or (self.layout is None and math.prod(shape[2:]) > 4)
        ):
            raise ValueError(
                f"{name} must be images for cutmix: (H, W), (H, W, C) with at most 4 channels, or "
                f'as layout="HWC" or "CHW" says. Got rows of shape {rows.shape}.'
            )
        if len(shape) == 3 and self.layout == "CHW":
            return self.mixing._replace(shape=(shape[0], shape[1], shape[2], 1))
        return self.mixing._replace(shape=(1, shape[0], shape[1], math.prod(shape[2:])))


def _beta_shape(name: str, value: Any) -> float:
    shape = checks.real(name, value, 0, 1e6)
    return max(shape, 1e-100) if shape else 0.0  # its draws are divided by it


class MixedSource(Source):
    """The rows of another source, mixed; or, with a `target_spec`, the targets of its labels."""

    def __init__(self, inner: Source, mixing: Mixing, target_spec: FieldSpec | None) -> None:
        self.inner, self.mixing, self.target_spec = inner, mixing, target_spec
        self.length, self.native, self.thread_safe = inner.length, inner.native, inner.thread_safe
        self.spec = target_spec or inner.spec

    def open(self) -> Reader:
        return MixupReader(self.mixing, self.inner.open(), self.target_spec)
