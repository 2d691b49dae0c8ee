"""Hand-written NumPy loops over rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data import probabilities
from ..workload import Batches, Build, Epochs

# Draws one epoch's row numbers, from the number of rows.
Order = Callable[[np.random.Generator, int], np.ndarray]

MIX_SHARE = 0.7
_FLOOR_BLOCK_BYTES = 1 << 17

permutation: Order = np.random.Generator.permutation


def weighted(rng: np.random.Generator, rows: int) -> np.ndarray:
    """The same distribution as `choice`, without its binary search for each draw."""
    return rng.permutation(np.repeat(np.arange(rows), rng.multinomial(rows, probabilities(rows))))


def mixed(rng: np.random.Generator, rows: int) -> np.ndarray:
    """Draws from two endlessly shuffled parts, which it is given already joined."""
    cut, from_first = int(MIX_SHARE * rows), rng.random(rows) < MIX_SHARE
    order = np.empty(rows, np.int64)
    for chosen, start, length in ((from_first, 0, cut), (~from_first, cut, rows - cut)):
        places = np.flatnonzero(chosen)
        order[places] = np.resize(rng.permutation(length), len(places)) + start
    return order


def indices(rows: int, size: int, order: Order = permutation) -> Batches:
    rng = np.random.default_rng(0)

    def epoch() -> Iterator[np.ndarray]:
        drawn = order(rng, rows)
        for start in range(0, len(drawn), size):
            yield drawn[start : start + size]

    return Epochs(epoch)


def gathers(order: Order = permutation) -> dict[str, Build]:
    """Both ways to gather, since which is faster depends on the rows."""
    return {"numpy take": partial(take, order=order), "numpy indexing": partial(index, order=order)}


def take(arrays: Sequence[np.ndarray], size: int, order: Order = permutation) -> Batches:
    # Indexing is the quicker call on one dimension.
    calls = ["{}[rows]" if array.ndim == 1 else "{}.take(rows, 0)" for array in arrays]
    if all(array.ndim == 1 for array in arrays):
        calls = ["{}.take(rows)"] * len(arrays)
    return _unrolled(arrays, calls, size, order)


def index(arrays: Sequence[np.ndarray], size: int, order: Order = permutation) -> Batches:
    return _unrolled(arrays, ["{}[rows]"] * len(arrays), size, order)


def _unrolled(arrays: Sequence[np.ndarray], calls: list[str], size: int, order: Order) -> Batches:
    """Write out the loop as a person would: one over the fields would slow small batches."""
    # `asarray` sheds the memmap subclass, whose indexing runs in Python.
    fields = {f"field{number}": np.asarray(array) for number, array in enumerate(arrays)}
    scope: dict[str, Any] = {**fields, "size": size}
    exec(
        "def epoch(order):\n"
        "    for start in range(0, len(order), size):\n"
        "        rows = order[start : start + size]\n"
        f"        yield {', '.join(map(str.format, calls, fields, strict=False))}",
        scope,
    )
    # Taken out of its own globals, so that no cycle keeps the arrays alive.
    epoch, rng = scope.pop("epoch"), np.random.default_rng(0)
    return Epochs(lambda: epoch(order(rng, len(arrays[0]))))


def sequential_copy(arrays: Sequence[np.ndarray], _: int) -> Batches:
    """The floor for a gather: the same bytes, in order, into one reused block that fits cache."""
    return copies(arrays, max(_FLOOR_BLOCK_BYTES // sum(array[:1].nbytes for array in arrays), 1))


def copies(arrays: Sequence[np.ndarray], size: int) -> Batches:
    pairs = [(np.asarray(array), np.array(array[:size], order="C")) for array in arrays]

    def epoch() -> Iterator[list[np.ndarray]]:
        for start in range(0, len(arrays[0]), size):
            block = []
            for array, buffer in pairs:
                rows = array[start : start + size]
                block.append(buffer[: len(rows)])
                block[-1][...] = rows
            yield block

    return Epochs(epoch)


def block_shuffle(
    read: Callable[[int], Sequence[np.ndarray]], chunks: int, buffered: int, size: int
) -> Batches:
    """Read some random chunks, shuffle their rows together, and slice batches off them."""
    rng = np.random.default_rng(0)

    def epoch() -> Iterator[list[np.ndarray]]:
        order = rng.permutation(chunks).tolist()
        for first in range(0, chunks, buffered):
            columns = list(zip(*map(read, order[first : first + buffered]), strict=True))
            rows = rng.permutation(sum(map(len, columns[0])))
            block = [np.concatenate(column).take(rows, 0) for column in columns]
            for start in range(0, len(rows), size):
                yield [column[start : start + size] for column in block]

    return Epochs(epoch)
