from collections.abc import Sequence
from typing import final

from fastsampler._sources.packed import PackedSource
from fastsampler._sources.readers import Reader

@final
class PackReader(Reader):
    def __init__(self, sources: Sequence[PackedSource]) -> None: ...
