"""Sequences that are joined many times and read once."""

from collections.abc import Iterable
from typing import Any


class Rope[T]:
    """Tuples and other ropes, end to end. Joining copies nothing, so a fold takes linear time.

    >>> Rope([Rope([(1, 2), (3,)]), (4,)]).items()
    (1, 2, 3, 4)
    """

    def __init__(self, parts: Iterable[Rope[T] | tuple[T, ...]]) -> None:
        self._parts = tuple(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rope, ([self.items()],)  # a deep one would overflow the stack

    def items(self) -> tuple[T, ...]:
        if len(parts := self._parts) == 1 and isinstance(parts[0], tuple):
            return parts[0]
        found: list[T] = []
        waiting = list(reversed(parts))
        while waiting:
            part = waiting.pop()
            if isinstance(part, tuple):
                found += part
            else:
                waiting += reversed(part._parts)
        self._parts = (items := tuple(found),)
        return items
