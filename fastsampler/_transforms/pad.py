"""`pad_sequences`: straight from the sources where it can be, and otherwise from each batch."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fastsampler._base import casting, trees
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources import sequences
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.plans import Plan
from fastsampler._sources.ragged_readers import PadReader
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding, SequenceArray
from fastsampler._sources.sequences import MASK_NAME, Output
from fastsampler._sources.source import Source, Sources, is_nested, with_field
from fastsampler._transforms.transform import Apply, Specs, Transform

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
        self.needs_whole_batch, self.added = padding.length is None, (MASK_NAME,) if mask else ()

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
        known: dict[object, dict[int, Output]] = {}

        def apply(batch: object, plan: Plan) -> Any:
            tree = Tree.of(batch)
            specs, paths = sequences.batch_specs(tree), tree.paths()
            key = (
                *paths,
                *[(s.dtype, s.is_ragged, s.is_sequence, len(s.shape)) for s in specs.leaves],
            )
            outputs = known[key] = known.get(key) or self._outputs(specs)
            arrays = {at: _in_place(tree.leaves[at]) for at in outputs}
            padded = {at: self._padded(arrays[at], outputs[at], paths[at]) for at in outputs}
            for at, array in padded.items():
                self._check_budget(paths[at], plan.real_rows, array.shape[1])
            if not self._adds_mask(specs):
                return tree.replaced(padded).nested()
            first = next(iter(outputs))
            mask = self._padded(arrays[first], None, paths[first])
            return trees.with_field(tree.replaced(padded).nested(), MASK_NAME, mask)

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

    def _padded(self, array: SequenceArray, output: Output | None, path: Path) -> Array:
        reader = _reader([array], output, self.padding, field_name(path))
        return reader.take(np.arange(array.row_count))  # type: ignore[no-any-return]

    def _check_budget(self, path: Path, rows: int, width: int) -> None:
        """The batches were cut for the rows as they were, and a stage may have made them longer."""
        budgeted, max_tokens = self.budget or (None, 0)
        if path == budgeted and rows * width > max_tokens:
            raise ValueError(
                f"a padded batch must stay within {max_tokens=}, got {rows} rows of {width}, which "
                "a stage has made longer. Make that change to the rows before batch_by_length."
            )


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
) -> Reader:
    dtype, fill = output or (_BOOL, None)
    return PadReader(arrays, dtype, fill, padding, name)


def _in_place(field: Ragged | Array) -> SequenceArray:
    """One field of a batch, as the kernel reads it."""
    values = field.values if isinstance(field, Ragged) else field
    held = HeldArray(np.ascontiguousarray(casting.in_native_order(values)))
    if held.storage is not None:
        held = HeldArray(held.array().copy())
    return SequenceArray(held, HeldArray(field.offsets) if isinstance(field, Ragged) else None)
