"""The check that contenders deliver the same rows, in any order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from .workload import Batches, Same

_BLOCK_BYTES = 1 << 20
_BLOCK_STEPS = 1024
_SAMPLED_ROWS = 1000


class MismatchError(Exception):
    """A peer did another job than fastsampler, so their times cannot be compared."""


@dataclass
class Delivery:
    """A summary of one epoch, in constant memory."""

    rows: int = 0
    types: set[tuple[str, ...]] = field(default_factory=set)
    digest: int = 0
    padding_percent: float | None = None
    # Mean squares of the first field's first rows. They catch a forgotten normalisation.
    powers: list[float] = field(default_factory=list)


def count_rows(batches: Batches) -> int:
    return sum(np.shape(_fields(batch)[0])[0] for batch in batches)


def summarise(batches: Batches, same: Same) -> Delivery:
    if same == "tokens":
        return _summarise_tokens(batches)
    delivery = Delivery()
    for fields in _blocks(batches):
        delivery.rows += len(fields[0])
        delivery.types.add(tuple(f"{array.dtype.name}{array.shape[1:]}" for array in fields))
        if same != "shapes":
            delivery.digest += _digest(fields if same == "rows" else fields[-1:])
        if same == "ids" and len(delivery.powers) < _SAMPLED_ROWS:
            values = fields[0].reshape(len(fields[0]), -1)
            delivery.powers.extend(np.square(values, dtype=np.float32).mean(axis=1).tolist())
    delivery.digest %= 2**64
    return delivery


def _summarise_tokens(batches: Batches) -> Delivery:
    delivery, tokens, cells = Delivery(), 0, 0
    for batch in batches:
        first = _fields(batch)[0]
        values = first.data if hasattr(first, "indptr") else np.asarray(first)
        delivery.rows += first.shape[0]
        delivery.types.add((values.dtype.name,))
        delivery.digest += _digest([values[values != 0]])
        tokens, cells = tokens + int(np.count_nonzero(values)), cells + values.size
    delivery.digest %= 2**64
    delivery.padding_percent = 100 * (1 - tokens / cells)
    return delivery


def require_same(peer: str, theirs: Delivery, ours: Delivery) -> None:
    compared = ["rows", "types", "digest"]
    if ours.padding_percent is not None:  # the same tokens may be packed into more rows or fewer
        compared.remove("rows")
    for what in compared:
        if (given := getattr(theirs, what)) != (expected := getattr(ours, what)):
            raise MismatchError(f"{peer} delivered {what} {given}, fastsampler {expected}")
    leeway = 1.4 if len(ours.powers) > 100 else 3  # a few images may all draw strong changes
    if ours.powers and not 1 / leeway < np.mean(theirs.powers) / np.mean(ours.powers) < leeway:
        raise MismatchError(f"{peer} delivered values on another scale than fastsampler")


def _blocks(batches: Batches) -> Iterator[list[np.ndarray]]:
    """Join batches, since hashing tiny ones singly would take longer than the benchmark."""
    copies = ([_copy(part) for part in _fields(batch)] for batch in batches)
    for first in copies:
        held = first, *islice(copies, min(_BLOCK_STEPS, _BLOCK_BYTES // first[0].nbytes))
        yield list(map(np.concatenate, zip(*held, strict=True)))


def _copy(part: Any) -> np.ndarray:
    return np.asarray(part.cpu() if getattr(part, "is_cuda", False) else part).copy()


def _fields(batch: Any) -> list[Any]:
    if isinstance(batch, dict):
        batch = tuple(batch.values())
    if not isinstance(batch, tuple | list) or isinstance(batch[0], int):
        return [batch]
    return [leaf for part in batch for leaf in _fields(part)]


def _digest(fields: list[np.ndarray]) -> int:
    """Sum a hash of each row, which ties the row's fields together and ignores the rows' order."""
    hashes = np.zeros(len(fields[0]), np.uint64)
    for array in fields:
        raw = array.reshape(len(array), -1).view(np.uint8)
        words = raw.view(f"u{math.gcd(raw.shape[1], 8)}")
        hashes += words @ _odd_numbers(words.shape[1])
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    return int(hashes.sum())


@cache
def _odd_numbers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
