"""Rows that can be indexed, and their order."""

import os
import reprlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self, overload

import numpy as np

from fastsampler._base import checks, libraries
from fastsampler._base.specs import Indices
from fastsampler._base_dataset import BaseDataset
from fastsampler._batching.by_length import LikeLength
from fastsampler._core import Cursor
from fastsampler._orders import packing, stream_cursors, weighted
from fastsampler._orders.chunks import Chunks
from fastsampler._orders.shuffles import InOrder, Permutation, split_order
from fastsampler._sources import buffering, containers, labels, packed, predicates, splits, windows
from fastsampler._sources.selection import Selection
from fastsampler._sources.sequence_array import MAX_WIDTH
from fastsampler._sources.source import RowIterator, is_nested, refuse_collate, with_field
from fastsampler._sources.table import Table
from fastsampler.sampler import Sampler


class Dataset(BaseDataset):
    """Rows that can be read by index, and the order in which to read them.

    A row is one example, and each array that you pass is one field of it. Batches have the
    structure that you gave. Every method returns a new Dataset and leaves this one as it is. Choose
    rows (indexing, `filter`, `split`, `windows`) before you order them (`shuffle`, `resample`,
    `repeat`), and then call `batch`.

    Parameters
    ----------
    *arrays
        One array, several, or tuples and dicts of them, nested or not, all of one length. NumPy
        arrays, memory maps and CPU tensors are not copied, and a list is converted once. A
        `Ragged`, a frame or one of its columns, a SciPy sparse matrix, and an h5py or zarr array
        work too.

    Examples
    --------
    >>> import fastsampler as fs
    >>> fs.Dataset({"x": [1.0, 2.0, 3.0], "y": [0, 1, 0]}).batch(2).next_batch()
    {'x': array([1., 2.]), 'y': array([0, 1])}
    """

    _table: Table
    _opened: RowIterator | None = None  # for `ds[i]`, which should not open the sources each time

    def __init__(self, *arrays: Any) -> None:
        self._table = containers.as_table(arrays[0] if len(arrays) == 1 else arrays)
        self._order, self._process = InOrder(self._table.selection.length), os.getpid()
        sketch = self._table.sources.sketch(lambda source: source.describe())
        self._text = f"Dataset{sketch}" if len(arrays) > 1 else f"Dataset({sketch})"

    @classmethod
    def range(cls, n: int) -> Self:
        """The int64 rows 0 to `n` - 1. They take no memory, so `n` may be up to 2**62.

        >>> import fastsampler as fs
        >>> fs.Dataset.range(3).batch(3).next_batch()
        array([0, 1, 2])
        """
        n = checks.integer("n", n, 0)
        return cls._unordered(containers.as_table(range(n)), f"Dataset.range({n})")

    @classmethod
    def from_items(
        cls,
        items: Any,
        collate: Callable[[list[Any]], Any] | None = None,
        *,
        ragged: Sequence[Any] = (),
    ) -> Self:
        """Rows from an object that gives one item at a time, such as a torch Dataset.

        Parameters
        ----------
        items
            Anything with `len(items)` and `items[i]`. Its `__getitems__` is used if it has one.
        collate
            A function that makes a batch from a list of items. Without it, items are stacked field
            by field, and must all fit the structure, dtypes and shapes of the first.
        ragged
            The positions or keys of the fields whose shape varies. Their batches are `Ragged`.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Dataset.from_items([(1, "a"), (2, "bc")]).batch(2).next_batch()
        (array([1, 2]), array(['a', 'bc'], dtype=object))
        """
        if collate is not None:
            checks.function("collate", collate)
        table = containers.items_table(items, collate, checks.fields("ragged", ragged))
        option = "" if collate is None else f", collate={checks.name_of(collate)}"
        option += f", {ragged=}" if ragged else ""
        return cls._unordered(
            table, f"Dataset.from_items({type(items).__name__}[{len(items)}]{option})"
        )

    @classmethod
    def from_table(
        cls,
        table: Any,
        columns: Sequence[Any] | None = None,
        *,
        fill: Mapping[Any, Any] | None = None,
        categories: Mapping[Any, Any] | None = None,
        mode: str | Mapping[Any, str] | None = None,
        max_side: int | None = None,
    ) -> Self:
        """Rows from a table in memory, as dicts with a field for each column. It needs pyarrow.

        Each column keeps its type. Strings are `str`, lists are `Ragged`, structs are dicts,
        categories are int64 codes into `.categories`, and images are decoded as they are read.

        Parameters
        ----------
        table
            A pandas or polars frame, an Arrow table or a Hugging Face dataset.
        columns
            The names of the columns to use. By default all, except a pandas index.
        fill
            For each column, the value that replaces a missing one. Without it, a missing float is
            NaN and any other missing value is an error.
        categories
            For each column, the list of its categories, such as the training set's `.categories`.
            It also turns a column of plain strings into codes.
        mode
            The Pillow mode of images, as for `datasets.image_folder`. By default they are grey if
            the first 64 are, and otherwise RGB. A dict by column also marks columns of plain bytes
            as images.
        max_side
            Shrink any image whose longer side is more than this.

        Examples
        --------
        >>> import pyarrow, fastsampler as fs
        >>> table = pyarrow.table({"age": [31, None], "pet": ["dog", "cat"]})
        >>> pets = {"pet": ["cat", "dog"]}
        >>> fs.Dataset.from_table(table, fill={"age": 0}, categories=pets).batch(2).next_batch()
        {'age': array([31,  0]), 'pet': array([1, 0])}
        """
        libraries.imported("pyarrow", "pyarrow", "Dataset.from_table")
        from fastsampler._formats.arrow_schema import Options
        from fastsampler._formats.tables import table_rows

        rows = table_rows(table, Options(columns, fill, categories, mode, max_side))
        text = f"Dataset.from_table({type(table).__name__}[{rows.selection.length}])"
        return cls._unordered(rows, text)

    @classmethod
    def from_parquet(
        cls,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        columns: Sequence[str] | None = None,
        *,
        fill: Mapping[str, Any] | None = None,
        categories: Mapping[str, Any] | None = None,
        mode: str | Mapping[str, str] | None = None,
        max_side: int | None = None,
    ) -> Self:
        """Rows from Parquet files of any size, as dicts of their columns. It needs pyarrow.

        The files are read one row group at a time, so shuffle them with `shuffle_chunks`. Columns
        are converted as by `from_table`.

        Parameters
        ----------
        paths
            A file, a folder, a pattern such as "data/train-*.parquet", or a list of those. The
            files are taken in sorted order.
        columns
            The names of the columns to read. By default all.
        fill
            For each column, the value that replaces a missing one. Without it, a missing float is
            NaN and any other missing value is an error.
        categories
            For each column, the list of its categories. Batches hold int64 codes into it.
        mode, max_side
            The Pillow mode of images, and the most that their longer side may be.

        Examples
        --------
        >>> import tempfile, pyarrow.parquet, fastsampler as fs
        >>> folder = tempfile.mkdtemp()
        >>> pyarrow.parquet.write_table(pyarrow.table({"n": [1, 2, 3]}), f"{folder}/0.parquet")
        >>> fs.Dataset.from_parquet(folder).batch(2).next_batch()
        {'n': array([1, 2])}
        """
        libraries.imported("pyarrow.parquet", "pyarrow", "Dataset.from_parquet")
        from fastsampler._formats.arrow_schema import Options
        from fastsampler._formats.parquet import parquet_rows

        rows = parquet_rows(paths, Options(columns, fill, categories, mode, max_side))
        shown = repr(os.fspath(paths)) if isinstance(paths, str | os.PathLike) else "[...]"
        return cls._unordered(rows, f"Dataset.from_parquet({shown})")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the rows that `save` wrote in `folder`, as memory maps.

        It runs no pickle. A file of the wrong size or checksum is an error that names it.

        >>> import tempfile, fastsampler as fs
        >>> folder = tempfile.mkdtemp()
        >>> _ = fs.Dataset([1, 2, 3]).save(folder)
        >>> len(fs.Dataset.load(folder))
        3
        """
        from fastsampler._formats import loading, saving

        table = loading.load(saving.checked_folder(folder))
        return cls._unordered(table, f"Dataset.load({os.fspath(folder)!r})")

    def save(self, folder: str | os.PathLike[str]) -> Self:
        """Write the rows to `folder`, and return them as a Dataset of memory maps.

        Use it to decode or tokenise once; later runs call `Dataset.load(folder)`. Save before you
        shuffle, repeat or mix. The folder must be new or empty, holds plain `.npy` files, and
        appears whole or not at all. Saving keeps only a few blocks of rows in memory, and shows a
        progress bar if tqdm is installed.

        >>> import tempfile, fastsampler as fs
        >>> saved = fs.Dataset({"word": ["a", "bc"], "n": [1, 2]}).save(tempfile.mkdtemp())
        >>> saved.column("n")
        array([1, 2])
        """
        from fastsampler._formats import saving

        self._require_unordered("save")
        refuse_collate(self._table.sources, "save")
        path, table = saving.checked_folder(folder), self._table
        batches: Iterable[Any] = self.batch(table.block_rows()).prefetch()
        if not self and not is_nested(table.sources):
            batches = [table.column(())]  # which has no rows, but their types
        saving.save(batches, path, len(self), table.categories())
        return self.load(path)

    @property
    def categories(self) -> dict[Any, Any]:
        """For each categorical field, by key or position, the values that its codes stand for.

        >>> import pyarrow, fastsampler as fs
        >>> pets = pyarrow.array(["cat", "dog", "cat"]).dictionary_encode()
        >>> fs.Dataset.from_table(pyarrow.table({"pet": pets})).categories
        {'pet': ['cat', 'dog']}
        """
        found: dict[Any, Any] = {}
        for path, categories in self._table.categories().items():
            node, (*outer, last) = found, path or (0,)
            for key in outer:
                node = node.setdefault(key, {})
            node[last] = list(categories)
        return found

    @property
    def classes(self) -> list[Any]:
        """The names that the labels stand for. Exactly one field must be categorical.

        >>> import pyarrow, fastsampler as fs
        >>> pets = pyarrow.array(["cat", "dog", "cat"]).dictionary_encode()
        >>> fs.Dataset.from_table(pyarrow.table({"pet": pets})).classes
        ['cat', 'dog']
        """
        if len(lists := self._table.categories()) != 1:
            raise AttributeError(
                f"classes needs one field of categories, got {len(lists)} in {self}. "
                "See .categories."
            )
        return list(*lists.values())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": None}

    def __len__(self) -> int:
        """The rows in an epoch."""
        if self._order.length is None:
            raise TypeError(f"{self} has no len: it is endless, or ends by chance")
        return self._order.length

    def __bool__(self) -> bool:
        return self._order.length != 0

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Any: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | np.ndarray[Any, Any]) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        """One row for an integer, or a subset for a slice, an array of indices or a mask.

        A subset copies no data. Take it before you shuffle.

        >>> import fastsampler as fs
        >>> fs.Dataset.range(10)[[7, 2]].batch(2).next_batch()
        array([7, 2])
        """
        self._require_unordered("indexing")
        if isinstance(key, slice):
            if not all(
                b is None or hasattr(b, "__index__") for b in (key.start, key.stop, key.step)
            ):
                raise TypeError(checks.refusal("index", "a slice of integers", key))
            bounds = [key.start, key.stop] if key.step is None else [key.start, key.stop, key.step]
            label = ":".join("" if bound is None else str(bound) for bound in bounds)
            return self._subset(self._table.selection.subset(key), f"[{label}]")
        if type(key) is int and 0 <= key < len(self):
            return self._row(np.array([key]))
        if type(key) is not bool and hasattr(key, "__index__") and np.ndim(key) == 0:
            return self._row(checks.indices([key], len(self)))
        selection = self._table.selection.subset(key)
        return self._subset(selection, f"[{selection.length} rows]")

    def column(self, field: Any) -> Any:
        """All values of one field, such as the labels of a subset. Call it before you shuffle.

        `field` is a position or a key, or a tuple of them for a nested field.

        >>> import fastsampler as fs
        >>> fs.Dataset([10, 11, 12], [0, 1, 0])[1:].column(1)
        array([1, 0])
        """
        self._require_unordered("column")
        return self._table.column(field)

    def filter(self, predicate: Callable[..., Any], *, batched: bool = False) -> Self:
        """Keep the rows that pass a test. The test runs once, now, so `len` stays exact.

        Parameters
        ----------
        predicate
            A function of a row that says whether to keep it. The fields of a tuple are passed as
            separate arguments.
        batched
            If True, `predicate` gets many rows at once and returns a boolean mask, which is far
            faster.

        Examples
        --------
        >>> import fastsampler as fs
        >>> len(fs.Dataset([1, 2, 3], [0, 1, 1]).filter(lambda x, y: y == 1))
        2
        """
        self._require_unordered("filter")
        checks.function("predicate", predicate)
        selection = predicates.select(self._table, predicate, checks.flag("batched", batched))
        return self._subset(selection, f".filter({checks.name_of(predicate)})")

    def split(
        self, sizes: Sequence[float], *, seed: int, stratify: Any = None, groups: Any = None
    ) -> list[Self]:
        """Divide the rows at random into parts that share none, such as training and validation.

        Each part keeps the original order of its rows, and no data is copied. Overlapping windows
        and repeated rows are refused, since they would leak from one part into another.

        Parameters
        ----------
        sizes
            Counts or fractions that add up to the whole. A positive fraction gets at least one row.
        seed
            The same seed always gives the same parts.
        stratify
            A label or a one-hot row for each row, or the key or position of a field that holds
            them. Each class is then divided in proportion. A class with at least as many rows as
            there are parts appears in every part that has room for all such classes.
        groups
            Instead of `stratify`: a label for each row, such as its patient, or a field of
            them. No group is then in two parts, and no part is empty. Sizes are met to within the
            largest group, unless that would leave a part empty.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [len(part) for part in fs.Dataset.range(10).split([0.8, 0.2], seed=0)]
        [8, 2]
        """
        self._require_unordered("split")
        seed, counts = checks.seed(seed), splits.part_sizes(sizes, len(self))
        selection = self._table.selection
        if stratify is not None and groups is not None:
            raise ValueError("stratify must be left out when groups are given, got both")
        if self._table.rows_share_data():
            shared = "overlapping windows" if self._table.has_windows() else "repeated rows"
            raise ValueError(
                f"split needs rows that share no data, or the parts would leak into each other; "
                f"got {shared} in {self}. Split or slice first."
            )
        if groups is None:
            option = "" if stratify is None else ", stratify=..."
            dealt = splits.deal(counts, split_order(len(self), seed), self._labels(stratify))
        else:
            option, numbers = ", groups=...", labels.group_numbers(self._labels(groups), len(self))
            shuffled = split_order(int(numbers.max(initial=-1)) + 1, seed)
            dealt = splits.deal_groups(counts, numbers, shuffled)
        call = f".split({reprlib.repr(counts)}, seed={seed}{option})"
        parts = map(selection.subset, dealt)
        return [self._subset(part, f"{call}[{number}]") for number, part in enumerate(parts)]

    def windows(self, length: int, *, stride: int = 1, groups: Any = None) -> Self:
        """Slide a window over the rows, as for time series or tokens. Nothing is copied.

        Without `groups`, the dataset must be whole or a slice. Windows over a `concat` span its
        parts; to avoid that, concatenate the windows of each part.

        Parameters
        ----------
        length
            How many consecutive rows make one new row.
        stride
            How many rows apart the windows start.
        groups
            A label for each row, such as its sensor, or a field of them. A window then lies
            within one run of neighbouring rows with the same label. The stride starts over with
            each run, and a run shorter than `length` gives no window.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Dataset.range(6).windows(3, stride=2).batch(9).next_batch().tolist()
        [[0, 1, 2], [2, 3, 4]]
        """
        self._require_unordered("windows")
        if (length := checks.integer("length", length, 1)) > len(self):
            raise ValueError(f"length must be at most the {len(self)} rows of {self}, got {length}")
        stride = checks.integer("stride", stride, 1)
        rows = self._table.selection.as_range
        option = "" if stride == 1 else f", stride={stride}"
        if groups is not None:
            numbers = labels.group_numbers(self._labels(groups), len(self))
            starts = windows.starts_in_runs(self._table.selection, numbers, length, stride)
            option += ", groups=..."
        elif rows is not None:
            starts = Selection((rows[: len(rows) - length + 1 : stride],))
        else:
            raise ValueError(
                f"windows needs evenly spaced rows, got the scattered ones of {self}. "
                "Slice first, or take windows before choosing among them."
            )
        table = self._table.windowed(starts, length, rows.step if rows and len(rows) > 1 else 1)
        return self._unordered(table, f"{self}.windows({length}{option})")

    def with_index(self) -> Self:
        """Add each row's index in the original arrays: last in a tuple, or as "index" in a dict.

        A window has the index of its first row. In a `concat` or `mix`, each source counts on from
        the one before, and subsets of one dataset keep that dataset's indices.

        >>> import fastsampler as fs
        >>> fs.Dataset([10, 11, 12])[1:].with_index().batch(2).next_batch()
        (array([11, 12]), array([1, 2]))
        """
        if self._table.is_packed():
            raise ValueError(f"with_index needs rows that have an index, got the packed {self}")
        sources = with_field(self._table.sources, "index", self._table.index_source())
        return self._of(self._table._replace(sources=sources), self._order, f"{self}.with_index()")

    def shuffle(
        self, buffer_size: int | None = None, *, seed: int, reshuffle_each_iteration: bool = True
    ) -> Self:
        """Give the rows in a new random order each epoch, each row exactly once.

        Parameters
        ----------
        buffer_size
            Leave it out for a full shuffle, which mixes best and costs no more. With it, rows are
            drawn from a buffer of that many, so none comes more than `buffer_size` - 1 rows early.
        seed
            The same seed always gives the same orders.
        reshuffle_each_iteration
            If False, every epoch has the same order.

        Examples
        --------
        >>> import fastsampler as fs
        >>> batches = fs.Dataset.range(5).shuffle(seed=1).batch(5)
        >>> [batches.next_batch().tolist() for epoch in range(2)]
        [[0, 4, 1, 3, 2], [3, 1, 2, 0, 4]]
        """
        shuffled = self._shuffled(buffer_size, seed, reshuffle_each_iteration)
        if self._order.span() is not None or (self._order.lanes and buffer_size is None):
            self._warn_if_chunked("shuffle", shuffled._order.span())
        if (
            buffer_size is None
            and isinstance(self._order, InOrder)
            and packed.is_whole(self._table)
        ):
            # As if it had come before `pack`, or the same sequences would always share a row.
            return self._of(*packing.shuffled_pack(self._table, shuffled._order), shuffled._text)
        return shuffled

    def shuffle_chunks(self, buffer_size: int, *, seed: int, chunk_size: int | None = None) -> Self:
        """Shuffle data that is read in chunks, such as Parquet, zarr or HDF5, in bounded memory.

        Every row comes exactly once an epoch, and each chunk is read about once. It holds chunks
        from all parts of the data at a time and takes rows from each in turn, so data that is
        sorted by class still gives mixed batches. Distributed processes mostly read different
        chunks, and resuming reads one buffer.

        Parameters
        ----------
        buffer_size
            About how many rows to hold in memory. Make it ten chunks or more; a larger one mixes
            better.
        seed
            The same seed always gives the same orders.
        chunk_size
            The rows in a chunk, for data that has no chunks, such as a memory map. Parquet, zarr,
            HDF5 and concatenated shards have their own.

        Examples
        --------
        >>> import fastsampler as fs
        >>> rows = fs.Dataset.range(40).shuffle_chunks(20, seed=0, chunk_size=5)
        >>> sorted((rows.batch(4).next_batch() // 10).tolist())  # one row from each quarter
        [0, 1, 2, 3]
        """
        self._require_unordered("shuffle_chunks")
        size, seed = checks.integer("buffer_size", buffer_size, 1), checks.seed(seed)
        if chunk_size is not None:
            chunk_size = checks.integer("chunk_size", chunk_size, 1)
        table, bounds, lanes, chunk_rows = buffering.buffered(self._table, size, chunk_size)
        if lanes == 1 and len(bounds) > 2:
            warnings.warn(
                f"buffer_size={size} holds one chunk of about {chunk_rows} rows, so a batch has "
                f"rows from only one part of the data. Make it {10 * chunk_rows} or more.",
                stacklevel=2,
            )
        arguments = checks.arguments_text(size, seed=seed, chunk_size=chunk_size)
        return self._of(table, Chunks(bounds, lanes, seed), f"{self}.shuffle_chunks({arguments})")

    def resample(
        self, weights: Any, *, seed: int, count: int | None = None, replace: bool = True
    ) -> Self:
        """Draw rows at random by weight, anew each epoch, for example to balance classes.

        Parameters
        ----------
        weights
            A non-negative number for each row. They need not add up to 1. `balanced_weights` makes
            them from labels.
        seed
            The same seed always gives the same draws.
        count
            How many rows an epoch has. By default `len(self)`.
        replace
            Whether a row may be drawn more than once in an epoch.

        Examples
        --------
        >>> import fastsampler as fs
        >>> fs.Dataset.range(3).resample([0, 1, 0], seed=0).batch(3).next_batch()
        array([1, 1, 1])
        """
        self._require_unordered("resample")
        weights = checks.weights(weights, len(self), "row")
        seed, replace = checks.seed(seed), checks.flag("replace", replace)
        count = len(self) if count is None else checks.integer("count", count, 1)
        if not replace and count > (positive := np.count_nonzero(weights)):
            raise ValueError(
                f"count must be at most {positive}, the rows of positive weight, "
                f"when replace=False; got {count}"
            )
        call = (
            f"resample(weights, seed={seed}, count={count}{'' if replace else ', replace=False'})"
        )
        self._warn_if_chunked("resample")
        return self._reordered(weighted.Resample(weights, seed, count, replace), call)

    def batch_by_length(
        self,
        size: int | None = None,
        *,
        max_tokens: int | None = None,
        field: Any = None,
        remainder: Literal["keep", "pad"] = "keep",
    ) -> Sampler:
        """Batch sequences of similar length together, so that they need little padding.

        After `shuffle(seed=...)`, both the order of the batches and the rows in each change every
        epoch. Without it, batches go from the shortest rows to the longest. Every row comes exactly
        once an epoch, and `len` is the same for every epoch, seed and number of processes. Follow
        it with `pad_sequences`.

        Parameters
        ----------
        size
            The rows in a batch. The last two batches divide what is left evenly.
        max_tokens
            Instead of `size`: the most that rows x padded width may be, over all processes
            together.
        field
            The position or key of the field to measure. By default the first ragged one.
        remainder
            "pad" adds copies of rows so that all processes get as many, and a mask of the real
            rows. Use it where a batch may have fewer rows than there are processes.

        Examples
        --------
        >>> import fastsampler as fs
        >>> [b.tolist() for b in fs.Dataset([[1, 2, 3], [4], [5, 6], [7]]).batch_by_length(2)]
        [[[4], [7]], [[5, 6], [1, 2, 3]]]
        """
        self._require_whole_pass("batch_by_length", "Call repeat() after it, or use batch(size).")
        batcher = LikeLength(self._table, size, max_tokens, field, remainder)
        if self._order.seed is None:  # or the shuffle has said so
            self._warn_if_chunked("batch_by_length")
        arguments = checks.arguments_text(
            size,
            max_tokens=max_tokens,
            field=field,
            remainder=None if remainder == "keep" else remainder,
        )
        return self._batched(batcher, f"batch_by_length({arguments})")

    def pack(
        self,
        length: int,
        *,
        fill: Any,
        long: Literal["split", "error"] = "split",
        dtype: Any = None,
    ) -> Self:
        """Join sequences into rows of one length, by best fit, as for training a language model.

        Two int32 fields are added, last in a tuple or by name in a dict. "segment_ids" numbers the
        sequences in a row from 1, and "position_ids" counts from 0 within each. Both are 0 on
        padding. After `shuffle(seed=...)`, each pass over the data has the rows in a new order, and
        sequences of equal length swap rows. `repeat`, `mix` and `batch` may follow.

        Parameters
        ----------
        length
            The length of a packed row.
        fill
            The value to pad with. With several fields, a dict that has one for each.
        long
            What to do with a sequence longer than `length`: "split" cuts it into the fewest pieces,
            and "error" refuses it.
        dtype
            The dtype of the packed values, or a dict of dtypes by field. By default they keep
            theirs.

        Examples
        --------
        >>> import fastsampler as fs
        >>> for field in fs.Dataset([[1, 2, 3], [4, 5]]).pack(6, fill=0)[0]:
        ...     print(field)
        [1 2 3 4 5 0]
        [1 1 1 2 2 0]
        [0 1 2 0 1 0]
        """
        self._require_whole_pass("pack", "Pack each dataset first, and then repeat or mix them.")
        length = checks.integer("length", length, 1, MAX_WIDTH)
        splits = checks.one_of("long", long, ("split", "error")) == "split"
        table = packed.packed(self._table, length, fill, dtype, splits)
        options = checks.arguments_text(
            length, fill=fill, long=None if splits else long, dtype=dtype
        )
        order, text = self._order, f"{self}.pack({options})"
        if order.seed is None:
            return self._unordered(table, text)
        return self._of(*packing.shuffled_pack(table, order), text)

    def _labels(self, given: Any) -> Any:
        return self.column(given) if type(given) is int or isinstance(given, str) else given

    def _warn_if_chunked(self, action: str, span: int | None = None) -> None:
        if store := buffering.slow_to_scatter(self._table.sources, span):
            warnings.warn(
                f"{action} picks single rows from {store.describe()}, which is stored in chunks. "
                "Beyond 256 MB that is hundreds of times slower than reading it in order. Use "
                "shuffle_chunks(buffer_size, seed=...), or save(folder) once and use that."
                + (" To pack the rows, call pack first." if store.spec.is_sequence else ""),
                stacklevel=3,
            )

    def _require_whole_pass(self, action: str, cure: str) -> None:
        order = self._order.inners[0] if isinstance(self._order, Permutation) else self._order
        if not isinstance(order, InOrder):
            raise ValueError(
                f"{action} needs each row once, in order or after one shuffle(seed=...) with no "
                f"buffer_size, got {self}. {cure}"
            )

    def _each_row(self, cursor: Cursor, epoch: int) -> Iterator[Any]:
        rows_at = self._table.open_rows(self._order.access())
        for block in stream_cursors.read_chunks(cursor, epoch, self._table.block_rows()):
            yield from rows_at(block.indices % checks.MAX_ROWS)

    def _row(self, index: Indices) -> Any:
        self._opened = self._opened or self._table.open_rows(access=None)
        return next(self._opened(index))

    def _require_unordered(self, action: str) -> None:
        if not isinstance(self._order, InOrder):
            raise ValueError(
                f"{action} needs rows that are not yet shuffled, resampled, repeated or mixed, "
                f"got {self}. Choose rows first, then order them."
            )

    @classmethod
    def _unordered(cls, table: Table, text: str) -> Self:
        return cls._of(table, InOrder(table.selection.length), text)

    def _subset(self, selection: Selection, call: str) -> Self:
        return self._unordered(self._table._replace(selection=selection), self._text + call)
