from collections.abc import Callable
from typing import Any, Self, final

from fastsampler._base.trees import Tree
from fastsampler._sources.plans import Plan
from fastsampler._transforms.pad import PadLayout

@final
class BatchPadder:
    def __new__(cls, layout_for: Callable[[Tree[Any]], PadLayout]) -> Self: ...
    def __call__(self, batch: object, plan: Plan) -> Any: ...
