"""The verbs that Datasets and Streams share."""

import os
from collections.abc import Iterator
from typing import Any, Self

from fastsampler._base import checks
from fastsampler._batching.batcher import Batcher
from fastsampler._batching.fixed import FixedSize, Remainder
from fastsampler._core import Cursor
from fastsampler._engine import guards
from fastsampler._engine.pipeline import Pipeline
from fastsampler._orders import shuffles
from fastsampler._orders.order import Order
from fastsampler._sources.blocks import Schema
from fastsampler._sources.table import Table
from fastsampler.sampler import Sampler


class BaseDataset:
    """Rows and their order. A chained call gives a new object."""

    _table: Table | None
    _order: Order
    _text: str
    _process: int  # that made it, to tell it from a copy in a worker
    _loops = 0

    def __repr__(self) -> str:
        return self._text

    def __iter__(self) -> Iterator[Any]:
        """Single rows, a new epoch each loop."""
        guards.check_rows_in_worker(self._order, self._text, self._process)
        epoch = self._loops
        self._loops += 1
        yield from self._each_row(self._order.open(Schema(), ()), epoch)

    def repeat(self, count: int | None = None) -> Self:
        """Go over the data `count` times in each epoch, or for ever if `count` is None.

        A shuffle that comes before it gives a new order each time. A batch may then hold the end of
        one pass over the data and the start of the next; to avoid that, call `repeat` after
        `batch`. An ordinary loop over epochs needs no `repeat`.

        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset.range(5).repeat(2).batch(3)]
        [[0, 1, 2], [3, 4, 0], [1, 2, 3], [4]]
        """
        if count is not None:
            count = checks.integer("count", count, 1)
        order = self._order if self._order.endless else shuffles.Repeat(self._order, count)
        return self._reordered(order, f"repeat({count or ''})")

    def batch(self, size: int, *, remainder: Remainder = "keep") -> Sampler:
        """Group consecutive rows into batches, and return the `Sampler` that gives them.

        Every row appears exactly once an epoch unless `remainder` is "drop".

        Parameters
        ----------
        size
            The rows in a batch. In distributed training, that is over all processes together.
        remainder
            What to do when `size` does not divide the rows. Ten rows in fours give 4, 4, 2 with
            "keep"; 4, 4 with "drop"; 4, 3, 3 with "even", which needs a known length; and 4, 4, 4
            with "pad". That fills up with copies of rows, and adds a boolean mask of the real ones
            to every batch: last in a tuple, or as "valid" in a dict.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset.range(5).batch(2)]
        [[0, 1], [2, 3], [4]]
        """
        batcher = FixedSize(size, remainder)
        option = "" if remainder == "keep" else f", {remainder=}"
        return self._batched(batcher, f"batch({batcher.size}{option})")

    def _batched(self, batcher: Batcher, call: str) -> Sampler:
        pipeline = Pipeline(self._table, self._order, batcher, os.getpid())
        if batcher.remainder == "pad":
            pipeline.sources()  # refuses a field with the name of the mask
        return Sampler(pipeline, f"{self._text}.{call}")

    def _each_row(self, cursor: Cursor, epoch: int) -> Iterator[Any]:
        raise NotImplementedError

    @classmethod
    def _of(cls, table: Table | None, order: Order, text: str) -> Self:
        rows = cls.__new__(cls)
        rows._table, rows._order, rows._text = table, order, checks.shortened(text)
        rows._process = os.getpid()
        return rows

    def _reordered(self, order: Order, call: str) -> Self:
        return self._of(self._table, order, f"{self._text}.{call}")

    def _shuffled(self, buffer_size: int | None, seed: int, reshuffle: bool) -> Self:
        seed = checks.seed(seed)
        reshuffle = checks.flag("reshuffle_each_iteration", reshuffle)
        options = f"seed={seed}" if reshuffle else f"seed={seed}, reshuffle_each_iteration=False"
        if buffer_size is not None:
            size = checks.integer("buffer_size", buffer_size, 1)
            order = shuffles.Buffer(self._order, size, seed, reshuffle)
            return self._reordered(order, f"shuffle({size}, {options})")
        if self._order.length is None:
            raise ValueError(
                f"a full shuffle needs rows of known length, got {self}. "
                "Give a buffer_size, or shuffle before `repeat` or `mix`."
            )
        permutation = shuffles.Permutation(self._order, seed, reshuffle)
        return self._reordered(permutation, f"shuffle({options})")
