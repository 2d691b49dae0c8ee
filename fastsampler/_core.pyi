from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

def backend() -> str:
    """The name of the instruction set in use. FASTSAMPLER_BACKEND forces one at import."""

def backends() -> list[str]: ...
def use_backend(name: str) -> None: ...

@final
class Pool: ...

@final
class Schema:
    def __new__(cls, pool: Pool | None = None) -> Self: ...

class Cursor:
    def rows(self, epoch: int) -> NDArray[np.int64]: ...

@final
class InOrderCursor(Cursor):
    def __new__(cls, schema: Schema, marked: bool, length: int) -> Self: ...

@final
class RepeatCursor(Cursor):
    def __new__(cls, inner: Cursor, count: int | None) -> Self: ...

@final
class PermutationCursor(Cursor):
    def __new__(
        cls, inner: Cursor, marked: bool, key: int, reshuffle: bool, passes: int, rounds: int = ...
    ) -> Self: ...

@final
class BufferCursor(Cursor):
    def __new__(
        cls, inner: Cursor, key: int, reshuffle: bool, size: int, endless: bool, streamed: bool
    ) -> Self: ...

@final
class AliasTable:
    def __new__(cls, weights: NDArray[np.float64]) -> Self: ...

@final
class DrawCursor(Cursor):
    def __new__(
        cls, schema: Schema, marked: bool, key: int, table: AliasTable, length: int
    ) -> Self: ...

@final
class RaceCursor(Cursor):
    def __new__(
        cls, schema: Schema, marked: bool, key: int, weights: NDArray[np.float64], length: int
    ) -> Self: ...

@final
class MixCursor(Cursor):
    def __new__(
        cls,
        cursors: list[Cursor],
        offsets: Sequence[int],
        weights: NDArray[np.float64],
        key: int,
        stop_at_first: bool,
        length: int | None,
    ) -> Self: ...

class StreamCursor(Cursor):
    def __new__(
        cls,
        schema: Schema,
        open: Callable[[int], Iterable[Any]],
        on_end: Callable[[int], None] | None,
    ) -> Self: ...

@final
class RowCursor(StreamCursor): ...

@final
class ChunkCursor(StreamCursor): ...

@final
class Ticketed:
    tickets: NDArray[np.int64]
    chunk: Any
    def __new__(cls, tickets: ArrayLike, chunk: Any) -> Self: ...

def read_chunks(cursor: Cursor, epoch: int, most: int) -> Iterator[Ticketed]: ...
def stack_rows(rows: Iterable[Any], count: int, pool: Pool) -> Any: ...

@final
class Plan:
    step: int
    rank: int
    last: bool
    batch: Any
    @property
    def epoch(self) -> int: ...

class Source:
    def arguments(self) -> tuple[Any, ...]: ...

class TypedSource(Source):
    length: int
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def row_shape(self) -> tuple[int, ...]: ...

@final
class RangeSource(TypedSource):
    ranges: tuple[range, ...]
    def __new__(cls, *ranges: range) -> Self: ...

@final
class ArraySource(TypedSource):
    arrays: tuple[NDArray[Any], ...]
    def __new__(cls, *arrays: NDArray[Any]) -> Self: ...

@final
class SpanningSource(TypedSource):
    def __new__(cls, inner: ArraySource, window: int) -> Self: ...

@final
class ImageSource(TypedSource):
    def __new__(cls, images: ArraySource, program: Any, pool: Pool | None = None) -> Self: ...
    def take_all(self, plan: Plan) -> NDArray[Any]: ...

@final
class ValidSource(TypedSource): ...

@final
class RowListSource(Source): ...

@final
class StreamedSource(Source): ...

@final
class AppendedSource(Source):
    inner: Any
    name: str
    extra: Source
    def __new__(cls, inner: Any, name: str, extra: Source) -> Self: ...

def take_rows(tree: Any, rows: ArrayLike) -> Any: ...
def map_plain_arrays(fn: Callable[[Any], Any], batch: Any) -> Any: ...

class Planner:
    def plan(self, epoch: int, step: int) -> Plan | None: ...

class BatchPlanner(Planner):
    def __new__(
        cls,
        cursor: Cursor,
        selection: Source | None,
        marked: bool,
        size: int,
        remainder: str,
        steps: int | None,
        endless: bool,
        rank: int,
        world_size: int,
    ) -> Self: ...

@final
class IndexedPlanner(BatchPlanner): ...

@final
class SequentialPlanner(BatchPlanner): ...

@final
class RecutPlanner(Planner):
    def __new__(
        cls,
        inner: Planner,
        inner_steps: int | None,
        inner_endless: bool,
        steps: int | None,
        epochs: int | None,
    ) -> Self: ...

def no_batch_left(rows: int, size: int) -> ValueError: ...

@final
class Pace:
    worthwhile: bool
    def __new__(cls, least_nanoseconds: int, worthwhile: bool) -> Self: ...
    def note(self, nanoseconds: int) -> None: ...

class Reader:
    planner: Planner
    def __init__(self, planner: Planner, source: Any, stages: tuple[Any, ...]) -> None: ...
    def make(self, plan: Plan) -> Plan: ...
    def fetch(self, epoch: int, step: int) -> Plan | None: ...
    def pause(self) -> None: ...

@final
class CrewPrefetcher(Reader):
    def __init__(
        self, planner: Planner, source: Any, stages: tuple[Any, ...], crew: Any
    ) -> None: ...

@final
class NativePrefetcher(Reader):
    def __init__(self, planner: Planner, source: Any, depth: int, threads: int) -> None: ...

@final
class Tracker:
    placed: bool
    def snapshot(self) -> tuple[int, int, bool]: ...
    def load(self, epoch: int, step: int, ended: bool) -> None: ...
    def set(self, epoch: int, step: int | None, steps: int | None) -> None: ...

@final
class Loop:
    started: bool
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...
    def stay_in_epoch(self) -> None: ...

@final
class Feed:
    def __new__(cls, pipeline: Any, tracker: Tracker) -> Self: ...
    def next_batch(self) -> Any: ...
    def batch_at(self, epoch: int, step: int) -> Any: ...
    def loop(self) -> Loop: ...
