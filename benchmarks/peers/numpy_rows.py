"""Hand-written NumPy loops over rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..workload import Batches, Contenders, Epochs

# Draws one epoch's row numbers.
Order = Callable[[np.random.Generator], np.ndarray]

_FLOOR_BLOCK_BYTES = 1 << 17


def permutation(rows: int | np.ndarray) -> Order:
    return lambda rng: rng.permutation(rows)


def weighted(weights: np.ndarray) -> Order:
    """The same distribution as `choice`, without its binary search for each draw."""
    rows = len(weights)
    return lambda rng: rng.permutation(np.repeat(np.arange(rows), rng.multinomial(rows, weights)))


def indices(order: Order, size: int) -> Batches:
    rng = np.random.default_rng(0)

    def epoch() -> Iterator[np.ndarray]:
        rows = order(rng)
        for start in range(0, len(rows), size):
            yield rows[start : start + size]

    return Epochs(epoch)


def mapped(batches: Batches, function: Callable[[Any], Any]) -> Batches:
    return Epochs(lambda: map(function, batches))


def gathers(arrays: Sequence[np.ndarray], size: int, order: Order | None = None) -> Contenders:
    """Both ways to gather, since which is faster depends on the rows."""
    contenders = {"numpy indexing": lambda: index(arrays, size, order)}
    # `take` would first copy the whole of any other array, for each batch.
    if all(array.flags.c_contiguous for array in arrays):
        contenders["numpy take"] = lambda: take(arrays, size, order)
    return contenders


def take(arrays: Sequence[np.ndarray], size: int, order: Order | None = None) -> Batches:
    # Indexing is the quicker call on one dimension.
    calls = ["{}[rows]" if array.ndim == 1 else "{}.take(rows, 0)" for array in arrays]
    if all(array.ndim == 1 for array in arrays):
        calls = ["{}.take(rows)"] * len(arrays)
    return _unrolled(arrays, calls, size, order)


def index(arrays: Sequence[np.ndarray], size: int, order: Order | None = None) -> Batches:
    return _unrolled(arrays, ["{}[rows]"] * len(arrays), size, order)


def _unrolled(
    arrays: Sequence[np.ndarray], calls: list[str], size: int, order: Order | None
) -> Batches:
    """Write out the loop as a person would: one over the fields would slow small batches."""
    # `asarray` sheds the memmap subclass, whose indexing runs in Python.
    fields = {f"field{number}": np.asarray(array) for number, array in enumerate(arrays)}
    scope: dict[str, Any] = {**fields, "size": size}
    exec(
        "def epoch(order):\n"
        "    for start in range(0, len(order), size):\n"
        "        rows = order[start : start + size]\n"
        f"        yield {', '.join(map(str.format, calls, fields))}",
        scope,
    )
    # Taken out of its own globals, so that no cycle keeps the arrays alive.
    epoch, rng = scope.pop("epoch"), np.random.default_rng(0)
    draw = order or permutation(len(arrays[0]))
    return Epochs(lambda: epoch(draw(rng)))


def slices(x: np.ndarray, y: np.ndarray, size: int) -> Batches:
    return Epochs(
        lambda: ((x[i : i + size].copy(), y[i : i + size].copy()) for i in range(0, len(x), size))
    )


def sequential_copy(arrays: Sequence[np.ndarray], size: int = 0) -> Batches:
    """The floor for a gather: the same bytes, in order, into one reused block that fits cache."""
    size = size or max(_FLOOR_BLOCK_BYTES // sum(array[:1].nbytes for array in arrays), 1)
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


def stacked(make_rows: Callable[[], Iterable[tuple[Any, ...]]], size: int) -> Batches:
    def epoch() -> Iterator[list[np.ndarray]]:
        rows = iter(make_rows())
        while batch := list(islice(rows, size)):
            yield [np.array(field) for field in zip(*batch, strict=True)]

    return Epochs(epoch)


def buffer_shuffled(rows: Iterable[Any], size: int, rng: np.random.Generator) -> Iterator[Any]:
    rows = iter(rows)
    buffer = list(islice(rows, size))
    while block := list(islice(rows, 1024)):
        for slot, row in zip(rng.integers(size, size=len(block)).tolist(), block, strict=True):
            yield buffer[slot]
            buffer[slot] = row
    rng.shuffle(buffer)
    yield from buffer
