"""Asking a `filter` predicate which rows to keep."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsampler import _fields, _structure
from fastsampler._structure import Tree


def row_mask(predicate: Callable[..., Any], rows: Iterable[Tree]) -> NDArray[np.bool_]:
    return np.array([holds(predicate, row) for row in rows], bool)


def holds(predicate: Callable[..., Any], row: Tree) -> bool:
    verdict = _structure.spread(predicate, row)
    try:
        return bool(verdict)
    except ValueError:
        raise ValueError(
            f"predicate must return True or False for a row, got shape {np.shape(verdict)}"
        ) from None


def block_mask(predicate: Callable[..., Any], block: Tree, count: int) -> NDArray[np.bool_]:
    mask = _fields.as_array(_structure.spread(predicate, block), "a predicate's mask")
    if mask.dtype != bool or mask.shape != (count,):
        raise ValueError(
            f"a batched predicate must return {count} booleans, one a row, "
            f"got {mask.dtype} of shape {mask.shape}"
        )
    return mask
