"""One lock for each reader of a user's, which often has one file position for all its callers."""

import contextlib
import os
import threading
import weakref
from typing import Any

_thread = threading.local()
_locks: weakref.WeakValueDictionary[int, ReaderLock] = weakref.WeakValueDictionary()


class ReaderLock:
    """Shared by all datasets and loops over one object."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @staticmethod
    def of(reader: object) -> ReaderLock:
        return _locks.setdefault(id(reader), ReaderLock())

    def held(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if getattr(_thread, "unlocked", False) else self.lock


def skip_locks_on_this_thread() -> None:
    """For a user who asked for several threads, and so vouches for the reader."""
    _thread.unlocked = True


def _renew() -> None:
    for each in _locks.values():
        each.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
