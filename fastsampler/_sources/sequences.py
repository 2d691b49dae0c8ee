"""What padding, packing and batching by length share: the fields, and their fills."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base import casting, checks
from fastsampler._base.ragged import Ragged, spec_of
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler._sources.source import Sources, is_nested, refuse_collate
from fastsampler._sources.table import Table

MASK_NAME = "attention_mask"


class Output(NamedTuple):
    """How one field of sequences is written."""

    dtype: np.dtype[Any]
    fill: Array


def batch_specs(batch: Tree[Any]) -> Tree[FieldSpec]:
    def spec(field: Any) -> FieldSpec:
        if type(field) in (np.ndarray, np.memmap) and field.ndim:
            return FieldSpec(casting.native_order(field.dtype), field.shape[1:])
        return spec_of(field) if isinstance(field, Ragged) else FieldSpec(None)

    return batch.map(spec)


def listed_fields(sources: Sources) -> frozenset[Path]:
    return frozenset(p for p, s in zip(sources.paths(), sources.leaves, strict=True) if s.listed)


def own_mask(tree: Tree[Any]) -> int | None:
    """The number of the field that already has the mask's name."""
    paths = tree.paths()
    return paths.index((MASK_NAME,)) if (MASK_NAME,) in paths else None


def likely_sequences(specs: Tree[FieldSpec], listed: Collection[Path]) -> list[int]:
    """The fields that are sequences, or may be, other than a mask.

    Rows that happen to have one length look like any array. They count where no field is ragged,
    and where they came as lists and stand before the first that is.
    """
    paths, fields = specs.paths(), [at for at in range(len(specs.leaves)) if at != own_mask(specs)]
    ragged = [at for at in fields if specs.leaves[at].is_sequence]
    dense = [at for at in fields if _is_dense_sequence(specs.leaves[at])]
    from_lists = [at for at in dense if paths[at] in listed]
    if ragged:
        return [at for at in from_lists if at < ragged[0]] + ragged
    return from_lists or dense


def _is_dense_sequence(spec: FieldSpec) -> bool:
    return spec.dtype is not None and bool(spec.shape) and not spec.is_ragged


def outputs(
    specs: Tree[FieldSpec], fields: Collection[int], fill: Any, dtype: Any
) -> dict[int, Output]:
    """By the number of each of `fields`, and of any field that `fill` names. The mask is last."""
    names, mask = list(map(field_name, specs.paths())), own_mask(specs)
    if not isinstance(fill, Mapping) and len(fields) > 1:
        raise ValueError(
            f"fill must be a dict that names each field to pad, as several are sequences: "
            f"{', '.join(names[at] for at in fields)}. Got {fill!r}."
        )
    fills, dtypes = _by_number(specs, fields, fill, "fill"), {}
    for at, spec in enumerate(specs.leaves):
        if spec.is_sequence and at != mask and at not in fills:
            raise ValueError(f"fill must name each ragged field, got {fill!r} without {names[at]}")
    if mask is not None and fills.pop(mask, 0) != 0:
        raise ValueError(f"fill must be 0 for {MASK_NAME!r}, which is the mask, got {fill!r}")
    if not fills:
        raise ValueError(
            f"the rows must have a field of sequences, got {specs.sketch(_sketch)}. Give them as a "
            "Ragged or as lists, or name them in `ragged=`."
        )
    if dtype is not None:
        dtypes = _by_number(specs, fills, dtype, "dtype")
    fills = dict(sorted(fills.items())) | ({} if mask is None else {mask: 0})
    if unpadded := dtypes.keys() - fills.keys():
        raise ValueError(f"dtype must name only padded fields, got {names[min(unpadded)]}")
    return {at: _output(names[at], specs.leaves[at], fills[at], dtypes.get(at)) for at in fills}


def _by_number(
    specs: Tree[FieldSpec], fields: Collection[int], given: Any, argument: str
) -> dict[int, Any]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(fields, given)
    return {specs.number_of(key, f"each key of {argument}"): v for key, v in given.items()}


def _sketch(spec: FieldSpec) -> str:
    return f"{spec.dtype or 'values'} of shape {spec.shape}"


def checked_dtype(dtype: Any) -> Any:
    """A dtype, or a dict of them, or None."""
    if isinstance(dtype, Mapping):
        return {field: checked_dtype(each) for field, each in dtype.items()}
    try:
        if dtype is None or casting.is_real(np.dtype(dtype)):
            return None if dtype is None else np.dtype(dtype)
    except TypeError:
        pass
    raise ValueError(
        checks.refusal("dtype", 'a NumPy type of real numbers, such as "int64"', dtype)
    )


def check_fill(fill: Any) -> None:
    for each in fill.values() if isinstance(fill, Mapping) else [fill]:
        if not isinstance(each, casting.Number):
            raise TypeError(checks.refusal("fill", "a number, or a dict of them by field", fill))


def _output(name: str, spec: FieldSpec, fill: Any, dtype: np.dtype[Any] | None) -> Output:
    is_sequence = spec.is_sequence or _is_dense_sequence(spec)
    if spec.dtype is None or spec.dtype.kind not in casting.NUMBERS or not is_sequence:
        raise ValueError(
            f"{name} must be sequences of numbers, whose rows differ only in their first axis, "
            f"got {_sketch(spec)}"
        )
    if dtype is None:
        dtype = spec.dtype
    elif not casting.is_real(spec.dtype):
        raise ValueError(f"dtype must be left out for {name}, which is {spec.dtype}, got {dtype}")
    if (held := casting.fill_as(fill, dtype)) is None:
        raise ValueError(
            f"fill must be a number that {dtype} can hold for {name}, got {fill!r}. "
            "Pass a wider dtype."
        )
    return Output(dtype, held)


def table_specs(table: Table, action: str) -> Tree[FieldSpec]:
    """Of items, only a row can tell."""
    refuse_collate(table.sources, action)
    if not is_nested(table.sources):
        return table.sources.map(lambda source: source.spec)
    if not table.selection.length:
        raise ValueError(f"{action} needs at least 1 item to find the fields in, got 0")
    return batch_specs(Tree.of(table.open()(np.zeros(1, np.int64))))
