"""Gathering a batch from the chunks of a store that are held in memory.

This is the part that runs for every batch. `chunk_cache.py` decides which chunks are held.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastsampler._base.backend cimport forks, kernels
from fastsampler._base.kernels cimport fs_array, fs_batch, fs_part, fs_ragged
from fastsampler._base.memory cimport Pool, Scratch, int64_data, last_not_above
from fastsampler._sources.plans cimport Plan, Task, new_plan, plan_for, planned_rows
from fastsampler._sources.ragged_readers cimport RaggedReader, describe
from fastsampler._sources.readers cimport Reader
from fastsampler._sources.records cimport regroup

import operator

import numpy as np

from fastsampler._base import casting
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import FieldSpec
from fastsampler._sources.ownership import HeldArray
from fastsampler._sources.part_places import by_part
from fastsampler._sources.pieces import interleaved
from fastsampler._sources.sequence_array import SequenceArray

cnp.import_array()

cdef object FIRST_ROW = operator.attrgetter("first")


@cython.final
cdef class Chunk:
    """The rows from `first` on, as a contiguous array or a Ragged of sequences for each column.

    The columns whose numbers are `joined` are empty. One more column then has them as records.
    """

    cdef readonly list columns, joined
    cdef readonly int64_t first, last_used
    cdef Scratch memory
    cdef int64_t* origins  # for each array, where it would start if it held the store's row 0
    cdef fs_ragged* raggeds

    def __cinit__(self, int64_t first, list columns not None, list joined not None):
        self.first, self.columns, self.joined, self.memory = first, columns, joined, Scratch()
        self.origins = self.memory.room(len(columns) * (1 + sizeof(fs_ragged) // 8))
        self.raggeds = <fs_ragged*>(self.origins + len(columns))
        cdef cnp.ndarray array
        cdef Py_ssize_t at
        for at, column in enumerate(columns):
            if isinstance(column, Ragged):
                describe(self.raggeds + at, column.values, column.offsets)
            else:
                array = column
                row_bytes = cnp.PyArray_NBYTES(array) // max(array.shape[0], 1)
                self.origins[at] = <int64_t>array.data - first * row_bytes


@cython.final
cdef class Located:
    """The chunks that a batch's rows lie in, found once for all of its columns."""

    cdef list chunks
    cdef dict gathered  # by number, the columns that had to be made together with others
    cdef Scratch memory
    cdef int64_t* owners  # for each row, which of `chunks` has it
    cdef int64_t* addresses  # room for one for each row
    cdef int64_t* parts  # room for one fs_part for each row
    cdef Py_ssize_t columns_left


