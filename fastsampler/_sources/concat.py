"""The sources of several datasets, end to end, without a copy."""

import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastsampler._base.casting import is_real
from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged, joined_rows
from fastsampler._base.rope import Rope
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.tree_walk import leaves_like, unflatten
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources import ragged
from fastsampler._sources import source as sources
from fastsampler._sources.items import RowSource, Stacker
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import RowIterator, Source, Sources


def joined(parts: Sequence[Sources]) -> Sources:
    if len(parts) == 1:
        return parts[0]
    if any(map(sources.is_nested, parts)):
        return Tree.of(RowConcatSource(parts))
    fields = zip(parts[0].paths(), _by_field([part.nested() for part in parts]), strict=True)
    return Tree(parts[0].structure, tuple([ConcatSource(field_name(at), f) for at, f in fields]))


def _by_field(parts: Sequence[object]) -> list[tuple[Any, ...]]:
    """For each field, its leaf in each part."""
    first, rows = Tree.of(parts[0]), []
    for part in parts:
        if (leaves := leaves_like(first.structure, part)) is None:
            given = f"{first.sketch()} and {Tree.of(part).sketch()}"
            raise ValueError(f"datasets must have one structure, got {given}")
        rows.append(leaves)
    return list(zip(*rows, strict=True))


def _common_spec(name: str, specs: Sequence[FieldSpec]) -> FieldSpec:
    """Integers widen to integers and floats to floats. Between kinds, the units may differ."""
    common = specs[0]
    for spec in dict.fromkeys(specs[1:]):
        dtype = None
        if common.dtype is None or spec.dtype is None:
            fits = common.dtype is spec.dtype
        else:
            kinds = {common.dtype.kind, spec.dtype.kind}
            widens = any(kinds <= set(family) for family in ("iu", "f", "c", "UO", "SO"))
            dtype = np.result_type(common.dtype, spec.dtype) if widens else common.dtype
            fits = dtype.kind in kinds and (widens or spec.dtype == dtype)
        shape = _common_shape(common.shape, spec.shape)
        if not fits or shape is None:
            raise ValueError(
                f"{name} must have one dtype and row shape in all datasets, got "
                f"{common.dtype} of shape {common.shape} and {spec.dtype} of shape {spec.shape}"
            )
        common = FieldSpec(dtype, shape)
    return common


def _common_shape(
    one: tuple[int | None, ...], other: tuple[int | None, ...]
) -> tuple[int | None, ...] | None:
    """Rows that happen to be of one size may join those that vary along the same axes."""
    if one == other:
        return one
    if len(one) != len(other) or None not in one + other:
        return None
    shape = tuple(size if size == second else None for size, second in zip(one, other, strict=True))
    return shape if None in one[1:] + other[1:] or None not in shape[1:] else None


def _starts(lengths: Sequence[int]) -> Indices:
    return np.array([0, *itertools.accumulate(lengths)])


def _by_part(starts: Indices, rows: Indices) -> Iterator[tuple[int, Indices]]:
    """Each part that holds some of `rows`, and where those stand among them."""
    owners = starts.searchsorted(rows, "right") - 1
    grouped = owners.argsort(kind="stable")
    cuts = np.flatnonzero(np.diff(owners[grouped])) + 1
    for start, stop in itertools.pairwise([0, *cuts.tolist(), len(rows)]):
        yield int(owners[grouped[start]]), grouped[start:stop]


