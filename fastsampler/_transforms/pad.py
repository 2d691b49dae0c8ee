"""`pad_sequences`: straight from the sources where it can be, and otherwise from each batch."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from fastsampler._base import trees
from fastsampler._base.specs import FieldSpec
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources import sequences
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.ragged_readers import PadReader
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding, SequenceArray
from fastsampler._sources.sequences import MASK_NAME, Output
from fastsampler._sources.source import Source, Sources, is_nested, with_field
from fastsampler._transforms.batch_padder import BatchPadder
from fastsampler._transforms.transform import Apply, Reach, Specs, Transform

_BOOL = np.dtype(bool)


class PadLayout(NamedTuple):
    """How batches of one structure and type are padded. Fields go by their numbers."""

    readers: list[tuple[int, PadReader]]
    mask_reader: PadReader | None  # of the first of those fields
    structure: Any  # of a padded batch
    budget: tuple[int, int] | None  # a field, and its most tokens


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
        return BatchPadder(self._layout_for)

    def _layout_for(self, batch: Tree[Any]) -> PadLayout:
        specs, paths = sequences.batch_specs(batch), batch.paths()

        def reader(at: int, output: Output | None) -> PadReader:
            dtype, shape = specs.leaves[at]
            no_rows = np.empty((0, 0, *cast(tuple[int, ...], shape[1:])), dtype)
            arrays = [SequenceArray(HeldArray(no_rows), offsets=None)]
            return _reader(arrays, output, self.padding, field_name(paths[at]))

        readers = [(at, reader(at, output)) for at, output in self._outputs(specs).items()]
        budgets = [
            (at, self.budget[1]) for at, _ in readers if self.budget and self.budget[0] == paths[at]
        ]
        layout = PadLayout(readers, None, batch.structure, budgets[0] if budgets else None)
        if not self._adds_mask(specs):
            return layout
        structure = trees.with_field(batch.structure, MASK_NAME, None)
        return layout._replace(mask_reader=reader(readers[0][0], None), structure=structure)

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
