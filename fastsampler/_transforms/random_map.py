"""`random_map` and `map_rows`. They are apart because `numpy.random` is slow to import."""

import functools
import struct
from collections.abc import Callable
from hashlib import shake_128
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

from fastsampler._base import checks, seeds, trees
from fastsampler._sources.blocks import Schema, stack_rows
from fastsampler._sources.plans import Plan
from fastsampler._transforms.transform import Apply, Transform


class RandomMap(Transform):
    kind, random, reshapes, sees_a_share = "random_map", True, True, True

    def __init__(self, fn: Callable[..., Any], seed: int, ordinal: int) -> None:
        self.key = seeds.stage_key(checks.seed(seed), self.kind, ordinal)
        self.fn = checks.function("fn", fn)

    def open(self) -> Apply:
        return self._apply

    def _apply(self, batch: object, plan: Plan) -> Any:
        rng = _generator(struct.pack("<4Q", self.key, plan.epoch, plan.step, plan.rank))
        return trees.spread(self.fn, batch, rng=rng)


class MapRows(Transform):
    kind, reshapes = "map_rows", True

    def __init__(self, fn: Callable[..., Any], seed: int | None, ordinal: int, ragged: Any) -> None:
        self.ragged = checks.fields("ragged", ragged)
        self.fn, self.random = checks.function("fn", fn), seed is not None
        self.key = 0 if seed is None else seeds.stage_key(checks.seed(seed), self.kind, ordinal)

    def open(self) -> Apply:
        return functools.partial(self._apply, Schema(ragged=self.ragged))

    def _apply(self, schema: Schema, batch: object, plan: Plan) -> Any:
        rows, count, fn = list(trees.each_row(batch)), plan.row_count, self.fn
        if len(rows) != count:
            raise ValueError(
                f"map_rows needs one row for each of the batch's {count}, got {len(rows)}. "
                "Call it before a map that changes their number."
            )
        calls = rows if isinstance(batch, tuple) else zip(rows)
        if self.random:
            start = struct.pack("<2Q", self.key, plan.epoch)
            keys = [start + place.to_bytes(8, "little") for place in plan.places()]
            results = (fn(*row, rng=_generator(key)) for row, key in zip(calls, keys, strict=True))
        else:
            results = (fn(*row) for row in calls)
        # Nothing is cast, or the types would depend on which row a rank happens to see first.
        return stack_rows(results, len(rows), schema, exact=True)


def _generator(entropy: bytes) -> Generator:
    seed: Any = _HashedSeed(entropy)
    return Generator(PCG64(seed))


class _HashedSeed(ISpawnableSeedSequence):
    """A SeedSequence would take longer to make than a small batch does."""

    parent: SeedSequence | None = None

    def __init__(self, entropy: bytes) -> None:
        self.entropy = entropy

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        size = np.dtype(dtype).itemsize
        return np.frombuffer(shake_128(self.entropy).digest(n_words * size), dtype)

    def spawn(self, n_children: int) -> Any:
        self.parent = self.parent or SeedSequence(list(self.entropy))
        return self.parent.spawn(n_children)
