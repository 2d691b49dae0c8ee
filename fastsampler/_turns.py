"""Taking turns at a user's own reader, which often has one file position for all its callers."""

import contextlib
import os
import threading
import weakref
from typing import Any

_thread = threading.local()
_turns: "weakref.WeakValueDictionary[int, Turn]" = weakref.WeakValueDictionary()


class Turn:
    """One for each reader, however many datasets and loops share it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @staticmethod
    def at(reader: object) -> "Turn":
        return _turns.setdefault(id(reader), Turn())

    def taken(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if getattr(_thread, "excused", False) else self.lock


def excuse_this_thread() -> None:
    """For a user who asked for several threads, and so vouches for the reader."""
    _thread.excused = True


def _renew() -> None:
    for turn in _turns.values():
        turn.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
