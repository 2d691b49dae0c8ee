"""Asking a `filter` predicate which rows to keep."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler._base import conversion, trees
from fastsampler._sources.selection import Selection
from fastsampler._sources.table import Table


def select(table: Table, predicate: Callable[..., Any], batched: bool) -> Selection:
    kept, read = [np.empty(0, np.int64)], table.open() if batched else table.open_rows()
    for indices in table.blocks():
        if batched:
            kept.append(indices[block_mask(predicate, read(indices), len(indices))])
        else:
            kept.append(indices[row_mask(predicate, read(indices))])
    return table.selection.subset(np.concatenate(kept))


def row_mask(predicate: Callable[..., Any], rows: Iterable[object]) -> NDArray[np.bool_]:
    return np.array([holds(predicate, row) for row in rows], bool)


def holds(predicate: Callable[..., Any], row: object) -> bool:
    verdict = trees.spread(predicate, row)
    try:
        return bool(verdict)
    except ValueError:
        raise ValueError(
            f"predicate must return True or False for a row, got shape {np.shape(verdict)}"
        ) from None


def block_mask(predicate: Callable[..., Any], block: object, count: int) -> NDArray[np.bool_]:
    mask = conversion.as_array(trees.spread(predicate, block), "a predicate's mask")
    if mask.dtype != bool or mask.shape != (count,):
        raise ValueError(
            f"a batched predicate must return {count} booleans, one a row, "
            f"got {mask.dtype} of shape {mask.shape}"
        )
    return mask
