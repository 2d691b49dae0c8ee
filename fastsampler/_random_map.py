"""The stage of `random_map`. It is apart because `numpy.random` is slow to import."""

import struct
from collections.abc import Callable
from hashlib import shake_128
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence

from fastsampler import _core, _structure
from fastsampler._stages import Stage
from fastsampler._structure import Tree


class RandomMap(Stage):
    def __init__(self, fn: Callable[..., Any], key: int) -> None:
        self.fn, self.key = fn, key

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        seed: Any = _HashedSeed(struct.pack("<4Q", self.key, plan.epoch, plan.step, plan.rank))
        return _structure.spread(self.fn, batch, rng=Generator(PCG64(seed)))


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
