"""The check that contenders deliver the same rows, in any order."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from .workload import OURS, YARDSTICKS, Batches, Same, library

_BLOCK_BYTES = 1 << 20
_BLOCK_STEPS = 1024
_SAMPLED_ROWS = 1000


class MismatchError(Exception):
    """A contender did another job than fastsampler, so their times cannot be compared."""


@dataclass
class Delivery:
    """A summary of one epoch, in constant memory."""

    rows: int = 0
    steps: int = 0
    types: set[tuple[str, ...]] = field(default_factory=set)
    digest: int = 0
    padding_percent: float | None = None
    # Mean squares of the first field's first rows. They catch a forgotten normalisation.
    powers: list[float] = field(default_factory=list)


def summarise(batches: Batches, same: Same) -> Delivery:
    if same == "tokens":
        return _summarise_tokens(batches)
    delivery = Delivery()
    for steps, fields in _blocks(batches):
        delivery.rows += len(fields[0])
        delivery.steps += steps
        delivery.types.add(tuple(f"{array.dtype.name}{array.shape[1:]}" for array in fields))
        if same in ("rows", "ids"):
            delivery.digest += _digest(fields if same == "rows" else fields[-1:])
        if same == "ids" and len(delivery.powers) < _SAMPLED_ROWS:
            values = fields[0].reshape(len(fields[0]), -1)
            delivery.powers.extend(np.square(values, dtype=np.float32).mean(axis=1).tolist())
    delivery.digest %= 2**64
    return delivery


def _summarise_tokens(batches: Batches) -> Delivery:
    delivery, tokens, cells = Delivery(), 0, 0
    for batch in batches:
        sparse = hasattr(batch, "indptr")
        values = batch.data if sparse else _copy_fields(batch)[0]
        delivery.rows += batch.shape[0] if sparse else len(values)
        delivery.steps += 1
        delivery.types.add((values.dtype.name,))
        delivery.digest += _digest([values[values != 0]])
        tokens, cells = tokens + int(np.count_nonzero(values)), cells + values.size
    delivery.digest %= 2**64
    delivery.padding_percent = 100 * (1 - tokens / cells)
    return delivery


def require_same(deliveries: Mapping[str, Delivery]) -> None:
    ours, compared = deliveries[OURS], ["rows", "types", "digest"]
    if ours.padding_percent is not None:  # the same tokens may be packed into more rows or fewer
        compared.remove("rows")
    for name, theirs in deliveries.items():
        if library(name) in YARDSTICKS:
            continue
        for what in compared:
            if (given := getattr(theirs, what)) != (expected := getattr(ours, what)):
                raise MismatchError(f"{name} delivered {what} {given}, {OURS} {expected}")
        if ours.powers and not 0.7 < np.mean(theirs.powers) / np.mean(ours.powers) < 1.4:
            raise MismatchError(f"{name} delivered values on another scale than {OURS}")


def _blocks(batches: Batches) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Join batches, since hashing tiny ones singly would take longer than the benchmark."""
    held: list[list[np.ndarray]] = []
    for batch in batches:
        held.append(_copy_fields(batch))
        if len(held) == _BLOCK_STEPS or len(held) * held[0][0].nbytes >= _BLOCK_BYTES:
            yield _joined(held)
            held = []
    if held:
        yield _joined(held)


def _joined(held: list[list[np.ndarray]]) -> tuple[int, list[np.ndarray]]:
    return len(held), [np.concatenate(parts) for parts in zip(*held, strict=True)]


def _copy_fields(batch: Any) -> list[np.ndarray]:
    if isinstance(batch, dict):
        batch = tuple(batch.values())
    if isinstance(batch, tuple) and isinstance(batch[0], tuple):  # several views
        batch = (*batch[0], *batch[1:])
    is_one_field = not isinstance(batch, tuple | list) or isinstance(batch[0], int)
    parts = [batch] if is_one_field else batch
    return [np.asarray(part.cpu() if hasattr(part, "cpu") else part).copy() for part in parts]


def _digest(fields: list[np.ndarray]) -> int:
    """Sum a hash of each row, which ties the row's fields together and ignores the rows' order."""
    hashes = np.zeros(len(fields[0]), np.uint64)
    for array in fields:
        raw = array.astype(array.dtype.newbyteorder("="), copy=False)
        raw = raw.reshape(len(array), -1).view(np.uint8)
        words = raw.view(f"u{math.gcd(raw.shape[1], 8)}")
        hashes += words @ _odd_numbers(words.shape[1])
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    return int(hashes.sum())


@cache
def _odd_numbers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
