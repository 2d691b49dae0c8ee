"""`pad_sequences`: straight from the sources where it can be, and otherwise from each batch."""

from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np

from fastsampler._base import casting, trees
from fastsampler._base.ragged import Ragged, as_ragged
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources import sequences
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.plans import Plan
from fastsampler._sources.ragged_readers import PadReader
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding, SequenceArray
from fastsampler._sources.sequences import MASK_NAME, Output
from fastsampler._sources.source import Source, Sources, is_nested, with_field
from fastsampler._transforms.transform import Apply, Reach, Specs, Transform

_BOOL = np.dtype(bool)


class Pad(Transform):
    """`listed` are the fields that came as lists. `budget` is a field and its most tokens."""

    kind = "pad_sequences"

    def __init__(
        self,
        fill: Any,
        dtype: Any,
        padding: Padding,
        mask: bool,
        listed: Collection[Path],
        budget: tuple[Path, int] | None,
    ) -> None:
        sequences.check_fill(fill)
        self.fill, self.dtype, self.padding = fill, sequences.checked_dtype(dtype), padding
        self.mask, self.listed, self.budget = mask, listed, budget
        self.reach = Reach.WHOLE_BATCH if padding.length is None else Reach.OWN_ROWS
        self.added = (MASK_NAME,) if mask else ()

    def output_specs(self, specs: Specs) -> Specs:
        outputs = self._outputs(specs)
        made = {at: self._spec(each.dtype, specs.leaves[at]) for at, each in outputs.items()}
        if not self._adds_mask(specs):
            return specs.replaced(made)
        return specs.replaced(made).appended(MASK_NAME, self._spec(_BOOL, FieldSpec(_BOOL)))

    def fuse(self, sources: Sources) -> Sources | None:
        if is_nested(sources):
            return None
        specs, names = sources.map(lambda s: s.spec), list(map(field_name, sources.paths()))
        padded: dict[int, PaddedSource] = {}
        for at, output in self._outputs(specs).items():
            source = sources.leaves[at]
            if (arrays := source.sequences()) is None:
                return None
            spec = self._spec(output.dtype, source.spec)
            padded[at] = PaddedSource(source, arrays, output, self.padding, names[at], spec)
        if not self._adds_mask(specs):
            return sources.replaced(padded)
        first, spec = next(iter(padded.values())), self._spec(_BOOL, FieldSpec(_BOOL))
        mask = PaddedSource(first.inner, first.arrays, None, self.padding, first.name, spec)
        return with_field(sources.replaced(padded), MASK_NAME, mask)

    def open(self) -> Apply:
        known: dict[object, _BatchPadder] = {}

        def apply(batch: object, plan: Plan) -> Any:
            tree = Tree.of(batch).map(_ragged_if_listed)
            key = *tree.paths(), *map(_type_but_width, tree.leaves)
            if (padder := known.get(key)) is None:
                specs = sequences.batch_specs(tree)
                outputs, adds_mask = self._outputs(specs), self._adds_mask(specs)
                padder = known[key] = _BatchPadder(specs, outputs, self.padding, adds_mask)
            return padder(tree, plan.real_rows, self.budget)

        return apply

    def _outputs(self, specs: Specs) -> dict[int, Output]:
        fields = sequences.likely_sequences(specs, self.listed)
        return sequences.outputs(specs, fields, self.fill, self.dtype)

    def _adds_mask(self, specs: Specs) -> bool:
        return self.mask and sequences.own_mask(specs) is None

    def _spec(self, dtype: np.dtype[Any], given: FieldSpec) -> FieldSpec:
        """A width that differs from batch to batch has no spec, since None would mean ragged."""
        if self.padding.length is None:
            return FieldSpec(None)
        return FieldSpec(dtype, (self.padding.length, *given.shape[1:]))


class _BatchPadder:
    """Pads batches that are made already, and that have the types of `specs`."""

    def __init__(
        self, specs: Specs, outputs: dict[int, Output], padding: Padding, adds_mask: bool
    ) -> None:
        def reader(at: int, output: Output | None) -> PadReader:
            dtype, shape = specs.leaves[at]
            no_rows = np.empty((0, 0, *cast(tuple[int, ...], shape[1:])), dtype)
            arrays = [SequenceArray(HeldArray(no_rows), offsets=None)]
            return _reader(arrays, output, padding, field_name(self.paths[at]))

        self.paths, self.first = specs.paths(), next(iter(outputs))
        self.readers = {at: reader(at, output) for at, output in outputs.items()}
        self.mask_reader = reader(self.first, None) if adds_mask else None

    def __call__(self, batch: Tree[Any], rows: int, budget: tuple[Path, int] | None) -> Any:
        arrays = {at: _as_kernels_read(batch.leaves[at]) for at in self.readers}
        padded = {at: reader.apply(*arrays[at]) for at, reader in self.readers.items()}
        for at, array in padded.items():
            if budget and self.paths[at] == budget[0] and rows * array.shape[1] > budget[1]:
                raise ValueError(
                    f"a padded batch must stay within max_tokens={budget[1]}, got {rows} rows of "
                    f"{array.shape[1]}, which a stage has made longer. Make that change to the "
                    "rows before batch_by_length."
                )
        nested = batch.replaced(padded).nested()
        if self.mask_reader is None:
            return nested
        return trees.with_field(nested, MASK_NAME, self.mask_reader.apply(*arrays[self.first]))


class PaddedSource(Source):
    """The sequences of another source at one width; with no `output`, the mask of that."""

    native = True

    def __init__(
        self,
        inner: Source,
        arrays: Sequence[SequenceArray],
        output: Output | None,
        padding: Padding,
        name: str,
        spec: FieldSpec,
    ) -> None:
        self.inner, self.arrays, self.output, self.padding = inner, arrays, output, padding
        self.name, self.spec, self.length = name, spec, inner.length

    @property
    def row_bytes(self) -> int:
        if self.spec.dtype is not None:
            return self.spec.row_bytes
        return 0 if self.output is None else 4 * self.inner.row_bytes  # wider, and often widened

    def open(self) -> Reader:
        return _reader(self.arrays, self.output, self.padding, self.name)


def _reader(
    arrays: Sequence[SequenceArray], output: Output | None, padding: Padding, name: str
) -> PadReader:
    dtype, fill = output or (_BOOL, None)
    return PadReader(arrays, dtype, fill, padding, name)


def _ragged_if_listed(field: object) -> Any:
    """A `map` may give a list of rows, as a tokenizer does."""
    if isinstance(field, list) and field and isinstance(field[0], list | np.ndarray):
        return as_ragged(field, "a list from `map`")
    return field


def _type_but_width(field: object) -> object:
    if isinstance(field, Ragged):
        return "ragged", field.dtype, field.values.shape[1:], field._shapes is None
    if isinstance(field, np.ndarray):
        return type(field), field.dtype, field.shape[2:], field.ndim
    return None


def _as_kernels_read(field: Ragged | Array) -> tuple[Array, Indices | None]:
    if not isinstance(field, Ragged):
        return np.ascontiguousarray(casting.in_native_order(field)), None
    values = np.ascontiguousarray(casting.in_native_order(field.values))
    return values, np.require(field.offsets, np.int64, ["C", "A"])
