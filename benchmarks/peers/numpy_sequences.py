"""Hand-written NumPy loops over sequences. Tokens become int64, and the fill is 0."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import fastsampler as fs

from ..workload import Batches, Epochs, mapped
from . import numpy_rows


def _padder(sequences: fs.Ragged) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Each row is a window on the tokens, and each mask a row of a table."""
    starts, lengths = sequences.offsets[:-1], sequences.lengths
    longest = int(lengths.max())
    windows = sliding_window_view(np.pad(sequences.values, (0, longest)), longest)
    masks = sliding_window_view(np.arange(2 * longest) < longest, longest)[::-1]

    def pad(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = lengths.take(rows)
        width = sizes.max()
        tokens, mask = windows[starts.take(rows), :width], masks[sizes, :width]
        tokens *= mask
        return tokens.astype(np.int64), mask

    return pad


def padded(sequences: fs.Ragged, size: int) -> Batches:
    return mapped(numpy_rows.indices(len(sequences), size), _padder(sequences))


def budgeted(sequences: fs.Ragged, max_tokens: int) -> Batches:
    """Shuffle, sort by length, cut from the longest down, and shuffle the batches."""
    lengths, pad, rng = sequences.lengths, _padder(sequences), np.random.default_rng(0)
    keys = lengths.astype(np.min_scalar_type(lengths.max()))  # which NumPy sorts by radix
    ascending, cuts = np.sort(lengths), [len(lengths)]
    while cuts[-1]:
        cuts.append(max(cuts[-1] - max_tokens // int(ascending[cuts[-1] - 1]), 0))

    def epoch() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows = rng.permutation(len(lengths))
        rows = rows.take(keys.take(rows).argsort(kind="stable"))
        for at in rng.permutation(len(cuts) - 1).tolist():
            yield pad(rows[cuts[at + 1] : cuts[at]])

    return Epochs(epoch)


def _best_fit(documents: fs.Ragged, width: int) -> list[list[tuple[np.ndarray, int, int]]]:
    """Each packed row's pieces, with their bounds. The longest piece goes first."""
    tokens, bounds = documents.values, pairwise(documents.offsets.tolist())
    pieces = [tokens[at : min(at + width, b)] for a, b in bounds for at in range(a, b, width)]
    plan, rooms = [], []
    for piece in sorted(pieces, key=len, reverse=True):
        at = bisect_left(rooms, (len(piece), 0))
        if at == len(rooms):
            rooms.append((width, len(plan)))
            plan.append([])
        room, row = rooms.pop(at)
        plan[row].append((piece, width - room, width - room + len(piece)))
        insort(rooms, (room - len(piece), row))
    return plan


def packed(documents: fs.Ragged, size: int, width: int) -> Batches:
    """Fill in a plan that is made once, and so never changes its groups."""
    plan, counting = _best_fit(documents, width), np.arange(width, dtype=np.int32)

    def fill(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        fields = [np.zeros((len(rows), width), dtype) for dtype in (np.int64, np.int32, np.int32)]
        for row, values, segments, positions in zip(rows.tolist(), *fields, strict=True):
            for number, (piece, start, stop) in enumerate(plan[row], 1):
                values[start:stop] = piece
                segments[start:stop] = number
                positions[start:stop] = counting[: stop - start]
        return tuple(fields)

    return mapped(numpy_rows.indices(len(plan), size), fill)
