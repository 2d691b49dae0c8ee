from typing import Self, final

from fastsampler._base.specs import Array, FieldSpec

@final
class Pool:
    def __new__(cls, spec: FieldSpec) -> Self: ...
    def empty(self, count: int) -> Array: ...
