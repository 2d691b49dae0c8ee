"""The sources of several datasets, end to end, without a copy."""

import functools
import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base.conversion import as_stream_field, is_instance
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.tree_walk import leaves_like, map_leaves, unflatten
from fastsampler._base.trees import Tree, field_name, take_rows
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.source import Source, Sources, is_nested, open_all, refuse_collate


def joined(parts: Sequence[Sources]) -> Sources:
    if len(parts) == 1:
        return parts[0]
    if any(map(is_nested, parts)):
        return Tree.of(ConcatSource(parts))
    fields = zip(parts[0].paths(), _by_field([part.nested() for part in parts]), strict=True)
    sources = [_joined_field(field_name(path), field) for path, field in fields]
    return Tree(parts[0].structure, tuple(sources))


def _by_field(parts: Sequence[object]) -> list[tuple[Any, ...]]:
    """For each field, its leaf in each part."""
    first, rows = Tree.of(parts[0]), []
    for part in parts:
        if (leaves := leaves_like(first.structure, part)) is None:
            given = f"{first.sketch()} and {Tree.of(part).sketch()}"
            raise ValueError(f"datasets must have one structure, got {given}")
        rows.append(leaves)
    return list(zip(*rows, strict=True))


def _check_types(name: str, specs: Sequence[FieldSpec]) -> None:
    # Strings of different widths join without loss.
    kinds = [
        (d.kind if isinstance(d, np.dtype) and d.kind in "US" else str(d), shape)
        for d, shape in specs
    ]
    for kind, spec in zip(kinds, specs, strict=True):
        if kind != kinds[0]:
            raise ValueError(
                f"{name} must have one dtype and row shape in all datasets, got "
                f"{specs[0].dtype} of shape {specs[0].shape} and {spec.dtype} of shape {spec.shape}"
            )


def _joined_field(name: str, parts: Sequence[Source]) -> Source:
    _check_types(name, [part.spec for part in parts])
    source = parts[0].joined(parts) if len(set(map(type, parts))) == 1 else None
    return source or ConcatSource(list(map(Tree.of, parts)))


class ConcatSource(Source):
    """Parts that no single native loop can read: each one field, or all fields if any is nested."""

    def __init__(self, parts: Sequence[Sources]) -> None:
        for part in parts:
            refuse_collate(part, "joining datasets")
        lengths = [part.leaves[0].length for part in parts]
        self.parts, self.length = parts, sum(lengths)
        self.starts = np.array([0, *itertools.accumulate(lengths)])
        sources = [source for part in parts for source in part.leaves]
        self.thread_safe = all(source.thread_safe for source in sources)
        self.nested = any(source.nested for source in sources)
        if not self.nested:
            dtypes = {source.spec.dtype for source in sources if source.spec.dtype is not None}
            self.spec = sources[0].spec._replace(dtype=np.result_type(*dtypes) if dtypes else None)

    def open(self) -> Reader:
        # A part is opened when it is first read, as one row may be all that is wanted.
        reader = functools.cache(lambda number: open_all(self.parts[number]))

        def read(rows: Indices) -> Any:
            owners = self.starts.searchsorted(rows, "right") - 1
            grouped = owners.argsort(kind="stable")
            bounds = owners[grouped].searchsorted(np.arange(len(self.starts))).tolist()
            pieces = [
                reader(number).take(rows[grouped[start:stop]] - self.starts[number])
                for number, (start, stop) in enumerate(itertools.pairwise(bounds))
                if start < stop
            ] or [reader(0).take(rows)]
            back = np.empty_like(grouped)
            back[grouped] = np.arange(len(rows))
            if self.spec.dtype is not None:
                return np.concatenate(pieces, dtype=self.spec.dtype).take(back, axis=0)
            if self.nested:
                pieces = [map_leaves(as_stream_field, piece) for piece in pieces]
            return take_rows(stacked(pieces), back)

        return PythonReader(read)


def stacked(batches: Sequence[object]) -> Any:
    """Batches of one structure and type, end to end."""
    return unflatten(Tree.of(batches[0]).structure, map(_stacked_field, _by_field(batches)))


def _stacked_field(fields: Sequence[Any]) -> Any:
    _check_types("a field", [FieldSpec(field.dtype, tuple(field.shape[1:])) for field in fields])
    if is_instance(fields[0], "torch.Tensor"):
        return sys.modules["torch"].cat(fields)
    if is_instance(fields[0], "numpy.ma.MaskedArray"):
        return sys.modules["numpy.ma"].concatenate(fields)
    if hasattr(fields[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(fields, format="csr")
    return np.concatenate(fields)
