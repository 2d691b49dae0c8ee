"""The transform of `random_map`. It is apart because `numpy.random` is slow to import."""

import struct
from collections.abc import Callable
from hashlib import shake_128
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

from fastsampler._base import checks, seeds, trees
from fastsampler._sources.plans import Plan
from fastsampler._transforms.transform import Apply, Transform


class RandomMap(Transform):
    kind, random = "random_map", True

    def __init__(self, fn: Callable[..., Any], seed: int, ordinal: int) -> None:
        self.key = seeds.stage_key(checks.seed(seed), self.kind, ordinal)
        self.fn = checks.function("fn", fn)

    def open(self) -> Apply:
        return self._apply

    def _apply(self, batch: object, plan: Plan) -> Any:
        seed: Any = _HashedSeed(struct.pack("<4Q", self.key, plan.epoch, plan.step, plan.rank))
        return trees.spread(self.fn, batch, rng=Generator(PCG64(seed)))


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
