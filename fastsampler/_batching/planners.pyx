"""Planners turn (epoch, step) into a plan: the batch's places, this rank's share, and its rows."""

cimport cython
cimport numpy as cnp

from fastsampler._base.backend cimport kernels
from fastsampler._base.kernels cimport fs_batch
from fastsampler._base.memory cimport int64_data
from fastsampler._core cimport UNKNOWN, Cursor, Lookahead
from fastsampler._sources.blocks cimport Block
from fastsampler._sources.plans cimport PlannedRows, new_plan, plan_for, planned_rows
from fastsampler._sources.readers cimport Reader

import numpy as np

from fastsampler._base.trees import take_rows

cnp.import_array()

cdef enum:
    ROWS_AT_ONCE = 2048  # cutting many batches from one read spreads its cost
    MAX_EMPTY_EPOCHS = 1000  # in a row, before it is taken to be no matter of chance

cdef int64_t MAX_PLACES = <int64_t>1 << 62


cdef struct Sharing:
    int64_t rank, world_size
    int64_t padded_size  # of every share under "pad"; otherwise 0


cdef inline void share_out(const Sharing* sharing, fs_batch* batch, int64_t real) noexcept:
    """Give `batch` one rank's part of a global batch of `real` rows."""
    batch.real = real
    if sharing.padded_size:
        batch.offset, batch.count = sharing.rank * sharing.padded_size, sharing.padded_size
    elif sharing.world_size == 1:
        batch.offset, batch.count = 0, real
    else:
        size, larger = real // sharing.world_size, real % sharing.world_size
        batch.count = size + (sharing.rank < larger)
        batch.offset = sharing.rank * size + min(sharing.rank, larger)


cdef inline int64_t or_unknown(number) except -2:
    return UNKNOWN if number is None else number


cdef class Planner:
    """Any (epoch, step) may be asked for; the next one in order is the cheapest."""

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        """None past the end of the epoch."""
        raise NotImplementedError


cdef class FixedSizePlanner(Planner):
    cdef Cursor cursor
    cdef Reader selection  # index -> source row; None if they are the same
    cdef Sharing sharing
    cdef int64_t size, largest_share, steps
    cdef bint drops, evens, endless, by_chance, begun

    def __cinit__(self, Cursor cursor not None, Reader selection, batcher, extent, ranks):
        self.cursor, self.selection, self.size = cursor, selection, batcher.size
        self.drops, self.evens = batcher.remainder == "drop", batcher.remainder == "even"
        self.steps, self.endless = or_unknown(extent.steps), extent.endless
        self.by_chance = extent.by_chance
        self.sharing.rank, self.sharing.world_size = ranks
        self.largest_share = (self.size - 1) // self.sharing.world_size + 1
        self.sharing.padded_size = self.largest_share if batcher.remainder == "pad" else 0

    @cython.final
    cdef inline Plan empty_plan(self, uint64_t epoch, int64_t step, int64_t start, int64_t real):
        cdef Plan plan = new_plan()
        plan.step, plan.rank = step, self.sharing.rank
        plan.share.epoch, plan.share.first_place = epoch, start
        plan.share.index_bits = self.cursor.schema.index_bits
        share_out(&self.sharing, &plan.share, real)
        return plan

    @cython.final
    cdef PlannedRows rows_at(self, cnp.ndarray indices, Py_ssize_t count):
        cdef uint64_t mask = (<uint64_t>1 << self.cursor.schema.index_bits) - 1
        cdef PlannedRows planned = None
        if <uint64_t>int64_data(indices)[0] <= mask:
            planned = planned_rows(indices, indices, count)
        if planned is None or planned.largest > mask:  # some of them count passes
            rows = self.cursor.schema.index_pool.allocate(count)
            kernels.mask_and_add(int64_data(rows), int64_data(indices), count, mask, 0)
            planned = planned_rows(indices, rows, count)
        if self.selection is None:
            return planned
        return planned_rows(indices, self.selection.read(plan_for(planned)), count)

    @cython.final
    cdef int check_step(self, int64_t step) except -1:
        if step > MAX_PLACES // self.size:
            raise ValueError(f"step must lie within the first 2**62 rows of an epoch, got {step}")
        return 0


