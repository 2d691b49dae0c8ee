"""Rows of different sizes, kept end to end."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np

from fastsampler._base import casting, checks, libraries
from fastsampler._base.conversion import UnequalRowsError, as_array
from fastsampler._base.specs import Array, FieldSpec, Indices

_CHECKED_AT_ONCE = 1 << 20  # offsets, which may be a file larger than memory


class Ragged:
    """Rows of different sizes, such as tokenised texts, stored end to end in one array.

    Row i is `values[offsets[i]:offsets[i + 1]]`. A Ragged has a `len`, and can be indexed and
    looped over. It can be a field of a Dataset, and the batches of that field are then Ragged too,
    until `pad_sequences` makes them arrays.

    Parameters
    ----------
    values
        The rows end to end: an array or a memory map, which is not copied. It may have further
        axes. Anything else, such as a list or a tensor, is copied once.
    offsets
        Where each row starts, and then where the last one ends. They must not decrease, pass the
        end of `values`, or change while a Dataset holds them.

    Examples
    --------
    >>> import fastsampler as fs
    >>> fs.Ragged([5, 6, 2, 7, 2], [0, 3, 5])[1]
    array([7, 2])
    """

    __slots__ = ("_offsets", "_shapes", "_values")

    _shapes: Indices | None  # of the rows, if `values` is flat

    def __init__(self, values: Any, offsets: Any) -> None:
        self._values, self._shapes = _steady_array(values, "values"), None
        if not self._values.ndim:
            raise TypeError(checks.refusal("values", "an array with at least one axis", values))
        self._offsets = _steady_array(offsets, "offsets")
        check_offsets(self._offsets, len(self._values))

    @classmethod
    def from_rows(cls, rows: Iterable[Any]) -> Self:
        """Copy `rows`, which are arrays or lists of one dtype and number of axes, into a Ragged.

        If they differ in more than their first axis, as photographs do, `values` is flat and
        `shapes` says how to read it.

        >>> import fastsampler as fs
        >>> fs.Ragged.from_rows([[1, 2, 3], [], [4]]).offsets
        array([0, 3, 3, 4])
        """
        if isinstance(rows, str | bytes) or not np.iterable(rows):
            raise TypeError(checks.refusal("rows", "an iterable of arrays or lists", rows))
        made = as_ragged(list(rows) if isinstance(rows, Ragged) else rows, "rows")
        return cls._of(made._values, made._offsets, made._shapes)

    @classmethod
    def _of(cls, values: Array, offsets: Array, shapes: Indices | None = None) -> Self:
        ragged = cls.__new__(cls)
        ragged._values, ragged._offsets, ragged._shapes = values, offsets, shapes
        return ragged

    @property
    def values(self) -> Array:
        """All rows end to end. It is flat if the rows differ in more than their first axis.

        >>> import fastsampler as fs
        >>> fs.Ragged.from_rows([[5, 6], [7]]).values
        array([5, 6, 7])
        """
        return self._values

    @property
    def offsets(self) -> Array:
        """Where each row starts in `values`, and then where the last one ends.

        >>> import fastsampler as fs
        >>> fs.Ragged.from_rows([[5, 6], [7]]).offsets
        array([0, 2, 3])
        """
        return self._offsets

    @property
    def lengths(self) -> Indices:
        """The `len` of each row.

        >>> import fastsampler as fs
        >>> fs.Ragged.from_rows([[5, 6], [7]]).lengths
        array([2, 1])
        """
        if self._shapes is not None:
            return self._shapes[:, 0].copy()
        return np.subtract(self._offsets[1:], self._offsets[:-1], dtype=np.int64, casting="unsafe")

    @property
    def shapes(self) -> Indices:
        """The shape of each row, as an array with a line for each.

        >>> import numpy as np, fastsampler as fs
        >>> fs.Ragged.from_rows([np.zeros((2, 3)), np.zeros((4, 5))]).shapes.tolist()
        [[2, 3], [4, 5]]
        """
        if self._shapes is not None:
            return self._shapes
        rest = np.tile(np.array(self._values.shape[1:], np.int64), (len(self), 1))
        return np.column_stack([self.lengths, rest])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values.

        >>> import fastsampler as fs
        >>> fs.Ragged.from_rows([[0.5, 1.5], [2.5]]).dtype
        dtype('float64')
        """
        return self._values.dtype

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> Array: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | np.ndarray[Any, Any]) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        """One row for an integer; a Ragged for a slice, an array of indices or a mask."""
        if type(key) is not bool and hasattr(key, "__index__") and np.ndim(key) == 0:
            if not -len(self) <= (row := operator.index(key)) < len(self):
                raise IndexError(checks.refusal("index", f"in {-len(self)}..{len(self) - 1}", key))
            row %= len(self)
            return next(iter(self._between(row, row + 1)))
        if isinstance(key, slice):
            rows = range(len(self))[key]
            if rows.step == 1:
                return self._between(rows.start, rows.start + len(rows))
            key = np.arange(rows.start, rows.stop, rows.step)
        return self._taken(checks.indices(key, len(self)))

    def __iter__(self) -> Iterator[Array]:
        values, offsets = self._values.view(np.ndarray), self._offsets
        check_offsets(offsets, len(values))
        rows = (values[start:stop] for start, stop in itertools.pairwise(offsets.tolist()))
        if self._shapes is None:
            return rows
        return map(np.reshape, rows, self._shapes.tolist(), strict=True)

    def tolist(self) -> list[Any]:
        """The rows as Python lists.

        >>> import fastsampler as fs
        >>> fs.Ragged([5, 6, 7], [0, 2, 3]).tolist()
        [[5, 6], [7]]
        """
        return [row.tolist() for row in self]

    def __repr__(self) -> str:
        return f"Ragged({self.dtype}{[len(self), *spec_of(self).shape]})"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"an array must have rows of one shape, got {self}. Call pad_sequences on the "
            "sampler, or use the Ragged's own rows or `values`."
        )

    def _between(self, first: int, last: int) -> Self:
        offsets = self._offsets[first : last + 1]
        check_offsets(offsets, len(self._values))
        shapes = None if self._shapes is None else self._shapes[first:last]
        values = self._values[int(offsets[0]) : int(offsets[-1])]
        return self._of(values, (offsets - offsets[0]).astype(np.int64, copy=False), shapes)

    def _taken(self, rows: Indices) -> Self:
        values = self._values
        bounds = list(
            zip(self._offsets[rows].tolist(), self._offsets[rows + 1].tolist(), strict=True)
        )
        for start, stop in bounds:
            if not 0 <= start <= stop <= len(values):
                check_offsets(self._offsets, len(values))
        taken = np.concatenate([values[:0], *(values[start:stop] for start, stop in bounds)])
        shapes = None if self._shapes is None else self._shapes[rows]
        return self._of(taken, offsets_of([stop - start for start, stop in bounds]), shapes)


