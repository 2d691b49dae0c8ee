# A sampler's `repeat` and `steps_per_epoch`.


@cython.final
cdef class RecutPlanner(Planner):
    """Another planner's run of batches in new epochs: of `steps` batches if that is given, and
    otherwise of `epochs` of its epochs, or of all from its epoch of the same number on."""

    cdef Planner inner
    cdef int64_t inner_steps, steps, epochs
    cdef bint inner_endless, begun
    cdef uint64_t origin, inner_epoch
    cdef int64_t walked, inner_step  # batches since the top of the inner epoch `origin`

    def __cinit__(self, Planner inner not None, inner_steps, bint inner_endless, steps, epochs):
        self.inner, self.inner_endless = inner, inner_endless
        self.inner_steps = UNKNOWN if inner_steps is None else inner_steps
        self.steps = UNKNOWN if steps is None else steps
        self.epochs = UNKNOWN if epochs is None else epochs

    cpdef Plan plan(self, uint64_t epoch, int64_t step):
        cdef Plan plan
        if self.steps == UNKNOWN:
            self.walk_to(epoch if self.epochs == UNKNOWN else epoch * self.epochs, step)
            plan = self.advance()
            if plan is not None:
                plan.last = self.joined_all()
            return plan
        if step >= self.steps:
            return None
        if epoch > <uint64_t>(MOST_PLACES // self.steps):
            raise ValueError(f"epoch must lie within the first 2**62 steps, got {epoch}")
        self.walk_to(0, epoch * self.steps + step)
        plan = self.advance()
        plan.last = step + 1 == self.steps
        return plan

    cdef inline bint joined_all(self) noexcept:
        return self.epochs != UNKNOWN and self.inner_epoch - self.origin >= <uint64_t>self.epochs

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
                if self.epochs == UNKNOWN and not self.inner_step:
                    raise ValueError("an endless run needs at least 1 batch an epoch, got 0 rows")
                self.inner_epoch, self.inner_step = self.inner_epoch + 1, 0
        self.walked += 1
        self.inner_step += 1
        if plan.last:
            self.inner_epoch, self.inner_step = self.inner_epoch + 1, 0
        return plan
