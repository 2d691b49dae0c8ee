"""Choosing the fields of a table that is stored in parts, all of which must agree."""

import dataclasses
import itertools
import math
import reprlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastsampler._base import checks
from fastsampler._base.trees import Tree
from fastsampler._formats import hugging_face
from fastsampler._formats.arrow_fields import ArrowField, Kind
from fastsampler._formats.pictures import Pictures
from fastsampler._sources.decoded import Text

EXAMPLE_PICTURES = 64


class Options(NamedTuple):
    """As `Dataset.from_table` takes them."""

    columns: Any
    fill: Any
    categories: Any
    mode: Any
    max_side: Any


class Part(NamedTuple):
    """A file, or a whole table. `arrays(column)` reads a column a piece at a time."""

    name: str
    types: Mapping[str, Any]
    features: hugging_face.Features
    arrays: Callable[[str], Iterator[Any]]


def types_by_name(schema: Any, owner: str) -> dict[str, Any]:
    check_distinct(schema.names, f"the columns of {owner}")
    return dict(zip(schema.names, schema.types, strict=True))


def check_distinct(names: Sequence[Any], what: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} must have different names, got {repeated[0]!r} more than once")


def chosen_columns(wanted: Any, present: Collection[Any], default: Sequence[Any]) -> list[Any]:
    if wanted is None:
        wanted = default
    elif isinstance(wanted, str | bytes | set) or not np.iterable(wanted):
        raise TypeError(checks.refusal("columns", "a list of names", wanted))
    if not (names := list(wanted)):
        raise ValueError("columns must name at least one column, got none")
    check_distinct(names, "columns")
    for name in names:
        if name not in present:
            allowed = f"one of {checks.shortened(repr(list(present)))}"
            raise ValueError(checks.refusal("each of columns", allowed, name))
    return names


def checked(options: Options, columns: Collection[Any]) -> Options:
    """With dicts for `fill` and `categories`. Those of another table may name further columns."""
    for name in ("fill", "categories"):
        if not isinstance(getattr(options, name), Mapping | None):
            raise TypeError(checks.refusal(name, "a dict by column", getattr(options, name)))
    for name in ("fill", "mode"):
        given = getattr(options, name)
        for column in given if isinstance(given, Mapping) else ():
            if column not in columns:
                allowed = f"one of the columns {checks.shortened(repr(list(columns)))}"
                raise ValueError(checks.refusal(f"each key of {name}", allowed, column))
    return options._replace(fill=options.fill or {}, categories=options.categories or {})


def fields_of(column: str, key: Any, parts: Sequence[Part], options: Options) -> Tree[ArrowField]:
    """Those of one column, which the options know as `key`."""
    mode = options.mode.get(key) if isinstance(options.mode, Mapping) else options.mode
    own = options._replace(
        fill=options.fill.get(key), categories=options.categories.get(key), mode=mode
    )
    start = ArrowField(column, (), (), "objects", _common_type(column, parts))
    is_named = isinstance(options.mode, Mapping) and key in options.mode
    if is_named and _plain(start.value_type) == pa.binary():
        return Tree.of(_picture_field(start, parts, own))
    return Tree.of(_fields(start, parts, own))


def _common_type(column: str, parts: Sequence[Part]) -> Any:
    for part in parts:
        if column not in part.types:
            raise ValueError(
                f"{part.name} must have the column {column!r}, like the other files, got "
                f"{reprlib.repr(list(part.types))}. Choose among them with `columns`."
            )
    chosen = parts[0].types[column]
    for part in parts[1:]:
        if (other := part.types[column]) == chosen:
            continue
        try:  # a part in which all values are missing has a type that fits any
            schemas = [pa.schema({column: _plain(each)}) for each in (chosen, other)]
            unified = pa.unify_schemas(schemas).types[0]
        except pa.ArrowException:
            raise ValueError(
                f"{part.name} must have {chosen} in the column {column!r}, like the files before "
                f"it, got {other}"
            ) from None
        if unified != _plain(chosen) or pa.types.is_dictionary(other):
            chosen = other if unified == _plain(other) else unified
    return chosen


