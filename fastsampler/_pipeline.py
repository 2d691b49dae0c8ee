"""Everything that decides a sampler's batches, and the reader that follows from it."""

from typing import Any, NamedTuple

from fastsampler import _batching, _checks, _core, _ranks, _sources
from fastsampler._batching import Remainder
from fastsampler._orders import Opening, Order
from fastsampler._prefetch import Prefetch
from fastsampler._stages import Stage
from fastsampler._structure import Tree
from fastsampler._table import Table


class Recut(NamedTuple):
    """New epochs of `steps` batches; or else of `epochs` old ones; or else one endless epoch."""

    old_steps: int | None
    old_endless: bool
    steps: int | None
    epochs: int | None


class Pipeline(NamedTuple):
    table: Table | None  # None for a Stream
    order: Order
    size: int
    remainder: Remainder
    steps: int | None  # of an epoch, after the recuts
    endless: bool
    text: str
    source: Tree  # the table's, with the pad mask and the image stages that read it themselves
    typed_fields: Tree  # leaves with the dtype and row_shape of the batches; None if unknown
    recuts: tuple[Recut, ...] = ()
    find_ranks: _ranks.RankFinder | None = None
    stages: tuple[Stage, ...] = ()
    stage_kinds: tuple[str, ...] = ()  # of the fused stages too
    random_stages: bool = False
    marked: bool = False  # whether a stage needs to know each row's pass
    prefetch: Prefetch | None = None
    sharded_elsewhere: bool = False

    @classmethod
    def of(
        cls, table: Table | None, order: Order, text: str, size: int, remainder: Remainder
    ) -> "Pipeline":
        size = _checks.integer("size", size, 1)
        remainder = _checks.one_of("remainder", remainder, _batching.REMAINDERS)
        steps = _batching.count_steps(order, size, remainder)
        source = _core.StreamedSource() if table is None else table.source
        if remainder == "pad":
            source = _sources.with_field(source, "valid", _core.ValidSource())
        typed = None if _sources.is_nested(source) else source
        text += f".batch({size})" if remainder == "keep" else f".batch({size}, {remainder=})"
        return cls(table, order, size, remainder, steps, order.endless, text, source, typed)

    def then(self, call: str, **changes: Any) -> "Pipeline":
        return self._replace(text=f"{self.text}.{call}", **changes)

    def with_stage(self, kind: str, call: str, stage: Stage | None, **changes: Any) -> "Pipeline":
        stages = self.stages if stage is None else (*self.stages, stage)
        return self.then(call, stages=stages, stage_kinds=(*self.stage_kinds, kind), **changes)

    def recut(self, call: str, steps: int | None, epochs: int | None) -> "Pipeline":
        if self.endless and steps is None:
            return self.then(call)
        if self.steps == 0 and epochs is None:
            raise ValueError(f"{call} needs at least 1 batch an epoch, got 0 rows in {self.text}")
        total = steps
        if epochs is not None and self.steps is not None:
            total = _checks.integer("the steps of an epoch", epochs * self.steps, 0)
        recuts = (*self.recuts, Recut(self.steps, self.endless, steps, epochs))
        return self.then(call, recuts=recuts, steps=total, endless=steps is None and epochs is None)

    def known_steps(self) -> int:
        if self.steps is None:
            raise TypeError(f"{self.text} has no len. Give it one with steps_per_epoch(n).")
        return self.steps

    @property
    def carries_on(self) -> bool:
        return any(recut.steps is not None for recut in self.recuts)

    @property
    def late_stages(self) -> tuple[Stage, ...]:
        """Those that the consumer runs, after any prefetching."""
        ahead = 0 if self.prefetch is None else self.prefetch.stages_before
        while ahead and self.stages[ahead - 1].on_consumer:
            ahead -= 1
        return self.stages[ahead:]

    def ranks(self) -> _ranks.Ranks:
        if self.find_ranks is not None:
            return self.find_ranks()
        group = _ranks.torch_group()
        unshared = group and group[1] > 1 and not self.sharded_elsewhere
        if unshared and any(stage.seed is not None for stage in self.order.stages()):
            raise RuntimeError(
                f"every rank of the group would train on the same batches of {self.text}. "
                "Add .distribute() to share them out, or .distribute(0, 1) if that is meant."
            )
        return _ranks.ALONE

    def check_abandoned(self, ranks: _ranks.Ranks) -> None:
        """Before a loop starts the next epoch because the current one was left unfinished."""
        if ranks[1] > 1 and (
            self.random_stages or self.carries_on or any(s.varies for s in self.order.stages())
        ):
            raise RuntimeError(
                "the last loop over this sampler was left unfinished, and if that happened on "
                "only some ranks they would now be in different epochs. Call set_epoch(epoch) "
                "before each loop, and peek with sampler.epoch(0)[0]."
            )

    def reader(self, ranks: _ranks.Ranks) -> _core.Reader:
        planner = self._planner(*ranks)
        if self.prefetch is None:
            return _core.Reader(planner, self.source, ())
        early = self.stages[: len(self.stages) - len(self.late_stages)]
        return self.prefetch.reader(planner, self.source, early, -(-self.size // ranks[1]))

    def _planner(self, rank: int, world_size: int) -> _core.Planner:
        table, order = self.table, self.order
        if world_size > 1:
            _batching.check_shares(order, self.size, self.remainder, world_size)
        cursor = order.cursor(Opening(_core.Schema(), self.marked))
        selection = None if table is None or table.selection.is_identity else table.selection.source
        steps = _batching.count_steps(order, self.size, self.remainder)
        indexed = not order.streamed and (steps is not None or order.endless)
        planner: _core.Planner = (_core.IndexedPlanner if indexed else _core.SequentialPlanner)(
            *(cursor, selection, self.marked, self.size, self.remainder),
            *(steps, order.endless, rank, world_size),
        )
        for recut in self.recuts:
            planner = _core.RecutPlanner(planner, *recut)
        return planner