cdef class HeldChunks:
    """`bounds` has the first row of each chunk, and then the number of rows."""

    cdef readonly cnp.ndarray bounds
    cdef readonly dict held  # by number
    cdef readonly int64_t clock  # how many rows have been read
    cdef readonly Py_ssize_t capacity, column_count
    cdef cnp.ndarray marks  # for each chunk, 0 but during `find`
    cdef list gatherers
    cdef int born

    def __init__(self, bounds, Py_ssize_t capacity, Py_ssize_t column_count):
        self.bounds, self.held = np.ascontiguousarray(bounds, np.int64), {}
        self.capacity, self.column_count, self.born = capacity, column_count, forks
        self.marks, self.gatherers = np.zeros(len(bounds), np.int32), [None] * column_count

    cpdef check_process(self):
        if self.born != forks:
            self.born = forks
            self.after_fork()

    def missing_for(self, Plan plan not None, int64_t first_row):
        """The chunks that a plan reads and are not held. The store starts at its `first_row`."""
        return [n for n in self.find(&plan.share, first_row, Located()) if n not in self.held]

    def gather(self, rows):
        """Every column of some rows, which lie in no more chunks than may be held."""
        own = np.array(rows, np.int64)
        cdef Plan plan = plan_for(planned_rows(own, own, len(own)))
        return [self.read(plan, column) for column in range(self.column_count)]

    cdef list find(self, const fs_batch* batch, int64_t first_row, Located found):
        found.memory = Scratch()
        found.owners = found.memory.room(5 * batch.count + 3)
        found.addresses, found.parts = found.owners + batch.count, found.owners + 2 * batch.count
        cdef int64_t* bounds = int64_data(self.bounds)
        cdef int64_t* numbers = found.addresses
        cdef int32_t* marks = <int32_t*>self.marks.data
        cdef Py_ssize_t i, count = 0, total = self.bounds.shape[0] - 1
        cdef uint64_t row, start = 0, size = 0
        cdef int64_t number, owner = 0
        with cython.critical_section(self):
            for i in range(batch.count):
                row = batch.rows[i] - first_row
                if row - start >= size and row < <uint64_t>bounds[total]:
                    number = last_not_above(bounds, total, row)
                    start, size = bounds[number], bounds[number + 1] - bounds[number]
                    if not marks[number]:
                        numbers[count] = number
                        marks[number] = count = count + 1
                    owner = marks[number] - 1
                found.owners[i] = owner
            for i in range(count):
                marks[numbers[i]] = 0
        return [numbers[i] for i in range(count)]

    cdef Located locate(self, Plan plan, bint counts):
        cdef int64_t length = int64_data(self.bounds)[self.bounds.shape[0] - 1]
        for i in range(plan.share.count if plan.planned.largest >= <uint64_t>length else 0):
            if not 0 <= plan.share.rows[i] < length:
                raise IndexError(f"rows must be in 0..{length - 1}, got {plan.share.rows[i]}")
        self.check_process()
        cdef Located found = Located()
        cdef list numbers = self.find(&plan.share, 0, found) or [0]  # even no rows have a type
        found.columns_left = self.column_count
        if len(numbers) > 2 * self.capacity:
            found.gathered = dict(enumerate(self.gather_in_turns(plan.rows())))
            return found
        found.chunks = [self.held.get(number) for number in numbers]
        if None in found.chunks:
            self.stamp(found.chunks, self.clock + plan.share.count + 1)
            found.chunks = self.fetch(numbers)
        self.stamp(found.chunks, self.clock + plan.share.count + 1)
        if len(self.held) > self.capacity:
            self.evict()
        self.clock += plan.share.count + 1 if counts else 0
        return found

    cdef void stamp(self, list chunks, int64_t time) noexcept:
        for chunk in chunks:
            if chunk is not None:
                (<Chunk>chunk).last_used = time

    cdef object read(self, Plan plan, Py_ssize_t column):
        if plan.located is None:
            plan.located = {}
        cdef Located found = plan.located.get(self)
        if found is None:
            found = plan.located[self] = self.locate(plan, column == 0)
        found.columns_left -= 1
        if not found.columns_left:  # or a plan that waits in a queue would keep its chunks
            del plan.located[self]
        if found.gathered is not None and column in found.gathered:
            return found.gathered[column]
        if self.gatherers[column] is None:
            self.gatherers[column] = gatherer_for(found.chunks[0], column)
        # Never left to a worker, so that chunks need not outlive their place in the cache.
        cdef Plan now = new_plan()
        now.share, now.planned = plan.share, plan.planned
        now.share.known = now.share.count
        return (<Gatherer>self.gatherers[column]).gather(now, found)


@cython.final
cdef class CachedReader(Reader):
    """One column of a store."""

    cdef HeldChunks cache
    cdef Py_ssize_t column

    def __cinit__(self, HeldChunks cache not None, Py_ssize_t column):
        self.cache, self.column = cache, column

    cdef object read(self, Plan plan):
        return self.cache.read(plan, self.column)