def _plain(kind: Any) -> Any:
    """The type, less the choices that writers make only in how to store it."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if _is_list(kind):
        return pa.list_(_plain(kind.value_type), getattr(kind, "list_size", -1))
    if pa.types.is_struct(kind):
        return pa.struct(sorted((member.name, _plain(member.type)) for member in kind))
    if kind in (pa.large_string(), pa.string_view()):
        return pa.string()
    is_binary = kind in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)
    return pa.binary() if is_binary else kind


def _is_list(kind: Any) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType
    return isinstance(kind, (*lists, pa.LargeListViewType)) and not pa.types.is_map(kind)


def _fields(outer: ArrowField, parts: Sequence[Part], options: Options) -> Any:
    """The field of `outer`'s innermost values; or a dict of them, for structs."""
    kind, feature = outer.value_type, _feature(outer, parts[0])
    if isinstance(kind, pa.FixedShapeTensorType):
        axes = *outer.axes, math.prod(kind.shape)
        outer = dataclasses.replace(outer, axes=axes, value_type=kind.value_type, tensor=kind)
        return _field(outer, "numbers", options.fill)
    if isinstance(kind, pa.BaseExtensionType):
        return _fields(dataclasses.replace(outer, value_type=kind.storage_type), parts, options)
    if _is_list(kind):
        size = getattr(kind, "list_size", None)
        shape = feature.get("shape", ()) if "_type" in feature else ()  # as of an Array2D
        if (depth := _list_depth(kind)) <= len(shape):
            size = shape[-depth]
        if size is None and outer.axes and (size := _one_length(outer, parts, options)) is None:
            return _field(outer, "objects", options.fill)
        inner = dataclasses.replace(outer, axes=(*outer.axes, size), value_type=kind.value_type)
        return _fields(inner, parts, options)
    if pa.types.is_struct(kind) and not outer.axes and _is_picture(kind, feature):
        return _picture_field(
            outer, parts, options._replace(mode=options.mode or feature.get("mode"))
        )
    if pa.types.is_struct(kind) and kind.num_fields:
        return {
            member.name: _fields(
                dataclasses.replace(outer, keys=(*outer.keys, member.name), value_type=member.type),
                parts,
                options._replace(
                    fill=_of_member(options.fill, member.name),
                    categories=_of_member(options.categories, member.name),
                ),
            )
            for member in kind
        }
    is_labelled = feature.get("_type") == "ClassLabel"
    if is_labelled or options.categories is not None or pa.types.is_dictionary(kind):
        categories = _categories(outer, parts, options)
        return dataclasses.replace(_field(outer, "codes", options.fill), categories=categories)
    if _plain(kind) in (pa.string(), pa.binary()) and not outer.axes:
        decoder = Text(is_utf8=_plain(kind) == pa.string())
        return dataclasses.replace(_field(outer, "bytes", options.fill), decoder=decoder)
    if pa.types.is_null(kind) and isinstance(options.fill, int | float | str):
        return _fields(
            dataclasses.replace(outer, value_type=pa.scalar(options.fill).type), parts, options
        )
    is_number = pa.types.is_primitive(kind) and not (pa.types.is_time(kind) or kind == pa.null())
    return _field(outer, "numbers" if is_number else "objects", options.fill)


def _field(field: ArrowField, kind: Kind, fill: Any) -> ArrowField:
    if isinstance(fill, np.datetime64 | np.timedelta64):  # Arrow takes few of their units
        fill = fill.astype(f"{fill.dtype.kind}8[us]").item()
    elif isinstance(fill, np.ndarray | tuple):
        fill = np.asarray(fill).tolist()
    return dataclasses.replace(field, kind=kind, fill=fill)


def _feature(field: ArrowField, part: Part) -> hugging_face.Features:
    return hugging_face.feature_at(part.features, field.column, field.keys)


def _of_member(option: Any, name: str) -> Any:
    return option.get(name) if isinstance(option, Mapping) else option


def _list_depth(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return 1 + _list_depth(kind.value_type) if _is_list(kind) else 0


def _values_in(field: ArrowField, part: Part, fill: Any) -> Iterator[Any]:
    """The innermost values of each piece of a part, as far as the field is known."""
    field = _field(field, field.kind, fill)
    return (field.innermost(array)[0] for array in part.arrays(field.column))


def _one_length(outer: ArrowField, parts: Sequence[Part], options: Options) -> int | None:
    """Of lists inside lists, as the first that there are have it; None if those differ."""
    pieces = (lists for part in parts for lists in _values_in(outer, part, options.fill))
    for lists in pieces:
        if lengths := pc.list_value_length(lists).drop_null().unique().to_pylist():
            return int(lengths[0]) if len(lengths) == 1 else None
    return None


def _is_picture(kind: Any, feature: hugging_face.Features) -> bool:
    is_file = sorted(member.name for member in kind) == ["bytes", "path"]
    is_meant = not feature or (feature.get("_type") == "Image" and feature.get("decode", True))
    return bool(is_file and is_meant)


def _picture_field(outer: ArrowField, parts: Sequence[Part], options: Options) -> ArrowField:
    field = _field(outer, "pictures", options.fill)
    if options.mode is not None:
        return dataclasses.replace(field, decoder=Pictures.checked(options.mode, options.max_side))
    lenient = dataclasses.replace(field, fill=b"")
    pieces = (array for part in parts for array in part.arrays(field.column))
    rows = (row for array in pieces for row in lenient.read(array[:EXAMPLE_PICTURES], {}))
    examples = (row.tobytes() for row in itertools.islice(rows, EXAMPLE_PICTURES))
    return dataclasses.replace(field, decoder=Pictures.like(examples, options.max_side))


def _categories(field: ArrowField, parts: Sequence[Part], options: Options) -> tuple[Any, ...]:
    if (given := options.categories) is None:
        lists = dict.fromkeys(each for part in parts for each in _declared(field, part, options))
        lists.pop((), None)
        categories = next(iter(lists)) if len(lists) == 1 else tuple(sorted(set().union(*lists)))
    elif isinstance(given, str | bytes | set | Mapping) or not np.iterable(given):
        raise TypeError(checks.refusal(f"the categories of {field.name}", "a list", given))
    else:
        categories = tuple(each.item() if isinstance(each, np.generic) else each for each in given)
        check_distinct(categories, f"the categories of {field.name}")
    # A fill is one more category, unless it is a code such as -1.
    fill = options.fill
    is_code = isinstance(fill, int) and (
        fill < 0 or not any(isinstance(c, int) for c in categories)
    )
    is_new = not (fill is None or isinstance(fill, list) or is_code or fill in categories)
    return (*categories, fill) if is_new else categories


def _declared(field: ArrowField, part: Part, options: Options) -> Iterator[tuple[Any, ...]]:
    if (names := hugging_face.class_names(part.features, field.column, field.keys)) is not None:
        yield names
        return
    last = None
    for values in _values_in(field, part, options.fill):
        labels = (
            values.dictionary if pa.types.is_dictionary(values.type) else values.unique().sort()
        )
        if last is None or not labels.equals(last):
            yield tuple((last := labels).drop_null().to_pylist())