def spec_of(ragged: Ragged) -> FieldSpec:
    dtype, shapes = casting.native_order(ragged.dtype), ragged._shapes
    if shapes is None:
        return FieldSpec(dtype, (None, *ragged.values.shape[1:]))
    sizes = common_sizes(shapes)
    if None not in sizes[1:]:  # or it would pass for sequences
        sizes[1] = None
    return FieldSpec(dtype, tuple(sizes))


def common_sizes(shapes: Indices) -> list[int | None]:
    """For each axis, the size that all the shapes have along it, if there is one."""
    return [int(axis[0]) if len(axis) and (axis == axis[0]).all() else None for axis in shapes.T]


def offsets_of(lengths: Any) -> Indices:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def check_offsets(offsets: Array, value_count: int) -> None:
    if offsets.ndim != 1 or not len(offsets) or offsets.dtype.kind not in "iu":
        raise (ValueError if offsets.dtype.kind in "iu" or not offsets.size else TypeError)(
            "offsets must be integers along one axis, one more than there are rows, "
            f"got {offsets.dtype} of shape {offsets.shape}"
        )
    for start in range(0, len(offsets), _CHECKED_AT_ONCE):
        part = offsets[start : start + _CHECKED_AT_ONCE + 1]
        if (falls := part[1:] < part[:-1]).any():
            at = start + int(falls.argmax())
            raise ValueError(
                f"offsets must not decrease, got {offsets[at]} and then {offsets[at + 1]} at index "
                f"{at + 1}. From lengths, they are np.cumsum([0, *lengths])."
            )
    if int(offsets[0]) < 0 or int(offsets[-1]) > value_count:
        raise ValueError(
            f"offsets must be in 0..{value_count}, the length of values, "
            f"got {offsets[0]}..{offsets[-1]}"
        )


