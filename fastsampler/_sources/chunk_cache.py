"""Which chunks of a store are held in memory: loading them, reading ahead, and letting them go."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fastsampler._base.memory import Pool
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import FieldSpec, Indices
from fastsampler._sources import pieces, records
from fastsampler._sources.chunk_readers import CachedReader, Chunk, HeldChunks
from fastsampler._sources.part_places import by_part
from fastsampler._sources.ragged import with_shapes
from fastsampler._sources.readers import Reader, TreeReader
from fastsampler._sources.source import Source

Submit = Callable[[Callable[[], object]], None]

PATIENCE_SECONDS = 0.1  # for a thread to take up a chunk that is due
_BYTES = FieldSpec(np.dtype(np.uint8))


class ChunkCache(HeldChunks):
    """The chunks of some fields, which are read together. Several threads may use it at once.

    Beyond `capacity` it drops the chunks that were used longest ago, but none that was used within
    the last `patience` rows: an order that goes round its chunks is about to need that one.
    `scattered` says that rows will be picked from all over their chunks.
    """

    def __init__(
        self,
        fields: Sequence[Source],
        bounds: Indices,
        capacity: int,
        patience: int,
        scattered: bool,
    ) -> None:
        # A Ragged whose values are flat is two columns: those values, and the shapes of its rows.
        widths = [1 + _is_flat(field.spec) for field in fields]
        super().__init__(bounds, capacity, sum(widths))
        self.fields, self.patience, self.first_columns = fields, patience, np.cumsum([0, *widths])
        self.scattered, self._bytes = scattered, Pool(_BYTES)
        self.thread_safe = all(field.thread_safe for field in fields)
        self.chunk_rows = int(bounds[-1]) // (len(bounds) - 1)
        self._slices = [field.open_slices() for field in fields]
        self._types: list[object] | None = None
        self.after_fork()

    def after_fork(self) -> None:
        """The threads that were loading, and any lock that they held, are gone."""
        self._lock, self._loads = threading.Lock(), dict[int, _Load]()
        self._wanted: dict[int, None] = {}  # in the order in which they will be needed
        self._submit: Submit | None = None
        self._ahead = 0

    def reader(self, field: int) -> Reader:
        column = int(self.first_columns[field])
        if _is_flat(self.fields[field].spec):
            pair = CachedReader(self, column), CachedReader(self, column + 1)
            return TreeReader(pair, with_shapes)
        return CachedReader(self, column)

    def fetch(self, numbers: list[int]) -> list[Chunk]:
        """These chunks, of which some are not held yet."""
        self.evict(room_for=sum(number not in self.held for number in numbers))
        return [self.held.get(number) or self._loaded(number) for number in numbers]

    def evict(self, room_for: int = 0) -> None:
        with self._lock:
            if (excess := len(self.held) + room_for - self.capacity) > 0:
                latest = self.clock - self.patience
                idle = [(c.last_used, n) for n, c in self.held.items() if c.last_used <= latest]
                for _, number in sorted(idle)[:excess]:
                    del self.held[number]
        self._start_loads()

    def gather_in_turns(self, rows: Indices) -> list[Any]:
        """Every column of rows that lie in more chunks than may be held at once."""
        groups = sorted(by_part(self.bounds, rows), key=lambda g: g[0] not in self.held)
        places = [
            np.concatenate([at for _, at, _ in groups[start : start + self.capacity]])
            for start in range(0, len(groups), self.capacity)
        ]
        columns = zip(*[self.gather(rows[at]) for at in places], strict=True)
        return [pieces.interleaved(column, places) for column in columns]

    def expect(self, numbers: Iterable[int], submit: Submit, ahead: int) -> None:
        """Have threads load these chunks in turn, at most `ahead` beyond the capacity."""
        if new := [n for n in numbers if n not in self.held and n not in self._loads]:
            with self._lock:
                self._submit, self._ahead = submit, ahead
                self._wanted.update(dict.fromkeys(new))
            self._start_loads()

    def has_work_waiting(self) -> bool:
        return bool(self._wanted)

    def forget_expected(self) -> None:
        self.check_process()
        with self._lock:
            for load in self._loads.values():
                load.cancelled = True
            self._loads, self._wanted, self._submit = {}, {}, None

    def clear(self) -> None:
        self.forget_expected()
        with self._lock:
            self.held.clear()
            self._bytes = Pool(_BYTES)

    def _start_loads(self) -> None:
        # A reader that opens its handle at first use must open it where it is sure to work.
        while self._wanted and (self.thread_safe or self._types is not None):
            with self._lock:
                taken = len(self._loads) + max(len(self.held) - self.capacity, 0)
                if not self._wanted or self._submit is None or taken >= self._ahead:
                    return
                submit, load = self._submit, self._load_of(next(iter(self._wanted)))
                load.begun = threading.Event()
            submit(load.run_ahead)

    def _load_of(self, number: int) -> _Load:
        self._wanted.pop(number, None)
        if number not in self._loads:
            self._loads[number] = _Load(functools.partial(self._read, number))
        return self._loads[number]

    def _loaded(self, number: int) -> Chunk:
        with self._lock:
            if number in self.held:
                return self.held[number]
            load = self._load_of(number)
        # Each thread allocates from a heap of its own, so sharing the work would add to the peak.
        if load.begun is not None:
            load.begun.wait(PATIENCE_SECONDS)
        chunk = load.result()
        with self._lock:
            self.held[number] = chunk
            self._loads.pop(number, None)
        self._start_loads()
        return chunk

    def _read(self, number: int) -> Chunk:
        start, stop = self.bounds[number : number + 2].tolist()
        shared: dict[Any, Any] | None = {} if len(self.fields) > 1 else None
        columns = []
        for field, read in zip(self.fields, self._slices, strict=True):
            columns += _as_columns(read(start, stop, shared), field.spec)
        # The kernels trust every chunk to be of its stated length, and of the first one's types.
        types = list(map(_type_of, columns))
        self._types = self._types or types
        if types != self._types or any(len(column) != stop - start for column in columns):
            raise ValueError(
                f"{self.fields[0].where(start)} must start {stop - start} rows of {self._types}, "
                f"got {len(columns[0])} of {types}"
            )
        plain = {at: x for at, x in enumerate(columns) if not isinstance(x, Ragged) and x.ndim == 1}
        dtypes = {at: x.dtype for at, x in plain.items()} if self.scattered else {}
        if joined := records.worth_joining(dtypes):
            width = sum(dtypes[at].itemsize for at in joined)
            room = self._bytes.empty((stop - start) * width).reshape(-1, width)
            columns.append(records.joined([columns[at] for at in joined], room))
            for at in joined:
                columns[at] = np.empty(0, dtypes[at])
        return Chunk(start, columns, joined)


class _Load:
    """One chunk, read by the first thread that comes for it."""

    chunk: Chunk | None = None
    begun: threading.Event | None = None  # once it has been given to the threads
    cancelled = False

    def __init__(self, read: Callable[[], Chunk]) -> None:
        self.read, self.lock = read, threading.Lock()

    def result(self) -> Chunk:
        with self.lock:
            self.chunk = self.chunk or self.read()
            return self.chunk

    def run_ahead(self) -> None:
        assert self.begun is not None
        with self.lock, contextlib.suppress(Exception):  # it is met again, and raised, when due
            self.begun.set()
            if not (self.cancelled or self.chunk):
                self.chunk = self.read()


def _is_flat(spec: FieldSpec) -> bool:
    return spec.is_ragged and not spec.is_sequence


def _as_columns(rows: Any, spec: FieldSpec) -> list[Any]:
    if not isinstance(rows, Ragged):
        return [np.ascontiguousarray(rows)]
    offsets = np.require(rows.offsets, np.int64, ["C", "A"])
    sequences = Ragged._of(np.ascontiguousarray(rows.values), offsets)
    return [sequences, np.ascontiguousarray(rows.shapes)] if _is_flat(spec) else [sequences]


def _type_of(column: Any) -> object:
    if isinstance(column, Ragged):
        return column.dtype, (None, *column.values.shape[1:])
    return column.dtype, column.shape[1:]
