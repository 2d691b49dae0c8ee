"""Laying sequences out in rows of one width, longest first, each where it leaves the least room.

Only the number of pieces of each length matters, so rows that are laid out alike are handled as
one group, and the work does not grow with the number of sequences.
"""

import bisect
from typing import NamedTuple

import numpy as np

from fastsampler._base.ragged import offsets_of
from fastsampler._base.specs import Indices
from fastsampler._sources.lengths import ROWS_AT_ONCE, ByLength
from fastsampler._sources.selection import Selection

# What a row holds: (length, number of pieces) for each length, longest first.
type Contents = tuple[tuple[int, int], ...]


class Layout(NamedTuple):
    """Which pieces each packed row holds. `fs_packing` in `kernels.h` explains the arrays."""

    width: int
    row_count: int
    long_rows: Indices
    long_starts: Indices
    group_rows: Indices
    group_runs: Indices
    runs: Indices
    slots: Indices


def lay_out(lengths: Indices, selection: Selection, width: int) -> Layout:
    """For the rows of `selection`, which have these lengths. It takes `lengths` over."""
    long = np.flatnonzero(lengths >= width)
    long_starts = offsets_of(lengths[long] // width)
    lengths %= width
    pieces = ByLength.sort(lengths)
    sizes = dict(zip(pieces.lengths.tolist(), np.diff(pieces.starts).tolist(), strict=True))
    starts = dict(zip(sizes, pieces.starts.tolist(), strict=False))
    sizes.pop(0, None)

    groups, runs, used = best_fit(sizes, width), [], dict.fromkeys(sizes, 0)
    for contents, rows in groups:
        for length, count in contents:
            runs.append((length, count, used[length], starts[length], sizes[length]))
            used[length] += count * rows
    group_rows = offsets_of([rows for _, rows in groups]) + long_starts[-1]
    return Layout(
        width=width,
        row_count=int(group_rows[-1]),
        long_rows=_as_source_rows(long.astype(np.int64, copy=False), selection),
        long_starts=long_starts,
        group_rows=group_rows,
        group_runs=offsets_of([len(contents) for contents, _ in groups]),
        runs=np.array(runs, np.int64),
        slots=_as_source_rows(pieces.indices, selection),
    )


def best_fit(sizes: dict[int, int], width: int) -> list[tuple[Contents, int]]:
    """The groups of rows, and how many each has, for so many pieces of each length."""
    by_room: dict[int, list[tuple[Contents, int]]] = {}  # among equals, the latest is taken first
    rooms: list[int] = []

    def keep(room: int, contents: Contents, rows: int) -> None:
        if room not in by_room:
            bisect.insort(rooms, room)
        by_room.setdefault(room, []).append((contents, rows))

    for length in sorted(sizes, reverse=True):
        left = sizes[length]
        while left:
            if (at := bisect.bisect_left(rooms, length)) < len(rooms):
                contents, rows = by_room[room := rooms[at]].pop()
                if not by_room[room]:
                    del by_room[room], rooms[at]
            else:
                room, contents, rows = width, (), left
            # A row that was the best fit for a piece is also the best for the next that it holds.
            count = min(room // length, left)
            filled = min(rows, left // count)
            if contents and filled < rows:
                keep(room, contents, rows - filled)
            keep(room - count * length, (*contents, (length, count)), filled)
            left -= count * filled
    return sorted((group for groups in by_room.values() for group in groups), reverse=True)


def _as_source_rows(indices: Indices, selection: Selection) -> Indices:
    if not selection.is_identity:
        reader = selection.open()
        for start in range(0, len(indices), ROWS_AT_ONCE):
            part = indices[start : start + ROWS_AT_ONCE]
            part[:] = reader.take(part)
    return indices
