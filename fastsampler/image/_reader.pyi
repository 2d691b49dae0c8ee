from typing import Self, final

from fastsampler._base.specs import Array
from fastsampler._sources.plans import Plan
from fastsampler._sources.readers import Reader
from fastsampler.image._compiler import Program

@final
class ImageReader(Reader):
    def __new__(cls, program: Program, inner: Reader | None, in_place: bool) -> Self: ...
    def apply(self, images: Array, plan: Plan) -> Array: ...