def _steady_array(value: Any, name: str) -> Array:
    """An array whose memory will not move. A tensor's may."""
    if type(value) in (np.ndarray, np.memmap):
        return value  # type: ignore[no-any-return]
    array = as_array(value, name)
    return array.copy() if libraries.is_instance(value, "torch.Tensor") else array


def as_ragged(rows: Iterable[Any], name: str) -> Ragged:
    """Arrays or lists, or a column of them, as a Ragged."""
    if (ragged := rows if isinstance(rows, Ragged) else of_list_column(rows, name)) is not None:
        return ragged
    rows = libraries.read_column(rows, name).tolist() if libraries.is_column(rows) else list(rows)
    if set(map(type, rows)) <= {list}:
        try:  # all at once, which is far quicker than a row at a time
            values = as_array(list(itertools.chain.from_iterable(rows)), name)
            return Ragged._of(values, offsets_of(list(map(len, rows))))
        except UnequalRowsError:
            pass
    return joined_rows([as_row(row, name) for row in rows], name)


def of_list_column(column: object, name: str) -> Ragged | None:
    """Without a Python object for each value, if it is an Arrow or polars column of lists."""
    found = libraries.read_list_column(column, name)
    if found is None or found[0].dtype == object:
        return None
    return Ragged._of(found[0], offsets_of(found[1]))


def as_row(row: Any, name: str) -> Array:
    try:
        if (array := as_array(row, name)).ndim:
            return array
    except UnequalRowsError:
        pass
    raise ValueError(
        checks.refusal(
            "each row" if name == "rows" else f"each row of {name}",
            "an array, or a list that makes one",
            row,
        )
        + ". Use a tuple or a dict for several fields."
    )


def joined_rows(
    rows: Sequence[Array],
    name: str,
    dtype: np.dtype[Any] | None = None,
    rank: int | None = None,
    flat: bool = False,
) -> Ragged:
    """Arrays as a Ragged. A `dtype` that is given must be known to hold their values."""
    # An empty list says nothing of the type or the rank of the others.
    shaped = [row for row in rows if row.shape != (0,)]
    telling = [row for row in rows if row.size] or shaped or list(rows[:1])
    dtypes, ranks = {row.dtype for row in telling}, {row.ndim for row in shaped}
    kinds = {each.kind.replace("u", "i") for each in dtypes}
    if len(ranks | {rank} - {None}) > 1 or (dtype is None and len(kinds) > 1):
        raise ValueError(
            f"{name} must be rows of one dtype and rank, got {sorted(map(str, dtypes))} of rank "
            f"{sorted(ranks)}. Use a tuple or a dict for several fields."
        )
    if dtype is None:
        if (alike := casting.in_one_dtype(telling or [np.empty(0)])) is None:
            raise ValueError(f"{name} must be rows that one dtype can hold, got {dtypes}")
        dtype = casting.native_order(alike[0].dtype)
    rank = rank or max(ranks, default=1)
    rests = {row.shape[1:] for row in shaped} or {(0,) * (rank - 1)}
    shapes = None
    if flat or len(rests) > 1:
        listed = [row.shape if row.ndim == rank else (0,) * rank for row in rows]
        shapes = np.array(listed, np.int64).reshape(-1, rank)
        rows, rests = [row.reshape(-1) for row in rows], {()}
    parts = [np.empty((0, *rests.pop()), dtype), *filter(len, rows)]
    values = np.concatenate(parts, dtype=dtype, casting="unsafe")
    return Ragged._of(values, offsets_of(list(map(len, rows))), shapes)
