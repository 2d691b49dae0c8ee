"""Stages: pure functions of a batch and its plan, which may run on any thread."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsampler import _core, _structure
from fastsampler._structure import Tree


class Stage:
    on_consumer = False  # whether it belongs on the loop's own thread when it comes last

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        raise NotImplementedError


class Map(Stage):
    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        return self.fn(*batch) if isinstance(batch, tuple) else self.fn(batch)


class RandomMap(Stage):
    def __init__(self, fn: Callable[..., Any], key: int) -> None:
        self.fn, self.key = fn, key

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        # Words of a fixed width, so that no two (epoch, step, rank) read alike.
        entropy = np.array([self.key, plan.epoch, plan.step, plan.rank], "<u8").view("<u4")
        return _structure.spread(self.fn, batch, rng=np.random.default_rng(entropy))
