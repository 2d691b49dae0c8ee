"""Rows that are stored as bytes, and decoded only when they are read: text, and pictures."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array, FieldSpec, Indices
from fastsampler._sources.readers import DecodingReader, Reader
from fastsampler._sources.source import Source
from fastsampler._sources.texts import as_texts


class Decoder(ABC):
    """Equal decoders give the same rows for the same bytes."""

    @property
    @abstractmethod
    def spec(self) -> FieldSpec: ...

    @abstractmethod
    def open(self) -> Callable[[Ragged, Callable[[int], str]], Any]:
        """A function of a batch of bytes, and of a function that names any of its rows."""

    def row_bytes(self, stored_bytes: int) -> int:
        return stored_bytes


@dataclass(frozen=True)
class Text(Decoder):
    """Gives `str` from UTF-8, or else `bytes`."""

    is_utf8: bool

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec(np.dtype(object))

    def open(self) -> Callable[[Ragged, Callable[[int], str]], Array]:
        return lambda rows, where: as_texts(rows.values, rows.offsets, self.is_utf8, where)


class DecodedSource(Source):
    """The rows of `inner`, which are ragged, through a decoder."""

    def __init__(self, inner: Source, decoder: Decoder) -> None:
        self.inner, self.decoder, self.spec = inner, decoder, decoder.spec
        self.length, self.thread_safe, self.chunked = inner.length, inner.thread_safe, inner.chunked

    @property
    def row_bytes(self) -> int:
        return self.decoder.row_bytes(self.inner.row_bytes)

    def chunk_bounds(self) -> Indices | None:
        return self.inner.chunk_bounds()

    def with_stores(self, replace: Callable[[Source, int], Source], first_row: int) -> Source:
        inner = self.inner.with_stores(replace, first_row)
        return self if inner is self.inner else DecodedSource(inner, self.decoder)

    def where(self, row: int) -> str:
        return self.inner.where(row)

    def open(self) -> Reader:
        decode = self.decoder.open()

        def decoded(stored: Ragged, rows: Indices) -> Any:
            return decode(stored, lambda at: self.where(int(rows[at])))

        return DecodingReader(self.inner.open(), decoded)
