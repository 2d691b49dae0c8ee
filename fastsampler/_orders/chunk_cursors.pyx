"""The cursors of `shuffle_chunks`. `chunks.py` explains its lanes."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport (
    FS_CIPHER_ROUNDS, FS_GOLDEN, fs_cipher, fs_fold, fs_set_cipher
)
from fastsampler._base.memory cimport Scratch, int64_data, last_not_above
from fastsampler._core cimport Cursor, DirectCursor
from fastsampler._sources.blocks cimport Block, Schema

cimport numpy as cnp

import numpy as np

from fastsampler._base.ragged import offsets_of

cnp.import_array()

cdef enum:
    ROWS_AT_ONCE = 4096
    MIN_TURNS_AT_ONCE = 64  # the cipher is quick only on many rows of one piece


@cython.final
cdef class LaneCursor(DirectCursor):
    """In each turn, every lane gives one row. Where the schema has `lane_bits`, each index is
    tagged there with its lane's position in a batch."""

    cdef object order
    cdef uint64_t key
    cdef int64_t lanes, turns_between_deals, deal_number
    cdef cnp.ndarray lane_starts, piece_firsts, piece_starts, lanes_by_turn, tags
    cdef Scratch made, lane_rows
    cdef int64_t made_start, made_stop  # the places that `made` holds

    def __cinit__(self, Schema schema not None, order, uint64_t key, int64_t turns_between_deals):
        self.schema, self.length, self.order, self.key = schema, order.length, order, key
        self.lanes, self.lane_starts = order.lanes, order.lane_starts
        self.turns_between_deals = turns_between_deals
        self.made, self.lane_rows = Scratch(), Scratch()

    cdef int begin(self, uint64_t epoch) except -1:
        self.piece_starts, self.deal_number, self.made_stop = None, -1, 0
        return Cursor.begin(self, epoch)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef int64_t part, place = self.place, stop = self.place + count
        while place < stop:
            if not self.made_start <= place < self.made_stop:
                self.make_turns(place // self.lanes)
            part = min(stop, self.made_stop) - place
            memcpy(out.indices + at, self.made.data + place - self.made_start, part * 8)
            place, at = place + part, at + part
        return count

    cdef int deal(self, int64_t number) except -1:
        self.lanes_by_turn, positions = self.order.deal(self.key, self.epoch, number)
        groups = max(self.lanes // self.schema.lanes_together, 1)
        grouped = np.minimum(positions // self.schema.lanes_together, groups - 1)
        # On one scale for any number of lanes, since a mix may have several such orders.
        most = (1 << self.schema.lane_bits) - 1
        tags = (1 + grouped * most // groups) & most
        self.tags = tags << (self.schema.index_bits - self.schema.lane_bits)
        self.deal_number = number
        return 0

    cdef int make_turns(self, int64_t first) except -1:
        cdef int64_t number = first // self.turns_between_deals
        if self.piece_starts is None:
            self.piece_firsts, sizes = self.order.pieces(self.key, self.epoch)
            self.piece_starts = offsets_of(sizes)
        if number != self.deal_number:
            self.deal(number)
        cdef int64_t lane, turns = min(
            max(ROWS_AT_ONCE // self.lanes, MIN_TURNS_AT_ONCE),
            self.turns_between_deals - first % self.turns_between_deals,
            self.length // self.lanes - first,
        )
        # In the last turn, only the first lanes have a row left.
        cdef bint is_last = not turns
        cdef Py_ssize_t i, width = self.length % self.lanes if is_last else self.lanes
        turns = max(turns, 1)
        cdef int64_t* made = self.made.room(turns * width)
        cdef int64_t* rows = self.lane_rows.room(turns)
        for position in range(width):
            lane = position if is_last else int64_data(self.lanes_by_turn)[position]
            self.serve(rows, int64_data(self.lane_starts)[lane] + first, turns)
            tag = int64_data(self.tags)[lane]
            for i in range(turns):
                made[i * width + position] = rows[i] + tag
        self.made_start = first * self.lanes
        self.made_stop = self.made_start + turns * width
        return 0

    cdef void serve(self, int64_t* out, int64_t at, Py_ssize_t count) noexcept:
        """The indices from `at` on, of all lanes end to end."""
        cdef int64_t* starts = int64_data(self.piece_starts)
        cdef int64_t first, part, piece = last_not_above(starts, self.piece_starts.shape[0], at)
        cdef fs_cipher cipher
        while count:
            first, part = int64_data(self.piece_firsts)[piece], min(count, starts[piece + 1] - at)
            key = fs_fold(fs_fold(self.key, self.epoch), first)
            fs_set_cipher(&cipher, starts[piece + 1] - starts[piece], key, FS_CIPHER_ROUNDS)
            kernels.encipher(out, part, &cipher, at - starts[piece])
            kernels.mask_and_add(out, out, part, -1, first)
            out, at, count, piece = out + part, at + part, count - part, piece + 1


@cython.final
cdef class ByLaneCursor(DirectCursor):
    """Lays each batch of `inner` out lane by lane, and takes the lanes' tags off its indices.

    Batches have `size` rows, but the first `larger` of them one more.
    """

    cdef Cursor inner
    cdef int64_t size, larger
    cdef Block tagged
    cdef Scratch batch, counts
    cdef int64_t start, stop, filled  # the places of `batch`, and how far rows have lasted

    def __cinit__(self, Schema schema not None, Cursor inner not None, size, larger):
        self.schema, self.inner, self.length = schema, inner, inner.length
        self.size, self.larger = size, larger
        self.tagged, self.batch, self.counts = Block(inner.schema), Scratch(), Scratch()

    cdef int begin(self, uint64_t epoch) except -1:
        self.start = self.stop = 0
        Cursor.begin(self, epoch)
        return self.inner.begin(epoch)

    cdef Py_ssize_t produce(self, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        cdef int64_t part, place = self.place, stop = self.place + count
        while place < stop:
            if not self.start <= place < self.stop:
                self.read_batch(place)
            part = min(stop, self.filled) - place
            if part <= 0:
                break
            memcpy(out.indices + at, self.batch.data + place - self.start, part * 8)
            place, at = place + part, at + part
        return place - self.place

    cdef int read_batch(self, int64_t place) except -1:
        cdef int64_t in_larger = self.larger * (self.size + 1)
        cdef int64_t size = self.size + (place < in_larger)
        self.stop = 0
        self.start = place - (place if place < in_larger else place - in_larger) % size
        self.inner.seek(self.start)
        cdef Py_ssize_t count = self.inner.top_up(self.tagged, 0, size)
        self.sort(<uint64_t*>self.tagged.indices, count)
        self.stop, self.filled = self.start + size, self.start + count
        return 0

    cdef int sort(self, uint64_t* tagged, Py_ssize_t count) except -1:
        cdef int bits = self.inner.schema.lane_bits, shift = self.schema.index_bits
        cdef uint64_t tag, tags = <uint64_t>1 << bits, low = (<uint64_t>1 << shift) - 1
        cdef int64_t* starts = self.counts.room(tags + 1)
        cdef int64_t* out = self.batch.room(count)
        cdef Py_ssize_t i
        memset(starts, 0, (tags + 1) * sizeof(int64_t))
        for i in range(count):
            tag = tagged[i] >> shift & tags - 1
            if not tag:  # from another source of a mix: such rows are spread over the batch
                tag = <uint64_t>i * FS_GOLDEN >> 64 - bits
                tagged[i] |= tag << shift
            starts[tag + 1] += 1
        for tag in range(tags):
            starts[tag + 1] += starts[tag]
        for i in range(count):
            tag = tagged[i] >> shift & tags - 1
            out[starts[tag]] = tagged[i] & low | <uint64_t>(<int64_t>tagged[i] >> bits) & ~low
            starts[tag] += 1
        return 0
