from typing import Self, final

from fastsampler._sources.readers import Reader

@final
class WindowReader(Reader):
    def __new__(cls, inner: Reader, length: int, step: int) -> Self: ...