cdef Gatherer gatherer_for(Chunk chunk, Py_ssize_t column):
    if column in chunk.joined:
        return RecordGatherer(chunk, column)
    example = chunk.columns[column]
    if isinstance(example, Ragged) and example.dtype.kind in casting.NUMBERS:
        return RaggedGatherer(example, column)
    if isinstance(example, Ragged) or example.dtype.hasobject:
        return Gatherer(example, column)
    return ArrayGatherer(example, column)


cdef class Gatherer:
    """Copies one column's rows out of chunks. This one is for objects, which NumPy must count."""

    cdef Py_ssize_t column

    def __init__(self, example, Py_ssize_t column):
        self.column = column

    cdef object gather(self, Plan plan, Located found):
        chunks, rows = sorted(found.chunks, key=FIRST_ROW), plan.rows()
        groups = by_part(np.array([chunk.first for chunk in chunks]), rows)
        pieces = [chunks[k].columns[self.column][own] for k, _, own in groups]
        return interleaved(pieces, [at for _, at, _ in groups])


@cython.final
cdef class ArrayGatherer(Gatherer):
    cdef Pool pool
    cdef fs_part by_address
    cdef fs_array layout

    def __init__(self, example, Py_ssize_t column):
        self.column, self.pool = column, Pool(FieldSpec(example.dtype, example.shape[1:]))
        self.by_address = fs_part(0, 0, 1)
        self.layout.parts, self.layout.part_count = &self.by_address, 1
        self.layout.row_bytes = self.layout.run = self.pool.row_bytes

    cdef object gather(self, Plan plan, Located found):
        cdef fs_batch batch = plan.share
        cdef int64_t* origins = found.parts
        cdef int64_t row_bytes = self.pool.row_bytes
        cdef Py_ssize_t i
        for i in range(len(found.chunks)):
            origins[i] = (<Chunk>found.chunks[i]).origins[self.column]
        cdef int64_t* owners = found.owners
        cdef int64_t* addresses = found.addresses
        for i in range(batch.count):
            addresses[i] = origins[owners[i]] + batch.rows[i] * row_bytes
        batch.rows, batch.consecutive = addresses, False
        cdef cnp.ndarray out = self.pool.allocate(batch.count)
        cdef Task task = Task(kernels.gather, out.data, row_bytes, &self.layout, NULL)
        plan.submit(&task, &batch)
        return out


@cython.final
cdef class RecordGatherer(Gatherer):
    """It makes all the columns that are joined with its own."""

    cdef ArrayGatherer records
    cdef list joined, pools

    def __init__(self, Chunk example, Py_ssize_t column):
        last = len(example.columns) - 1
        self.column, self.records = column, ArrayGatherer(example.columns[last], last)
        self.joined = example.joined
        self.pools = [Pool(FieldSpec(example.columns[at].dtype)) for at in self.joined]

    cdef object gather(self, Plan plan, Located found):
        columns = [(<Pool>pool).allocate(plan.share.count) for pool in self.pools]
        regroup(self.records.gather(plan, found), columns, False)
        found.gathered = dict(zip(self.joined, columns))
        return found.gathered[self.column]


@cython.final
cdef class RaggedGatherer(Gatherer):
    cdef RaggedReader reader

    def __init__(self, example, Py_ssize_t column):
        no_rows = HeldArray(np.empty((0, 0, *example.values.shape[1:]), example.dtype))
        self.column = column
        self.reader = RaggedReader([SequenceArray(no_rows, None)], example.dtype, Ragged._of)
        self.reader.layout.row_bytes = example.values.nbytes // len(example)
        self.reader.layout.run = self.reader.layout.row_bytes

    cdef object gather(self, Plan plan, Located found):
        cdef fs_array layout = self.reader.layout
        cdef fs_part* parts = <fs_part*>found.parts
        cdef Chunk chunk
        layout.parts, layout.part_count = parts, len(found.chunks)
        for chunk in sorted(found.chunks, key=FIRST_ROW):
            parts[0] = fs_part(chunk.first, <size_t>(chunk.raggeds + self.column), 0)
            parts += 1
        return self.reader.gather(plan, &layout)
