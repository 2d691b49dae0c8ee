"""The sources of several datasets, end to end, without a copy."""

import functools
import itertools
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastsampler._base.casting import is_real
from fastsampler._base.ragged import joined_rows
from fastsampler._base.rope import Rope
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.tree_walk import leaves_like, unflatten
from fastsampler._base.trees import Tree, field_name
from fastsampler._sources import ragged
from fastsampler._sources import source as sources
from fastsampler._sources.arrays import ArraySource
from fastsampler._sources.decoded import DecodedSource
from fastsampler._sources.items import RowSource, Stacker
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.part_places import by_part
from fastsampler._sources.part_reader import PartwiseReader, UnlikeArraysReader
from fastsampler._sources.pieces import end_to_end
from fastsampler._sources.ragged_readers import RaggedReader
from fastsampler._sources.readers import PythonReader, Reader, TreeReader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler._sources.source import RowIterator, SliceReader, Source, Sources


def joined(parts: Sequence[Sources]) -> Sources:
    if len(parts) == 1:
        return parts[0]
    if any(map(sources.is_nested, parts)):
        return Tree.of(RowConcatSource(parts))
    fields = zip(parts[0].paths(), _by_field([part.nested() for part in parts]), strict=True)
    return Tree(parts[0].structure, tuple([joined_field(field_name(at), f) for at, f in fields]))


def joined_field(name: str, parts: Sequence[Source]) -> Source:
    """Text and pictures are joined as they are stored, and then decoded all together."""
    first, decoded = parts[0], [part for part in parts if isinstance(part, DecodedSource)]
    if len(parts) == 1:
        return first
    if len(decoded) == len(parts) and all(p.decoder == decoded[0].decoder for p in decoded):
        return DecodedSource(ConcatSource(name, [p.inner for p in decoded]), decoded[0].decoder)
    return ConcatSource(name, parts)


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


def _common_categories(name: str, parts: Sequence[Source]) -> tuple[Any, ...] | None:
    known = [part.categories for part in parts if part.categories is not None]
    for other in known:
        if other != known[0]:
            raise ValueError(
                f"{name} must have codes of the same categories in all datasets, got "
                f"{reprlib.repr(list(known[0]))} and {reprlib.repr(list(other))}. Give them all "
                "one list, with `categories=` or `classes=`."
            )
    return known[0] if known else None


def _starts(lengths: Sequence[int]) -> Indices:
    return np.array([0, *itertools.accumulate(lengths)])


def _as_single_values(part: Source) -> list[SequenceArray]:
    """Each row as a sequence of one value, since the kernels convert the type of those."""
    if not (isinstance(part, ArraySource) and part.in_place and is_real(np.dtype(part.spec.dtype))):
        return []
    arrays = [SequenceArray(HeldArray(each.array()[:, None]), None) for each in part.held]
    return arrays if all(array.in_place for array in arrays) else []


class ConcatSource(Source):
    """One field of several datasets. If they are alike, one native loop reads them all."""

    def __init__(self, name: str, parts: Sequence[Source]) -> None:
        self.spec = _common_spec(name, [part.spec for part in parts])
        self.batch_type, self.added = parts[0].batch_type, parts[0].added
        if self.spec.dtype is None and len(types := {part.batch_type for part in parts}) > 1:
            raise ValueError(f"{name} must have one type in all datasets, got {sorted(types)[:2]}")
        self.name, self.categories = name, _common_categories(name, parts)
        self.listed = all(part.listed for part in parts)
        parts = [part for part in parts if part.length] or parts[:1]
        self.parts: Rope[Source] = Rope(
            part.parts if isinstance(part, ConcatSource) else (part,) for part in parts
        )
        self.length = sum(part.length for part in parts)
        self.thread_safe = all(part.thread_safe for part in parts)
        self.on_disk = all(part.on_disk for part in parts)
        self.chunked = all(part.chunked for part in parts)
        self.picks_rows = all(part.picks_rows for part in parts)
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
        if isinstance(part, ConcatSource) and part.spec.is_sequence:
            return part.native  # asking for its sequences would make a fold quadratic
        return part.sequences() is not None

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

    def chunk_bounds(self) -> Indices:
        bounds = [np.array([self.length])]
        for part, start in self._with_starts():
            own = part.chunk_bounds()
            bounds.append(np.array([start]) if own is None else own + start)
        return np.unique(np.concatenate(bounds))

    def with_stores(self, replace: Callable[[Source, int], Source], first_row: int) -> Source:
        if self.on_disk and (whole := replace(self, first_row)) is not self:
            return whole
        if self.native or (self.on_disk and self.chunked):  # its parts would fare no better
            return self
        parts = [part.with_stores(replace, first_row + at) for part, at in self._with_starts()]
        return self if parts == list(self.parts.items()) else ConcatSource(self.name, parts)

    def where(self, row: int) -> str:
        part, start = [each for each in self._with_starts() if each[1] <= row][-1]
        return part.where(row - start) if part.chunked else super().where(row)

    def _with_starts(self) -> list[tuple[Source, int]]:
        parts = self.parts.items()
        return list(zip(parts, _starts([part.length for part in parts]).tolist(), strict=False))

    def open_slices(self) -> SliceReader:
        parts, anywhere = self.parts.items(), functools.cache(super().open_slices)
        starts = _starts([part.length for part in parts])
        slices = functools.cache(lambda number: parts[number].open_slices())

        def read(start: int, stop: int, shared: dict[Any, Any] | None) -> Any:
            if not self.chunked:
                return anywhere()(start, stop, shared)
            pieces = []
            for part in range(starts.searchsorted(start, "right") - 1, starts.searchsorted(stop)):
                first, last = starts[part : part + 2].tolist()
                piece = slices(part)(max(start, first) - first, min(stop, last) - first, shared)
                pieces.append(self._conformed(piece, parts[part]))
            return end_to_end(pieces)

        return read

    def _conformed(self, piece: Any, part: Source) -> Any:
        """Some rows of a part, in the type of the whole."""
        spec = self.spec
        if spec.dtype is None or (part.spec, piece.dtype) == (spec, spec.dtype):
            return piece
        if not spec.is_ragged:
            return piece.astype(spec.dtype, casting="safe")
        return joined_rows(
            list(piece), self.name, spec.dtype, len(spec.shape), not spec.is_sequence
        )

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
        if all(part.in_place and not part.on_disk and part.spec == self.spec for part in parts):
            return UnlikeArraysReader(starts, [part.open() for part in parts], self.spec)
        if (dtype := self.spec.dtype) is not None and is_real(dtype) and not self.spec.is_ragged:
            each_part = list(map(_as_single_values, parts))
            if all(each_part):
                arrays = [array for own in each_part for array in own]
                return RaggedReader(arrays, dtype, lambda values, _: values)

        @functools.cache
        def reader_of(number: int) -> Reader:
            part, reader = parts[number], parts[number].open()
            if part.spec == self.spec and part.native:  # it gives just what it declares
                return reader
            return TreeReader(reader, lambda piece: self._conformed(piece, part))

        return PartwiseReader(starts, reader_of)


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
            for part, at, own in by_part(starts, rows) if len(rows) else ():
                iterators[at] = opened(part)(own)
            return map(next, iterators)

        return rows_at


def stacked(batches: Sequence[object]) -> Any:
    """Batches of one structure and type, end to end."""
    return unflatten(Tree.of(batches[0]).structure, map(end_to_end, _by_field(batches)))
