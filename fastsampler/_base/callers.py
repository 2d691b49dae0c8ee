"""Finding out who is calling: which line of the user's, or which framework.

Frameworks take a loader through the same few calls as a plain loop does, but mean other things by
them, and pass on none of what they know. The call stack is the only place that tells.
"""

import sys
from collections.abc import Iterator
from types import FrameType


def frames_in(*packages: str) -> Iterator[tuple[str, FrameType]]:
    """The calls from these packages that led here, nearest first, each with its module's name."""
    if any(map(sys.modules.__contains__, packages)):
        prefixes = tuple(f"{package}." for package in packages)
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            module = frame.f_globals.get("__name__") or ""
            if f"{module}.".startswith(prefixes):
                yield module, frame
            frame = frame.f_back


def caller() -> tuple[str, FrameType]:
    """The nearest call from outside this package, with its module's name."""
    frame = sys._getframe(1)
    while frame.f_back and (frame.f_globals.get("__name__") or "").startswith("fastsampler."):
        frame = frame.f_back
    return frame.f_globals.get("__name__") or "", frame
