"""Reading rows a part at a time, and putting the pieces together again."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged, joined_rows, offsets_of
from fastsampler._base.specs import Indices
from fastsampler._sources.part_places import way_back
from fastsampler._sources.ragged import RaggedSource


def interleaved(pieces: Sequence[Any], places: Sequence[Indices]) -> Any:
    """One batch, in which the rows of each piece stand at its `places`."""
    return reordered(end_to_end(pieces), way_back(places))


def reordered(batch: Any, rows: Indices | None) -> Any:
    if rows is None:
        return batch
    if isinstance(batch, Ragged):
        return RaggedSource(batch).open().take(rows)
    return batch.take(rows, 0) if type(batch) is np.ndarray else batch[rows]


def end_to_end(pieces: Sequence[Any]) -> Any:
    """Batches of one field as one."""
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], Ragged):
        return _ragged_end_to_end(pieces)
    if len(types := {(type(p), p.dtype, tuple(p.shape[1:])) for p in pieces}) > 1:
        shown = sorted((kind.__name__, str(dtype), shape) for kind, dtype, shape in types)[:2]
        raise ValueError(f"a field must have one type in all datasets, got {shown}")
    if is_instance(pieces[0], "torch.Tensor"):
        return sys.modules["torch"].cat(pieces)
    if is_instance(pieces[0], "numpy.ma.MaskedArray"):
        return sys.modules["numpy.ma"].concatenate(pieces)
    if hasattr(pieces[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(pieces, format="csr")
    return np.concatenate(pieces)


def _ragged_end_to_end(pieces: Sequence[Ragged]) -> Ragged:
    if len({(p.dtype, p.values.shape[1:], p._shapes is None) for p in pieces}) > 1:
        return joined_rows([row for piece in pieces for row in piece], "a field")
    values = np.concatenate([p.values[p.offsets[0] : p.offsets[-1]] for p in pieces])
    offsets = offsets_of(np.concatenate([np.diff(p.offsets) for p in pieces]))
    flat = pieces[0]._shapes is not None
    return Ragged._of(values, offsets, np.concatenate([p.shapes for p in pieces]) if flat else None)
