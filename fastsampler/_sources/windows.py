"""Windows of consecutive rows, for a source that has no quicker way to give them."""

from collections.abc import Callable

import numpy as np

from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._sources.readers import Reader
from fastsampler._sources.selection import Selection
from fastsampler._sources.source import Source
from fastsampler._sources.window_reader import WindowReader


def windows_of(source: Source, length: int, step: int) -> Source:
    if source.spec.is_ragged or source.ragged:
        raise TypeError("windows need rows of one shape, got ragged ones. Take them of the values.")
    windowed = source.windows(length, step) or WindowSource(source, length, step)
    windowed.categories = source.categories
    return windowed


def starts_in_runs(selection: Selection, groups: Indices, length: int, stride: int) -> Selection:
    """The first rows of the windows that lie within one run: neighbours, all of one group."""
    breaks = groups[1:] != groups[:-1]
    if selection.as_range is None:
        breaks |= np.diff(selection.to_array()) != 1
    firsts = np.append(0, np.flatnonzero(breaks) + 1)
    counts = ((np.diff(firsts, append=len(groups)) - length) // stride + 1).clip(0)
    before = counts.cumsum() - counts
    starts = np.arange(counts.sum()) * stride + (firsts - before * stride).repeat(counts)
    return selection.subset(starts)


class WindowSource(Source):
    def __init__(self, inner: Source, window: int, step: int) -> None:
        self.inner, self.window, self.step = inner, window, step
        self.length = inner.length - max(0, (window - 1) * step)
        self.nested, self.thread_safe = inner.nested, inner.thread_safe
        self.batch_type, self.chunked = inner.batch_type, inner.chunked
        self.spec = FieldSpec(inner.spec.dtype, (window, *inner.spec.shape))

    def with_example(self, row: int) -> Source:
        return WindowSource(self.inner.with_example(row), self.window, self.step)

    def chunk_bounds(self) -> Indices | None:
        bounds = self.inner.chunk_bounds()
        return None if bounds is None else np.unique(bounds.clip(0, self.length))

    def with_stores(self, replace: Callable[[Source, int], Source], first_row: int) -> Source:
        return WindowSource(self.inner.with_stores(replace, first_row), self.window, self.step)

    def open(self) -> Reader:
        return WindowReader(self.inner.open(), self.window, self.step)
