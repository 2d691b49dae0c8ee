"""Dealing rows into disjoint parts. A seed's split is part of what a release keeps fixed."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from fastsampler._base import checks
from fastsampler._base.specs import Array, Indices
from fastsampler._sources.labels import classes


def part_sizes(sizes: Any, length: int) -> list[int]:
    allowed = f"counts that add up to {length}, or fractions that add up to 1"
    if isinstance(sizes, str | dict | set) or not np.iterable(sizes):
        raise TypeError(checks.refusal("sizes", allowed, sizes))
    sizes = list(sizes)
    if all(isinstance(size, Integral) for size in sizes):
        counts = [checks.integer("each of sizes", size, 0) for size in sizes]
        if not counts or sum(counts) != length:
            raise ValueError(checks.refusal("sizes", allowed, sizes))
        return counts
    fractions = np.array([checks.real("each of sizes", size, 0, 1) for size in sizes])
    total = math.fsum(fractions)
    if abs(total - 1) > 1e-6:
        raise ValueError(checks.refusal("sizes", allowed, sizes))
    least = (fractions > 0).astype(np.int64)
    if least.sum() > length:
        raise ValueError(f"sizes must leave each part a row, got {sizes} for {length} rows")
    return _apportion(fractions / total * length, length, least, least * length).tolist()  # type: ignore[no-any-return]


def deal(counts: list[int], shuffled: Indices, stratify: Any) -> list[Indices]:
    """The indices in each part, ascending. `shuffled` is a random order of them all."""
    length = len(shuffled)
    numbers = np.arange(len(counts), dtype=np.min_scalar_type(len(counts)))
    parts = np.empty(length, numbers.dtype)
    if stratify is None:
        parts[shuffled] = numbers.repeat(counts)
    else:
        labels, class_sizes = classes(stratify, "stratify")
        if len(labels) != length:
            raise ValueError(f"stratify must have {length} labels, one a row, got {len(labels)}")
        by_class = (
            labels[shuffled].astype(np.min_scalar_type(len(class_sizes))).argsort(kind="stable")
        )
        # Ties between classes go by their first rows' luck, not by their labels.
        luck = by_class[class_sizes.cumsum() - class_sizes].argsort()
        shares = np.empty((len(class_sizes), len(counts)), np.int64)
        shares[luck] = _stratified_shares(class_sizes[luck], counts)
        parts[shuffled[by_class]] = np.tile(numbers, len(class_sizes)).repeat(shares.ravel())
    return _indices_by_part(parts, counts)


def deal_groups(counts: list[int], groups: Indices, shuffled: Indices) -> list[Indices]:
    """The indices in each part, ascending. `shuffled` is a random order of the groups' numbers."""
    if len(shuffled) < (wanted := int(np.count_nonzero(counts))):
        raise ValueError(f"groups must leave each of {wanted} parts a group, got {len(shuffled)}")
    ends = np.append(0, np.bincount(groups)[shuffled].cumsum())
    cuts, due = [0], 0
    for count in counts:
        due, wanted = due + count, wanted - (count > 0)
        after = int(ends.searchsorted(due))
        nearest = after - (after > 0 and due - ends[after - 1] < ends[after] - due)
        cuts.append(min(max(nearest, cuts[-1] + 1), len(shuffled) - wanted) if count else cuts[-1])
    parts = np.empty(len(shuffled), np.min_scalar_type(len(counts)))
    parts[shuffled] = np.arange(len(counts)).repeat(np.diff(cuts))
    return _indices_by_part(parts[groups], np.diff(ends[cuts]))


def _indices_by_part(parts: Array, counts: Any) -> list[Indices]:
    return np.split(parts.argsort(kind="stable").astype(np.int64), np.cumsum(counts)[:-1])


def _stratified_shares(class_sizes: Indices, counts: list[int]) -> Indices:
    """How many rows each class gives each part: in proportion, and one at least if it can."""
    large = (class_sizes >= np.count_nonzero(counts)).astype(np.int64)
    total, large_classes = max(sum(counts), 1), large.sum()
    has_room = [int(count > 0 and count >= large_classes) for count in counts]
    owed, dealt = sum(has_room), 0
    shares = np.zeros((len(class_sizes), len(counts)), np.int64)
    given = np.zeros(len(class_sizes), np.int64)
    for part in sorted(range(len(counts)), key=counts.__getitem__):
        owed, dealt = owed - has_room[part], dealt + counts[part]
        due = class_sizes * (dealt / total) - given
        most = class_sizes - given - large * owed
        shares[:, part] = _apportion(due, counts[part], large * has_room[part], most)
        given += shares[:, part]
    return shares


def _apportion(due: Any, total: int, least: Indices, most: Indices) -> Indices:
    """Whole numbers within bounds that add up to `total`, by largest remainder."""
    shares: Indices = np.clip(np.floor(due).astype(np.int64), least, most)
    while missing := total - int(shares.sum()):
        sign = 1 if missing > 0 else -1
        room = abs((most if missing > 0 else least) - shares)
        free = np.flatnonzero(room)
        if rounds := min(abs(missing) // len(free), int(room[free].min())):
            shares[free] += sign * rounds  # all that have room get one in each round
        else:
            neediest = (sign * (shares - due)[free]).argsort(kind="stable")
            shares[free[neediest[: abs(missing)]]] += sign
    return shares
