from typing import Self, final

from fastsampler._base.specs import Array, FieldSpec
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler._transforms.mixup import Mixing

@final
class MixupReader(Reader):
    def __new__(
        cls, mixing: Mixing, inner: Reader | None, target_spec: FieldSpec | None
    ) -> Self: ...
    def apply(self, field: Array, plan: Plan) -> Array: ...
