from typing import Self, final

@final
class RaggedField:
    def __new__(cls, name: str) -> Self: ...
