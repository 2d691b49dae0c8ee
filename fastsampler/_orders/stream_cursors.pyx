"""Cursors over rows that Python code yields, singly or in chunks."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from fastsampler._base.backend cimport kernels
from fastsampler._base.memory cimport int64_data
from fastsampler._core cimport UNKNOWN, Cursor, rows_in
from fastsampler._sources.blocks cimport Block, Schema, checked_chunk

import numpy as np

from fastsampler._sources.yielded import as_chunk

cnp.import_array()

cdef enum:
    CHUNK_BYTES = 1 << 18

cdef object END = object()


cdef class StreamCursor(Cursor):
    """`open(epoch)` gives an iterable; `on_end(rows)` hears how many rows were in it.

    `inner` is the cursor that the iterable reads, if it reads one.

    The first row must have exactly the schema's types. Otherwise they would depend on which source
    of a mix is drawn first, or on the epoch at which a run resumes.
    """

    cdef object open, on_end, inner, iterator

    def __cinit__(self, Schema schema not None, open, on_end=None, inner=None):
        self.schema, self.length, self.open, self.on_end = schema, UNKNOWN, open, on_end
        self.inner = inner

    def passes_done(self):
        return [0] if self.inner is None else self.inner.passes_done()

    cdef int begin(self, uint64_t epoch) except -1:
        self.iterator = None
        return Cursor.begin(self, epoch)

    @cython.final
    cdef object next_item(self, int64_t rows_so_far):
        if self.iterator is None:
            self.iterator = iter(self.open(self.epoch))
        elif self.iterator is END:
            return END
        item = next(self.iterator, END)
        if item is END:
            self.iterator = END
            if self.on_end is not None:
                self.on_end(rows_so_far)
        return item


@cython.final
cdef class RowCursor(StreamCursor):
    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t done
        for done in range(count):
            row = self.next_item(self.place + done)
            if row is END:
                return done
            out.write_row(at + done, row, self.place + done == 0)
            out.indices[at + done] = self.place + done
        return count


@cython.final
cdef class IndexedChunk:
    """A chunk whose rows already have their indices."""

    cdef readonly cnp.ndarray indices
    cdef readonly object chunk

    def __cinit__(self, indices, chunk):
        self.indices, self.chunk = np.array(indices, np.int64), chunk


@cython.final
cdef class ChunkCursor(StreamCursor):
    cdef list fields, pins
    cdef cnp.ndarray indices
    cdef Py_ssize_t head, tail

    cdef int begin(self, uint64_t epoch) except -1:
        self.fields, self.pins, self.head, self.tail = None, None, 0, 0
        return StreamCursor.begin(self, epoch)

    cdef bint next_chunk(self, int64_t rows_so_far) except -1:
        self.fields = self.pins = self.indices = None  # so that two chunks are never held at once
        chunk = self.next_item(rows_so_far)
        if chunk is END:
            return False
        if type(chunk) is IndexedChunk:
            self.indices, chunk = (<IndexedChunk>chunk).indices, (<IndexedChunk>chunk).chunk
        chunk, self.tail, self.pins = as_chunk(chunk, self.schema)
        self.head = 0
        if self.tail:  # an empty chunk may be of any type
            self.fields = checked_chunk(self.schema, chunk, rows_so_far == 0)
        return True

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef Py_ssize_t part, done = 0
        while done < count:
            if self.head == self.tail:
                PyErr_CheckSignals()
                if not self.next_chunk(self.place + done):
                    break
                continue
            part = min(count - done, self.tail - self.head)
            out.write_rows(at + done, self.fields, self.head, part)
            if self.indices is None:
                kernels.count_up(out.indices + at + done, part, self.place + done)
            else:
                memcpy(out.indices + at + done, int64_data(self.indices) + self.head, part * 8)
            self.head += part
            done += part
        return done


def read_chunks(Cursor cursor not None, uint64_t epoch, Py_ssize_t max_rows):
    """Yield an epoch in chunks, which start small so that the first row comes at once."""
    cdef Block block
    cdef Py_ssize_t count = 1
    cursor.begin(epoch)
    while True:
        block = Block(cursor.schema)
        block.reserve(count, 0)
        count = cursor.read(block, 0, count)
        if not count:
            return
        chunk = None if block.fields is None else block.arrays(count)
        yield IndexedChunk(block.index_array[:count], chunk)
        count = min(2 * count, rows_in(cursor.schema, CHUNK_BYTES), max_rows)
