"""One field of an Arrow column, and its values as an array or a Ragged."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastsampler._base import casting, libraries
from fastsampler._base.ragged import Ragged, offsets_of
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._formats import hugging_face
from fastsampler._formats.pictures import PATH_MARK
from fastsampler._sources.decoded import DecodedSource, Decoder
from fastsampler._sources.source import Source

# "bytes" are text and binary values, and "objects" whatever NumPy has no type for.
Kind = Literal["numbers", "codes", "bytes", "pictures", "objects"]


class MissingValueError(ValueError):
    pass


@dataclass(frozen=True)
class ArrowField:
    """A column has one field, or one for each member of its structs, which `keys` lead to."""

    column: str
    keys: tuple[str, ...]
    axes: tuple[int | None, ...]  # the sizes of the lists around a value, outermost first
    kind: Kind
    value_type: Any
    fill: Any = None
    categories: tuple[Any, ...] | None = None
    decoder: Decoder | None = None
    tensor: Any = None  # the type, if the innermost list is a flattened tensor

    @property
    def name(self) -> str:
        return f"column {'.'.join([self.column, *self.keys])!r}"

    @property
    def spec(self) -> FieldSpec:
        """Of what `read` gives."""
        if self.decoder is not None:
            return FieldSpec(np.dtype(np.uint8), (None,))
        dtype = self._values(pa.array([], self.value_type), None).dtype
        if self.tensor is None:
            return FieldSpec(dtype, self.axes)
        sides = [self.tensor.shape[axis] for axis in self._tensor_axes]
        return FieldSpec(dtype, (*self.axes[:-1], *sides))

    def finished(self, stored: Source) -> Source:
        """The field's source, from one of what `read` gives."""
        stored.categories = self.categories
        return stored if self.decoder is None else DecodedSource(stored, self.decoder)

    def read(self, array: Any, features: hugging_face.Features) -> Array | Ragged:
        """Without a copy, where the types allow. `features` are those of the array's own table."""
        is_complete = isinstance(array, pa.NumericArray) and not array.null_count
        if is_complete and self.kind == "numbers" and self.fill is None:  # the commonest by far
            return array.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]
        values, offsets = self.innermost(array)
        if self.kind == "pictures":
            return self._pictures(values)
        if self.kind == "bytes":
            return _as_bytes(self._filled(values))
        cells = self._values(values, hugging_face.class_names(features, self.column, self.keys))
        count = len(array) if offsets is None else int(offsets[-1])
        cells = cells.reshape(count, *[size for size in self.axes if size is not None])
        if self.tensor is not None:
            outer = cells.ndim - 1
            cells = cells.reshape(*cells.shape[:-1], *self.tensor.shape)
            cells = cells.transpose(*range(outer), *[outer + axis for axis in self._tensor_axes])
        return cells if offsets is None else Ragged._of(np.ascontiguousarray(cells), offsets)

    def innermost(self, array: Any) -> tuple[Any, Array | None]:
        """The values inside all lists and structs, and the offsets of a list that varies."""
        keys, offsets = list(self.keys), None
        for depth, size in enumerate(self.axes):
            array = _member(array, keys)
            if pa.types.is_null(array.type):
                array = pa.nulls(len(array), self._list_type(depth))
            if array.null_count:
                array = self._without_missing_lists(array, depth)
            if size is None:
                offsets = offsets_of(pc.list_value_length(array).to_numpy())
                offsets.flags.writeable = False  # so that they need not be watched for changes
            elif getattr(array.type, "list_size", None) != size:
                lengths = pc.list_value_length(array).to_numpy()
                if len(others := lengths[lengths != size]):
                    raise ValueError(
                        f"{self.name} must have inner lists of one length, got {size} and "
                        f"{others[0]}. Flatten them, or leave the column out."
                    )
            array = array.flatten()
        array = _member(array, keys)
        return pa.nulls(len(array), self.value_type) if array.type == pa.null() else array, offsets

    @property
    def _tensor_axes(self) -> list[int]:
        return list(self.tensor.permutation or range(len(self.tensor.shape)))

    def _list_type(self, depth: int) -> Any:
        inner = self.value_type if depth + 1 == len(self.axes) else self._list_type(depth + 1)
        return pa.large_list(inner)

    def _without_missing_lists(self, array: Any, depth: int) -> Any:
        """A list takes their place. One number fills a list of fixed size, and empties others."""
        sizes, fill = [size or 0 for size in self.axes[depth:]], self.fill
        if fill is None and not (all(sizes) and pa.types.is_floating(self.value_type)):
            raise self._missing(array)
        if not isinstance(fill, list):
            fill = np.full(sizes, math.nan if fill is None else fill, object).tolist()
        return pc.coalesce(array, self._scalar(fill, array.type))

    def _values(self, array: Any, class_names: tuple[str, ...] | None) -> Array:
        if self.kind == "codes":
            return self._codes(array, class_names)
        if self.kind == "objects":
            return libraries.as_objects(self._filled(array).to_pylist())
        array = _decoded(array)
        if pa.types.is_floating(array.type):
            floats: Array = array.to_numpy(zero_copy_only=False)
            if self.fill is None or isinstance(self.fill, list):
                return floats
            return np.where(np.isnan(floats), self._number(floats.dtype), floats)
        return self._filled(array).to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]

    def _codes(self, array: Any, class_names: tuple[str, ...] | None) -> Array:
        assert self.categories is not None
        if class_names is not None and pa.types.is_integer(array.type):
            labels, indices = pa.array(class_names, pa.string()), array
        else:
            encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
            labels, indices = encoded.dictionary, encoded.indices
        # After the labels stand a missing value, and the -1 with which Hugging Face says "none".
        missing, unknown = np.iinfo(np.int64).min, np.iinfo(np.int64).min + 1
        numbers = {None: missing} | {label: at for at, label in enumerate(self.categories)}
        if self.fill is not None and not isinstance(self.fill, list):
            numbers[None] = numbers.get(self.fill, self.fill)
        listed = labels.to_pylist()
        table = np.array([*(numbers.get(label, unknown) for label in listed), numbers[None], -1])
        indices = indices.cast(pa.int64())
        if (most := pc.max(indices).as_py() or 0) >= max(len(listed), 1):
            raise ValueError(f"{self.name} must have labels below {len(listed)}, got {most}")
        at = indices.fill_null(len(listed)).to_numpy().clip(-1)
        codes: Array = table[at]
        if (codes == missing).any():
            raise self._missing(array)
        if len(strangers := at[codes == unknown]):
            raise ValueError(
                f"{self.name} must have only its {len(self.categories)} categories, got "
                f"{listed[strangers[0]]!r}. Add it to `categories`, or filter its rows out."
            )
        return codes

    def _pictures(self, array: Any) -> Ragged:
        if not pa.types.is_struct(array.type):
            return _as_bytes(self._filled(array))
        stored, paths = (_member(array, [key]).cast(pa.large_binary()) for key in ("bytes", "path"))
        if stored.null_count:
            mark, nothing = (pa.scalar(each, pa.large_binary()) for each in (PATH_MARK, b""))
            stored = pc.coalesce(stored, pc.binary_join_element_wise(mark, paths, nothing))
        return _as_bytes(self._filled(stored))

    def _filled(self, array: Any) -> Any:
        array = _decoded(array)
        if not array.null_count:
            return array
        if self.fill is None or isinstance(self.fill, list):
            raise self._missing(array)
        fill = self.fill
        if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
            fill = self._number(np.dtype(array.type.to_pandas_dtype())).item()
        return pc.coalesce(array, self._scalar(fill, array.type))

    def _number(self, dtype: np.dtype[Any]) -> Array:
        is_number = isinstance(self.fill, casting.Number)
        if not is_number or (held := casting.fill_as(self.fill, dtype)) is None:
            raise self._bad_fill(dtype)
        return held

    def _scalar(self, fill: Any, arrow_type: Any) -> Any:
        try:
            return pa.scalar(fill, arrow_type)
        except pa.ArrowException, TypeError, ValueError, OverflowError:
            raise self._bad_fill(arrow_type) from None

    def _bad_fill(self, allowed: object) -> ValueError:
        return ValueError(f"fill must be a value of {allowed} for {self.name}, got {self.fill!r}")

    def _missing(self, array: Any) -> ValueError:
        return MissingValueError(
            f"{self.name} must have no missing value, got {array.null_count or 'some'}. "
            f"Pass fill={{{self.column!r}: value}}, or drop those rows first."
        )


def _member(array: Any, keys: list[str]) -> Any:
    """Go into structs as far as they reach, using up `keys`."""
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if not (keys and pa.types.is_struct(array.type)):
            return array
        array = pc.struct_field(array, [keys.pop(0)])


def _decoded(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    is_other_binary = pa.types.is_binary_view(array.type) or pa.types.is_fixed_size_binary(
        array.type
    )
    return array.cast(pa.large_binary()) if is_other_binary else array


def _as_bytes(array: Any) -> Ragged:
    if not len(array):
        return Ragged._of(np.empty(0, np.uint8), np.zeros(1, np.int64))
    _, offsets, values = array.buffers()
    is_large = array.type in (pa.large_string(), pa.large_binary())
    dtype = np.dtype(np.int64 if is_large else np.int32)
    bounds = np.frombuffer(offsets, dtype, len(array) + 1, array.offset * dtype.itemsize)
    bounds.flags.writeable = False
    return Ragged._of(np.frombuffer(values or b"", np.uint8), bounds)
