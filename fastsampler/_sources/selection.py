"""Which rows of its sources a dataset holds."""

import functools
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastsampler._base import checks
from fastsampler._base.rope import Rope
from fastsampler._base.specs import INDEX_SPEC, Indices
from fastsampler._sources.readers import ArrayReader, RangeReader, Reader, TreeReader

type Piece = range | Indices

MAX_LISTED = 1 << 20  # beyond this, ranges are not spelt out to join them with scattered rows
MAX_LISTED_IN_0_1_0 = 1 << 36  # which took 512 GB


class Selection:
    """Source rows in a fixed sequence: ranges and arrays of our own, end to end.

    It is `scattered` if it stands for a list of rows, even where some are held as ranges.
    """

    def __init__(self, pieces: tuple[Piece, ...], scattered: bool = False) -> None:
        self.pieces, self.scattered, self.length = pieces, scattered, sum(map(len, pieces))

    @staticmethod
    def of(rows: Indices) -> Selection:
        """Takes `rows` over. Consecutive ones become a range, as if they had been sliced."""
        if not len(rows):
            return Selection((range(0),))
        first, last = int(rows[0]), int(rows[-1])
        if last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
            return Selection((range(first, last + 1),))
        return Selection((rows,), scattered=True)

    @property
    def as_range(self) -> range | None:
        first = self.pieces[0]
        return first if len(self.pieces) == 1 and isinstance(first, range) else None

    @property
    def is_identity(self) -> bool:
        return self.as_range == range(self.length)

    def open(self) -> Reader:
        """A reader of the source row for each index."""
        arrays = [piece for piece in self.pieces if not isinstance(piece, range)]
        if len(self.pieces) == len(arrays) == 1:
            return ArrayReader((arrays[0],), INDEX_SPEC)
        # Rows in arrays are first given as -1, -2, ..., and then looked up.
        ranges, last = [], 0
        for piece in self.pieces:
            if not isinstance(piece, range):
                piece, last = range(last - 1, last - 1 - len(piece), -1), last - len(piece)
            ranges.append(piece)
        if not arrays:
            return RangeReader(ranges)
        return TreeReader(
            RangeReader(ranges), functools.partial(_looked_up, np.concatenate(arrays))
        )

    def largest(self) -> int:
        """The last of the source's rows that it holds; -1 if it is empty."""
        ends = [
            max(p[0], p[-1]) if isinstance(p, range) else p.max() for p in filter(len, self.pieces)
        ]
        return int(max(ends, default=-1))

    def ascends(self) -> bool:
        """Whether each piece goes forward through the source."""
        return all(
            p.step > 0 if isinstance(p, range) else (p[1:] >= p[:-1]).all() for p in self.pieces
        )

    def ascending(self) -> Selection:
        """The same rows in the order of the source, but for ranges that overlap."""
        if ranges := [p for p in self.pieces if isinstance(p, range)]:
            if len(ranges) == len(self.pieces):
                forward = [piece if piece.step > 0 else piece[::-1] for piece in ranges]
                return _merged([*sorted(forward, key=lambda piece: piece.start)], self.scattered)
        elif len(self.pieces) == 1 and self.ascends():
            return self
        return Selection.of(np.sort(self.to_array()))

    def runs_between(self, bounds: Indices) -> tuple[Indices, Indices]:
        """For pieces that ascend: the chunk of each run of rows in one chunk, and its length."""
        chunks, counts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for piece in filter(len, self.pieces):
            first, last = bounds.searchsorted([piece[0], piece[-1]], "right")
            inside = bounds[first:last]
            if isinstance(piece, range):
                before = -((piece.start - inside) // (piece.step if len(piece) > 1 else 1))
            else:
                before = piece.searchsorted(inside)
            lengths = np.diff(before, prepend=0, append=len(piece))
            chunks.append(np.flatnonzero(lengths) + first - 1)
            counts.append(lengths[lengths > 0])
        chunk = np.concatenate(chunks)
        starts = np.flatnonzero(np.diff(chunk, prepend=-1))
        return chunk[starts], np.add.reduceat(np.concatenate(counts), starts)

    def at(self, indices: Any) -> Indices:
        return self.open().take(indices)  # type: ignore[no-any-return]

    def to_array(self) -> Indices:
        return np.concatenate(list(map(_as_array, self.pieces)))

    def subset(self, key: Any) -> Selection:
        if not isinstance(key, slice):
            return Selection.of(self.at(checks.indices(key, self.length)))
        if self.as_range is not None:
            return Selection((self.as_range[key],))
        wanted, pieces, start = range(self.length)[key], [], 0
        ascending = wanted if wanted.step > 0 else wanted[::-1]
        for piece in self.pieces:
            # Division that rounds up counts the wanted indices before each end of the piece.
            low, high = (
                max(0, -((ascending.start - at) // ascending.step))
                for at in (start, start + len(piece))
            )
            if inside := ascending[low:high]:
                pieces.append(piece[inside[0] - start : inside[-1] - start + 1 : inside.step])
            start += len(piece)
        return _merged(pieces if wanted.step > 0 else [p[::-1] for p in pieces[::-1]], True)

    @functools.cached_property
    def fingerprint(self) -> str:
        if self.is_identity:
            return "from the first row on"
        texts = [
            f"{p[0]}..{p[-1]} by {p.step}" if isinstance(p, range) else _checksum([p])
            for p in self.pieces
        ]
        return ", ".join(texts)

    def listed_fingerprint(self) -> str:
        """What a state of 0.1.0 has for these rows, which it always spelt out. It can be slow."""
        if not self.scattered or self.length > MAX_LISTED_IN_0_1_0:
            return self.fingerprint
        starts = ((p, at) for p in self.pieces for at in range(0, len(p), MAX_LISTED))
        return _checksum(_as_array(piece[at : at + MAX_LISTED]) for piece, at in starts)


class JoinedSelection(Selection):
    """Selections end to end, each moved by an offset. They are merged when they are first read."""

    def __init__(self, parts: Sequence[Selection], offsets: Sequence[int]) -> None:
        self.length = sum(part.length for part in parts)
        steps: list[Rope[Selection | int] | tuple[Selection | int]] = []
        for part, offset in zip(parts, offsets, strict=True):
            steps += (
                (offset,),
                part.steps if isinstance(part, JoinedSelection) else (part,),
                (-offset,),
            )
        self.steps: Rope[Selection | int] = Rope(steps)  # a number moves all that follow it

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self.pieces, self.scattered)

    @functools.cached_property
    def _merged(self) -> Selection:
        pieces: list[Piece] = []
        offset, scattered = 0, False
        for step in self.steps.items():
            if isinstance(step, int):
                offset += step
            else:
                pieces += [_moved(piece, offset) for piece in step.pieces]
                scattered |= step.scattered
        return _merged(pieces, scattered)

    pieces = property(lambda self: self._merged.pieces)
    scattered = property(lambda self: self._merged.scattered)


def _merged(pieces: list[Piece], scattered: bool) -> Selection:
    in_ranges = sum(len(piece) for piece in pieces if isinstance(piece, range))
    if scattered and in_ranges <= MAX_LISTED:
        return Selection.of(np.concatenate([np.empty(0, np.int64), *map(_as_array, pieces)]))
    merged: list[Piece] = []
    for piece in filter(len, pieces):
        last = merged[-1] if merged else None
        if (
            isinstance(piece, range)
            and isinstance(last, range)
            and last.step == piece.step == piece.start - last[-1]
        ):
            piece = range(merged.pop()[0], piece.stop, piece.step)
        merged.append(piece)
    consecutive = len(merged) == 1 and isinstance(merged[0], range) and merged[0].step == 1
    return Selection(tuple(merged) or (range(0),), scattered and not consecutive)


def _moved(piece: Piece, offset: int) -> Piece:
    if isinstance(piece, range):
        return range(piece.start + offset, piece.stop + offset, piece.step)
    return piece + offset


def _as_array(piece: Piece) -> Indices:
    if isinstance(piece, range):
        return piece.start + np.arange(len(piece)) * (piece.step if len(piece) > 1 else 1)
    return piece


def _looked_up(listed: Indices, rows: Indices) -> Indices:
    at = np.flatnonzero(rows < 0)
    rows[at] = listed[~rows[at]]
    return rows


def _checksum(arrays: Iterable[Indices]) -> str:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array, "<i8").data, checksum)
    return f"crc32 {checksum:08x}"
