"""Stages: pure functions of a batch and its plan, which may run on any thread."""

from collections.abc import Callable
from typing import Any

from fastsampler import _core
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
