"""Hand-written NumPy loops over sequences. Tokens become int64, and the fill is 0."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import fastsampler as fs

from ..workload import Batches, Epochs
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
    batches = numpy_rows.indices(numpy_rows.permutation(len(sequences)), size)
    return numpy_rows.mapped(batches, _padder(sequences))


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


def packed(documents: fs.Ragged, width: int, size: int) -> Batches:
    """Fill in a plan that is made once, outside the timing, and so never changes its groups."""
    tokens, counting, plan = documents.values, np.arange(width, dtype=np.int32), []
    numbered = fs.Ragged(np.arange(len(tokens)), documents.offsets)
    for places, segments, _ in fs.Dataset(numbered).pack(width, fill=0):
        stops = np.cumsum(np.bincount(segments)[1:]).tolist()
        bounds = zip([0, *stops], stops, strict=False)
        plan.append([(tokens[places[a] : places[a] + b - a], a, b) for a, b in bounds])

    def fill(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        fields = [np.zeros((len(rows), width), dtype) for dtype in (np.int64, np.int32, np.int32)]
        for row, values, segments, positions in zip(rows.tolist(), *fields, strict=True):
            for number, (piece, start, stop) in enumerate(plan[row], 1):
                values[start:stop] = piece
                segments[start:stop] = number
                positions[start:stop] = counting[: stop - start]
        return tuple(fields)

    return numpy_rows.mapped(numpy_rows.indices(numpy_rows.permutation(len(plan)), size), fill)