class ConcatSource(Source):
    """One field of several datasets. If they are alike, one native loop reads them all."""

    def __init__(self, name: str, parts: Sequence[Source]) -> None:
        self.spec = _common_spec(name, [part.spec for part in parts])
        self.batch_type, self.added = parts[0].batch_type, parts[0].added
        if self.spec.dtype is None and len(types := {part.batch_type for part in parts}) > 1:
            raise ValueError(f"{name} must have one type in all datasets, got {sorted(types)[:2]}")
        self.listed = all(part.listed for part in parts)
        parts = [part for part in parts if part.length] or parts[:1]
        self.parts: Rope[Source] = Rope(
            part.parts if isinstance(part, ConcatSource) else (part,) for part in parts
        )
        self.length = sum(part.length for part in parts)
        self.thread_safe = all(part.thread_safe for part in parts)
        if all(part.join_key == parts[0].join_key and part.spec == self.spec for part in parts):
            self.join_key = parts[0].join_key
        self.native = self.join_key is not None and all(part.native for part in parts)
        self.in_place = self.native and all(part.in_place for part in parts)
        if self.spec.is_sequence:
            self.native = all(map(self._is_read_in_place, parts))

    def _is_read_in_place(self, part: Source) -> bool:
        assert self.spec.dtype is not None
        if part.spec.dtype != self.spec.dtype and not is_real(self.spec.dtype):
            return False
        return part.native if part.spec.is_sequence else part.sequences() is not None

    @property
    def row_bytes(self) -> int:
        if self.spec.dtype is not None and not self.spec.is_ragged:
            return self.spec.row_bytes
        return max(part.row_bytes for part in self.parts.items())

    def sequences(self) -> list[SequenceArray] | None:
        parts = self.parts.items()
        if self.spec.dtype is None or not all(map(self._is_read_in_place, parts)):
            return None
        return [array for part in parts for array in part.sequences() or ()]

    def ragged_arrays(self) -> tuple[list[SequenceArray], Indices] | None:
        parts = self.parts.items()
        found = [p.ragged_arrays() if p.spec.dtype == self.spec.dtype else None for p in parts]
        if len(known := [each for each in found if each is not None]) < len(parts):
            return None
        return [a for arrays, _ in known for a in arrays], np.concatenate([s for _, s in known])

    def row_lengths(self, rows: Indices) -> Indices | None:
        arrays = self.sequences() if self.spec.is_sequence else None
        return ragged.lengths_in(arrays, rows) if arrays else super().row_lengths(rows)

    def windows(self, length: int, step: int) -> Source | None:
        parts = self.parts.items()
        return None if self.join_key is None else parts[0].joined(parts).windows(length, step)

    def open(self) -> Reader:
        parts = self.parts.items()
        if self.join_key is not None:
            return parts[0].joined(parts).open()
        if self.spec.is_sequence and (arrays := self.sequences()):
            return ragged.gathering(arrays, self.spec)
        starts = _starts([part.length for part in parts])
        reader = functools.cache(lambda number: parts[number].open())

        def read(rows: Indices) -> Any:
            groups = list(_by_part(starts, rows)) if len(rows) else [(0, rows)]
            pieces = [reader(part).take(rows[at] - starts[part]) for part, at in groups]
            back = np.empty(len(rows), np.intp)
            back[np.concatenate([at for _, at in groups])] = np.arange(len(rows))
            if self.spec.dtype is None:
                return _stacked_field(pieces)[back]
            if self.spec.is_ragged:
                listed = [row for piece in pieces for row in piece]
                listed = [listed[at] for at in back.tolist()]
                rank, flat = len(self.spec.shape), not self.spec.is_sequence
                return joined_rows(listed, "a field", self.spec.dtype, rank, flat)
            return np.concatenate(pieces, dtype=self.spec.dtype, casting="safe").take(back, axis=0)

        return PythonReader(read)


class RowConcatSource(RowSource):
    """All fields of several datasets, of which some are items, and so are read row by row."""

    def __init__(self, parts: Sequence[Sources]) -> None:
        for part in parts:
            sources.refuse_collate(part, "joining datasets")
        self.parts: Rope[Sources] = Rope(
            first.parts if isinstance(first := part.leaves[0], RowConcatSource) else (part,)
            for part in parts
        )
        self.length = sum(part.leaves[0].length for part in parts)
        self.thread_safe = all(source.thread_safe for part in parts for source in part.leaves)
        self.ragged = tuple(dict.fromkeys(f for part in parts for f in sources.ragged_fields(part)))

    def open(self) -> Reader:
        return PythonReader(Stacker(self.open_rows(), self))

    def open_rows(self) -> RowIterator:
        parts = self.parts.items()
        starts = _starts([part.leaves[0].length for part in parts])
        opened = functools.cache(lambda number: sources.open_all_rows(parts[number]))

        def rows_at(rows: Indices) -> Iterator[Any]:
            iterators = np.empty(len(rows), object)
            for part, at in _by_part(starts, rows):
                iterators[at] = opened(part)(rows[at] - starts[part])
            return map(next, iterators)

        return rows_at


def stacked(batches: Sequence[object]) -> Any:
    """Batches of one structure and type, end to end."""
    return unflatten(Tree.of(batches[0]).structure, map(_stacked_field, _by_field(batches)))


def _stacked_field(fields: Sequence[Any]) -> Any:
    if isinstance(fields[0], Ragged):
        return joined_rows([row for field in fields for row in field], "a field")
    if len(types := {(type(f).__name__, str(f.dtype), tuple(f.shape[1:])) for f in fields}) > 1:
        raise ValueError(f"a field must have one type in all datasets, got {sorted(types)[:2]}")
    if is_instance(fields[0], "torch.Tensor"):
        return sys.modules["torch"].cat(fields)
    if is_instance(fields[0], "numpy.ma.MaskedArray"):
        return sys.modules["numpy.ma"].concatenate(fields)
    if hasattr(fields[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(fields, format="csr")
    return np.concatenate(fields)
