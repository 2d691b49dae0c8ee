from collections.abc import Sequence
from typing import Any, Self, final

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array, Indices
from fastsampler._sources.plans import Plan
from fastsampler._sources.ragged_readers import SequenceReader
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import SequenceArray
from fastsampler.image._compiler import Program

@final
class RaggedImages(SequenceReader):
    def __init__(
        self,
        arrays: Sequence[SequenceArray],
        shapes: Indices,
        axes: tuple[int, int, int],
        dtype: np.dtype[Any] | None,
    ) -> None: ...

@final
class ImageReader(Reader):
    def __new__(cls, program: Program, inner: Reader | None, in_place: bool) -> Self: ...
    def apply(self, images: Array | Ragged, plan: Plan) -> Array: ...
