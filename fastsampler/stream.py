"""Rows that can only be read forward."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any, NoReturn, Self

import numpy as np

from fastsampler._base import checks, trees
from fastsampler._base_dataset import BaseDataset
from fastsampler._core import Cursor
from fastsampler._orders.stream_cursors import read_chunks
from fastsampler._orders.streams import MAX_ROWS_AHEAD, Filtered, Sharded, Yielded
from fastsampler._sources.blocks import Schema
from fastsampler.dataset import Dataset

MAX_SHARDS = 1 << 24
ROWS_SAVED_AT_ONCE = 128  # since ragged ones may be photographs


class Stream(BaseDataset):
    """Rows that can only be read from start to end, such as those of a generator.

    The first row sets the structure, dtypes and shapes, and the others must fit them without loss.
    Rows are copied as they come, so a generator may reuse its array. A Stream has no `len`, and
    resuming reads it again up to the saved position.

    Parameters
    ----------
    make_rows
        A function with no arguments that returns a fresh iterable of rows. It is called for each
        epoch.
    ragged
        The positions or keys of the fields whose shape varies. Their batches are `Ragged`.

    Examples
    --------
    >>> import fastsampler as fs
    >>> [b.tolist() for b in fs.Stream(lambda: range(5)).batch(2)]
    [[0, 1], [2, 3], [4]]
    """

    _table = None

    def __init__(
        self, make_rows: Callable[[], Iterable[Any]], *, ragged: Sequence[Any] = ()
    ) -> None:
        fields = checks.fields("ragged", ragged)
        self._order = Yielded(_maker("make_rows", make_rows), chunked=False, ragged=fields)
        self._process = os.getpid()
        self._text = f"Stream({_arguments(make_rows, ragged)})"

    @classmethod
    def from_chunks(
        cls, make_chunks: Callable[[], Iterable[Any]], *, ragged: Sequence[Any] = ()
    ) -> Self:
        """A Stream whose rows arrive many at a time, which is much faster than one by one.

        How the rows are cut into blocks makes no difference to the batches.

        Parameters
        ----------
        make_chunks
            A function that returns a fresh iterable of blocks for each epoch. A block is an array,
            a frame, or a tuple or dict of them.
        ragged
            The positions or keys of the fields whose shape varies. A field that already is a
            `Ragged` need not be named.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Stream.from_chunks(lambda: [[0, 1, 2], [], [3]]).batch(2)]
        [[0, 1], [2, 3]]
        """
        fields = checks.fields("ragged", ragged)
        order = Yielded(_maker("make_chunks", make_chunks), chunked=True, ragged=fields)
        return cls._of(None, order, f"Stream.from_chunks({_arguments(make_chunks, ragged)})")

    @classmethod
    def from_shards(
        cls,
        shards: Iterable[Any],
        read: Callable[[Any], Iterable[Any]],
        *,
        seed: int | None = None,
        ragged: Sequence[Any] = (),
    ) -> Self:
        """The rows of many files, one file after another. Follow it with `shuffle` to mix them.

        Parameters
        ----------
        shards
            The files' paths, or whatever else `read` takes, in the same order on every run.
        read
            `read(shard)` yields blocks of rows, or returns one. A block is an array, a frame, or a
            tuple or dict of them.
        seed
            If given, the shards come in a new order on each pass over the data.
        ragged
            The positions or keys of the fields whose shape varies.

        Examples
        --------
        >>> import fastsampler as fs
        >>> rows = fs.Stream.from_shards([0, 10], lambda first: [[first, first + 1]])
        >>> rows.batch(4).next_batch().tolist()
        [0, 1, 10, 11]
        """
        if isinstance(shards, str | bytes | Set) or not np.iterable(shards):
            raise TypeError(checks.refusal("shards", "a list, which has a fixed order", shards))
        if not 0 < len(listed := tuple(itertools.islice(shards, MAX_SHARDS + 1))) <= MAX_SHARDS:
            raise ValueError(checks.refusal("shards", "a list of 1..2**24 shards", shards))
        seed, fields = None if seed is None else checks.seed(seed), checks.fields("ragged", ragged)
        order = Sharded(listed, checks.function("read", read), seed, fields)
        options = checks.arguments_text(checks.name_of(read), seed=seed, ragged=ragged or None)
        return cls._of(None, order, f"Stream.from_shards({len(listed)} shards, {options})")

    def save(self, folder: str | os.PathLike[str]) -> Dataset:
        """Write the rows to `folder`, and return them as a Dataset of memory maps.

        That has a `len`, and can be fully shuffled, packed and resumed at once. Later runs open it
        with `Dataset.load(folder)`. Save before you shuffle, repeat or mix. The folder must be new
        or empty, and appears whole or not at all.

        >>> import tempfile, fastsampler as fs
        >>> len(fs.Stream(lambda: range(5)).save(tempfile.mkdtemp()))
        5
        """
        from fastsampler._formats import saving

        if not all(
            isinstance(order, Yielded | Sharded | Filtered) and order.seed is None
            for order in self._order.walk()
        ):
            raise ValueError(
                f"save needs rows that are not yet shuffled, repeated or mixed, got {self}. "
                "Save first, then order them."
            )
        path, cursor = saving.checked_folder(folder), self._order.open(Schema(), ())
        blocks = (block.chunk for block in read_chunks(cursor, 0, ROWS_SAVED_AT_ONCE))
        saving.save(blocks, path, rows=None, categories={})
        return Dataset.load(path)

    def filter(self, predicate: Callable[..., Any], *, batched: bool = False) -> Self:
        """Keep the rows that pass a test, which runs again in each epoch.

        Directly on `Stream(make_rows)`, a test of single rows sees them as they were yielded, so it
        can throw out malformed ones.

        Parameters
        ----------
        predicate
            A function of a row that says whether to keep it. The fields of a tuple are passed as
            separate arguments.
        batched
            If True, `predicate` gets many rows at once and returns a boolean mask.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Stream(lambda: [1, None, 3]).filter(lambda x: x is not None).batch(4).next_batch()
        array([1, 3])
        """
        checks.function("predicate", predicate)
        order, call = self._order, f"filter({checks.name_of(predicate)})"
        batched = checks.flag("batched", batched)
        if isinstance(order, Yielded) and not order.chunked and not batched:
            # Rows are judged as they were yielded, so that malformed ones can be thrown out.
            filters = *order.filters, predicate
            return self._reordered(Yielded(order.make, False, order.ragged, filters), call)
        return self._reordered(Filtered(order, predicate, batched), call)

    def shuffle(
        self, buffer_size: int, *, seed: int, reshuffle_each_iteration: bool = True
    ) -> Self:
        """Shuffle through a buffer: each row is drawn at random from it, and the next refills it.

        The order is the one that `Dataset.shuffle` gives with the same arguments.

        Parameters
        ----------
        buffer_size
            How many rows to hold in memory. A larger buffer mixes better.
        seed
            The same seed always gives the same orders.
        reshuffle_each_iteration
            If False, every epoch has the same order.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Stream(lambda: range(6)).shuffle(3, seed=0).batch(6).next_batch()
        array([2, 0, 4, 1, 3, 5])
        """
        return self._shuffled(buffer_size, seed, reshuffle_each_iteration)

    def batch_by_length(self, *_: object, **__: object) -> NoReturn:
        """Raises ValueError, since it needs every row's length beforehand. Call `save` first.

        >>> import tempfile, fastsampler as fs
        >>> saved = fs.Stream(lambda: [[1, 2], [3]], ragged=[0]).save(tempfile.mkdtemp())
        >>> [b.tolist() for b in saved.batch_by_length(1)]
        [[[3]], [[1, 2]]]
        """
        raise self._without_lengths("batch_by_length")

    def pack(self, *_: object, **__: object) -> NoReturn:
        """Raises ValueError, since it needs every row's length beforehand. Call `save` first.

        >>> import tempfile, fastsampler as fs
        >>> saved = fs.Stream(lambda: [[1, 2], [3]], ragged=[0]).save(tempfile.mkdtemp())
        >>> len(saved.pack(3, fill=0))
        1
        """
        raise self._without_lengths("pack")

    def _without_lengths(self, action: str) -> ValueError:
        return ValueError(
            f"{action} needs a Dataset, whose lengths are known beforehand, got {self}. Use "
            "batch(size).pad_sequences(fill), or make them a Dataset with save(folder)."
        )

    def _each_row(self, cursor: Cursor, epoch: int) -> Iterator[Any]:
        for block in read_chunks(cursor, epoch, MAX_ROWS_AHEAD):
            yield from trees.each_row(block.chunk)


def _arguments(make: object, ragged: Sequence[Any]) -> str:
    return checks.arguments_text(checks.name_of(make), ragged=ragged or None)


def _maker(name: str, make: Any) -> Callable[[], Iterable[Any]]:
    if not callable(make):
        allowed = "a function that returns a fresh iterable each epoch, such as `lambda: rows`"
        raise TypeError(checks.refusal(name, allowed, make))
    return make  # type: ignore[no-any-return]
