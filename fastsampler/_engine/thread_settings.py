"""The settings that libraries keep for each thread, and that a prefetch thread must borrow.

Without them a `map` would give another result under `prefetch`, or run on another device.
"""

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

type Setting = tuple[Any, ...]  # a context manager's class or function, and its arguments


class ThreadSettings:
    """Those of the thread that makes this."""

    def __init__(self) -> None:
        self.variables = contextvars.copy_context()
        self.settings: list[Setting] = [(_numpy_errors, np.geterr(), np.geterrcall())]
        if torch := sys.modules.get("torch"):
            self.settings += _of_torch(torch)
        if jax := sys.modules.get("jax"):
            self.settings += _of_jax(jax)

    def matches(self, other: ThreadSettings) -> bool:
        """Context variables are left out: loggers and tracers change theirs at every step."""
        return self.settings == other.settings

    def run(self, function: Callable[[], object]) -> None:
        self.variables.copy().run(self._run, function)

    def _run(self, function: Callable[[], object]) -> None:
        with contextlib.ExitStack() as stack:
            for manager, *arguments in self.settings:
                stack.enter_context(manager(*arguments))
            function()


def _numpy_errors(actions: Any, call: Any) -> Any:
    return np.errstate(**actions, call=call)


def _of_torch(torch: Any) -> Iterator[Setting]:
    if torch.is_inference_mode_enabled():
        yield torch.inference_mode, True
    if torch.is_inference_mode_enabled() or not torch.is_grad_enabled():
        yield torch.set_grad_enabled, torch.is_grad_enabled()
    if torch.cuda.is_initialized():
        yield torch.cuda.device, torch.cuda.current_device()
        yield torch.cuda.stream, torch.cuda.current_stream()
    for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu")):
        yield torch.autocast, kind, torch.get_autocast_dtype(kind)
    if (device := torch.get_default_device()).type != "cpu":
        yield torch.device, device


def _of_jax(jax: Any) -> Iterator[Setting]:
    for name in ("default_device", "default_matmul_precision", "enable_x64"):
        if hasattr(jax, name):
            yield getattr(jax, name), getattr(jax.config, f"jax_{name}")
