from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from fastsampler._base.specs import Array, Indices
from fastsampler._sources.readers import Reader
from fastsampler._sources.sequence_array import Padding, SequenceArray

class SequenceReader(Reader):
    def __init__(
        self, arrays: Sequence[SequenceArray], dtype: np.dtype[Any], fill: Array | None = None
    ) -> None: ...
    def lengths(self, rows: ArrayLike) -> Indices: ...

@final
class RaggedReader(SequenceReader):
    def __init__(
        self,
        arrays: Sequence[SequenceArray],
        dtype: np.dtype[Any],
        finish: Callable[[Array, Indices], object],
    ) -> None: ...

@final
class PadReader(SequenceReader):
    def __init__(
        self,
        arrays: Sequence[SequenceArray],
        dtype: np.dtype[Any],
        fill: Array | None,
        padding: Padding,
        name: str,
    ) -> None: ...