cdef cnp.ndarray padded_places(Block block, const fs_batch* batch):
    """Where in the global batch each row of a share comes from: padding starts it over."""
    cdef cnp.ndarray places = block.schema.index_pool.allocate(batch.count)
    kernels.count_up(int64_data(places), batch.count, batch.offset)
    if batch.offset + batch.count > batch.real:
        np.remainder(places, batch.real, out=places)
    return places


@cython.final
cdef class IndexedPlanner(FixedSizePlanner):
    """For a Dataset of known or endless length, where arithmetic gives each batch's places."""

    cdef int64_t even_size, larger_batches
    cdef PlannedRows planned  # this rank's shares of some consecutive steps
    cdef int64_t next_step
    cdef Py_ssize_t next_at  # where in those the share of `next_step` starts

    def __cinit__(self, *setup):
        if self.evens and self.steps > 0:
            self.even_size = self.cursor.length // self.steps
            self.larger_batches = self.cursor.length % self.steps

    cdef inline int64_t start_of(self, int64_t step) noexcept:
        if self.evens:
            return min(step, self.steps) * self.even_size + min(step, self.larger_batches)
        if self.steps == UNKNOWN:
            return step * self.size
        return min(min(step, self.steps) * <uint64_t>self.size, <uint64_t>self.cursor.length)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        if self.steps == UNKNOWN:
            self.check_step(step + 1)
        elif step >= self.steps:
            return None
        if not self.begun or epoch != self.cursor.epoch:
            self.cursor.begin(epoch)
            self.begun, self.planned, self.next_step = True, None, 0

        cdef int64_t start = self.start_of(step)
        cdef Plan plan = self.empty_plan(epoch, step, start, self.start_of(step + 1) - start)
        cdef fs_batch* batch = &plan.share
        plan.last = step + 1 == self.steps
        if batch.offset + batch.count > batch.real:
            self.planned = None
            plan.cut(self.padded_rows(batch), 0, batch.count)
        else:
            if step != self.next_step or self.planned is None or self.next_at == self.planned.count:
                self.read_shares(step, ROWS_AT_ONCE if step == self.next_step else 0)
            plan.cut(self.planned, self.next_at, batch.count)
            self.next_at += batch.count
        self.next_step = step + 1
        return plan

    cdef int read_shares(self, int64_t step, Py_ssize_t wanted) except -1:
        """Plan the rows of this step's share and of those after, up to about `wanted` rows."""
        cdef Block block = Block(self.cursor.schema)
        cdef int64_t start, stop = step + max(1, wanted // self.largest_share)
        cdef Py_ssize_t held = 0
        cdef fs_batch share
        if self.steps != UNKNOWN:
            stop = min(stop, self.steps)
        self.planned, self.next_at, start = None, 0, self.start_of(step)
        if self.sharing.world_size == 1:
            held = self.start_of(stop) - start
            block.reserve(held, 0)
            self.read_at(start, block, 0, held)
        else:
            block.reserve(min((stop - step) * self.largest_share, self.start_of(stop) - start), 0)
            for step in range(step, stop):
                start = self.start_of(step)
                share_out(&self.sharing, &share, self.start_of(step + 1) - start)
                if share.offset + share.count > share.real:
                    break
                self.read_at(start + share.offset, block, held, share.count)
                held += share.count
        self.planned = self.rows_at(block.index_array, held)
        return 0

    cdef PlannedRows padded_rows(self, const fs_batch* batch):
        cdef Block block = Block(self.cursor.schema)
        block.reserve(batch.real, 0)
        self.read_at(batch.first_place, block, 0, batch.real)
        return self.rows_at(block.index_array[padded_places(block, batch)], batch.count)

    cdef int read_at(self, int64_t place, Block out, Py_ssize_t at, Py_ssize_t count) except -1:
        self.begun = False  # an error leaves the cursor anywhere
        self.cursor.seek(place)
        if self.cursor.read(out, at, count) < count:
            raise RuntimeError("an order ended before its length")
        self.begun = True
        return 0


@cython.final
cdef class SequentialPlanner(FixedSizePlanner):
    """For rows that are read to find out what they are, or where they end."""

    cdef Lookahead rows
    cdef int64_t next_step, empty_epochs
    cdef object failure  # met while looking past a batch, and due after that batch

    def __cinit__(self, *setup):
        self.rows = Lookahead(self.cursor)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        self.check_step(step)
        cdef bint in_epoch = self.begun and epoch == self.rows.epoch
        if self.failure is not None and in_epoch and step == self.next_step:
            raise self.failure
        self.begun = False  # an error leaves the cursor anywhere
        if not in_epoch or self.failure is not None:
            self.rows.begin(epoch)
            self.failure, self.next_step = None, 0
        if step != self.next_step:
            self.rows.seek(step * self.size)
            if self.rows.place <= (step - 1) * self.size:
                raise ValueError(
                    f"step must lie within the epoch, which has {self.rows.place} rows "
                    f"in batches of {self.size}, got {step}"
                )
        self.next_step = step + 1

        cdef Block block = Block(self.rows.schema)
        if self.endless:
            block.reserve(self.size, 0)
        cdef Py_ssize_t real = self.rows.top_up(block, 0, self.size)
        cdef Py_ssize_t least = self.size if self.drops else 1
        if real < least:
            self.empty_epochs += not step
            if not step and (self.empty_epochs >= MAX_EMPTY_EPOCHS if self.by_chance else real):
                raise no_batch_left(real, self.size)
            return None
        self.empty_epochs = 0
        cdef Plan plan = self.empty_plan(epoch, step, step * self.size, real)
        self.attach(plan, block)
        try:
            plan.last = not self.endless and self.rows.hold(least) < least
        except Exception as error:
            self.failure = error
        self.begun = True
        return plan

    cdef int attach(self, Plan plan, Block block) except -1:
        cdef fs_batch* batch = &plan.share
        indices = block.index_array
        if block.fields is not None:
            plan.streamed = block.arrays(batch.real)
        if batch.offset or batch.count != batch.real:
            places = padded_places(block, batch)
            indices = indices[places]
            if block.fields is not None:
                plan.streamed = take_rows(plan.streamed, places)
        plan.cut(self.rows_at(indices, batch.count), 0, batch.count)
        return 0


def no_batch_left(rows, size):
    return ValueError(
        f'remainder="drop" leaves no batch: {rows} rows, batch size {size}. Use "keep" or "pad".'
    )


@cython.final
cdef class SharePlanner(Planner):
    """This rank's shares of the global batches that `inner` plans, each with the plan of its whole.

    If it `pads`, all shares are one size: enough for `size` rows, or else for the batch's own.
    """

    cdef Planner inner
    cdef int64_t rank, world_size, size
    cdef bint pads

    def __cinit__(self, Planner inner not None, ranks, bint pads, size):
        self.inner, self.pads, self.size = inner, pads, size or 0
        self.rank, self.world_size = ranks

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        cdef Plan whole = self.inner.plan(epoch, step)
        if whole is None:
            return None
        cdef Sharing sharing = Sharing(self.rank, self.world_size, 0)
        if self.pads:
            sharing.padded_size = ((self.size or whole.share.real) - 1) // self.world_size + 1
            pad_plan(whole, sharing.padded_size * self.world_size)
        if self.world_size == 1:
            return whole
        cdef fs_batch share
        share_out(&sharing, &share, whole.share.real)
        cdef Plan plan = whole.part(share.offset, share.count)
        plan.rank = self.rank
        return plan


cdef int pad_plan(Plan plan, Py_ssize_t count) except -1:
    """Make a global batch `count` rows long, by starting it over."""
    if count != plan.share.count:
        places = np.arange(count) % plan.share.real
        at = places + (plan.share.rows - int64_data(plan.planned.rows))
        plan.cut(planned_rows(plan.planned.indices[at], plan.planned.rows[at], count), 0, count)
        if plan.streamed is not None:
            plan.streamed = take_rows(plan.streamed, places)
    return 0


@cython.final
cdef class ZipPlanner(Planner):
    """One step of each of several planners, whose epochs are equally long."""

    cdef list planners

    def __cinit__(self, list planners):
        self.planners = planners

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        members = [(<Planner?>planner).plan(epoch, step) for planner in self.planners]
        cdef Plan plan = new_plan(), first = members[0]
        if first is None:
            return None
        plan.members, plan.last, plan.rank = members, first.last, first.rank
        plan.share.epoch, plan.step = epoch, step
        return plan


@cython.final
cdef class EpochPlanner(Planner):
    """Another planner's run of batches in new epochs: of `steps` batches if that is given, and
    otherwise of `repeats` of its epochs, or of all from its epoch of the same number on."""

    cdef Planner inner
    cdef int64_t inner_steps, steps, repeats
    cdef bint inner_endless, inner_by_chance, begun
    cdef uint64_t origin, inner_epoch
    cdef int64_t walked, inner_step  # batches since the top of the inner epoch `origin`

    def __cinit__(self, Planner inner not None, inner_extent, epochs):
        self.inner, self.inner_endless = inner, inner_extent.endless
        self.inner_steps = or_unknown(inner_extent.steps)
        self.inner_by_chance = inner_extent.by_chance
        self.steps, self.repeats = or_unknown(epochs.steps), or_unknown(epochs.repeats)

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        cdef Plan plan
        if self.steps == UNKNOWN:
            self.walk_to(epoch if self.repeats == UNKNOWN else epoch * self.repeats, step)
            plan = self.advance()
            if plan is not None:
                plan.last = self.joined_all()
            return plan
        if step >= self.steps:
            return None
        if epoch > <uint64_t>(MAX_PLACES // self.steps):
            raise ValueError(f"epoch must lie within the first 2**62 steps, got {epoch}")
        self.walk_to(0, epoch * self.steps + step)
        plan = self.advance()
        plan.last = step + 1 == self.steps
        return plan

    cdef inline bint joined_all(self) noexcept:
        return self.repeats != UNKNOWN and self.inner_epoch - self.origin >= <uint64_t>self.repeats

    cdef int walk_to(self, uint64_t origin, int64_t target) except -1:
        if not self.begun or origin != self.origin or target < self.walked:
            self.begun, self.origin, self.inner_epoch = True, origin, origin
            self.walked = self.inner_step = 0
        if target == self.walked:
            return 0
        if self.inner_endless:
            self.walked = self.inner_step = target
        elif self.inner_steps > 0:
            self.inner_epoch = origin + target // self.inner_steps
            self.walked, self.inner_step = target, target % self.inner_steps
        while self.walked < target:
            if self.advance() is None:
                raise ValueError(f"step must be at most {self.walked}, got {target}")
        return 0

    cdef Plan advance(self):
        cdef Plan plan = None
        while plan is None:
            if self.joined_all() or not self.inner_steps:
                return None
            plan = self.inner.plan(self.inner_epoch, self.inner_step)
            if plan is None:
                if self.repeats == UNKNOWN and not self.inner_step and not self.inner_by_chance:
                    raise ValueError("an endless run needs at least 1 batch an epoch, got 0 rows")
                self.inner_epoch, self.inner_step = self.inner_epoch + 1, 0
        self.walked += 1
        self.inner_step += 1
        if plan.last:
            self.inner_epoch, self.inner_step = self.inner_epoch + 1, 0
        return plan
