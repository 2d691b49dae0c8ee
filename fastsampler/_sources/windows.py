"""Windows of consecutive rows, for a source that has no quicker way to give them."""

from typing import Any

import numpy as np

from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._base.tree_walk import map_leaves
from fastsampler._sources.readers import PythonReader, Reader
from fastsampler._sources.source import Source


def windows_of(source: Source, length: int, step: int) -> Source:
    if source.spec.is_ragged or source.ragged:
        raise TypeError("windows need rows of one shape, got ragged ones. Take them of the values.")
    return source.windows(length, step) or WindowSource(source, length, step)


class WindowSource(Source):
    def __init__(self, inner: Source, window: int, step: int) -> None:
        self.inner, self.window, self.step = inner, window, step
        self.length = inner.length - max(0, (window - 1) * step)
        self.nested, self.thread_safe = inner.nested, inner.thread_safe
        self.batch_type = inner.batch_type
        self.spec = FieldSpec(inner.spec.dtype, (window, *inner.spec.shape))

    def with_example(self, row: int) -> Source:
        return WindowSource(self.inner.with_example(row), self.window, self.step)

    def open(self) -> Reader:
        inner, offsets = self.inner.open(), np.arange(self.window) * self.step

        def read(rows: Indices) -> Any:
            flat = inner.take(rows[:, None] + offsets)
            return map_leaves(lambda f: f.reshape(len(rows), self.window, *f.shape[1:]), flat)

        return PythonReader(read)
