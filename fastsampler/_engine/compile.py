"""From a pipeline to something that runs: fusing transforms, and choosing how to work ahead."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from fastsampler._base.trees import Tree
from fastsampler._batching.batcher import Ranks
from fastsampler._batching.planners import EpochPlanner, Planner, ZipPlanner
from fastsampler._engine import guards, processors, widening, zipping
from fastsampler._engine import ranks as process_ranks
from fastsampler._engine.batch_queue import IDLE_SECONDS, BatchQueue
from fastsampler._engine.loaders import CostGauge, Loader, NativePrefetcher, ThreadPrefetcher
from fastsampler._engine.loop import PositionTracker
from fastsampler._engine.pipeline import Pipeline, Prefetch
from fastsampler._engine.read_ahead import ReadAheadPlanner
from fastsampler._engine.thread_pool import ThreadPool
from fastsampler._sources.blocks import Schema
from fastsampler._sources.cached import MemberCache
from fastsampler._sources.readers import Reader
from fastsampler._sources.source import Sources, open_all, row_bytes, stores_in
from fastsampler._transforms.transform import Reach, Transform

DEFAULT_THREADS = 4
DEFAULT_BYTES_AHEAD = 1 << 26
HAND_OVER_NANOSECONDS = 150_000  # a batch that takes less is not worth two passes of the GIL
MAX_KEPT_ROWS = 1 << 21  # a cursor may hold 8 bytes for each row, or for each in a batch


class CompiledPipeline:
    """A pipeline with all that its loops keep from one to the next. Work waits for the first."""

    _reader: Reader | None = None
    _found_ranks: Ranks | None = None
    _caches: Sequence[MemberCache] = ()
    on_loop: Callable[[int], None] | None = None  # hears the epoch of each loop as it starts

    def __init__(self, pipeline: Pipeline, text: str) -> None:
        self.pipeline, self.text, self._site = pipeline, text, guards.calling_site()
        self.steps, self.endless, self.by_chance = pipeline.extent()
        # Whether an epoch goes on where the one before stopped, and so needs its loader.
        self.carries_on = bool(pipeline.members) or any([each.steps for each in pipeline.epochs])
        # Otherwise a loader is worth keeping only if it is small. A Stream's holds rows.
        table, rows = pipeline.table, pipeline.order.length or 0
        self.keeps_loader = self.carries_on or (table is not None and rows <= MAX_KEPT_ROWS)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledPipeline, (self.pipeline, self.text)

    def known_steps(self) -> int:
        if self.steps is None:
            raise TypeError(f"{self.text} has no len. Give it one with steps_per_epoch(n).")
        return self.steps

    def start(self, tracker: PositionTracker) -> Ranks:
        """Before a loop or an epoch: the guards, and the ranks."""
        guards.check_sampler_in_worker(self.pipeline, self.text, tracker.placed)
        ranks = self.ranks()
        if self.pipeline.ranks == "look up" and ranks == process_ranks.ALONE:
            process_ranks.check_no_launcher()
        if self._reader is None and not tracker.placed and tracker.snapshot() == (0, 0, False):
            guards.warn_of_replay(self.pipeline.order, (self._site, ranks), self, tracker)
        return ranks

    def ranks(self) -> Ranks:
        given = self.pipeline.ranks
        if given is None:
            guards.check_undistributed(self.pipeline.order, self.text)
        elif given != "look up":
            return given
        elif self._found_ranks is None:  # alone is not kept: a peek may come before the group
            self._found_ranks = process_ranks.look_up()
        if given == "look up":
            return self._found_ranks or process_ranks.before_the_group()
        return process_ranks.ALONE

    def check_abandoned(self, ranks: Ranks) -> None:
        guards.check_abandoned(self.pipeline, ranks[1])

    def rest(self) -> None:
        """After a loop. The next one starts on other chunks, unless it goes on from here."""
        if not (self.carries_on or self.endless):
            for _, opened in self._caches:
                opened.cache.clear()

    def loader(self, ranks: Ranks, works_ahead: bool) -> Loader:
        """Something that makes the batch at any epoch and step, for one loop at a time."""
        reader, planner = (
            self._reader or self._compile(),
            _planner(self.pipeline, self._schemas, ranks),
        )
        if works_ahead and self.pipeline.prefetch is not None:
            return self._prefetcher(self.pipeline.prefetch, planner, reader, ranks[1])
        return Loader(planner, reader, (), self._early + self._late)

    def _compile(self) -> Reader:
        """Fuse the first transforms into the sources, and part the rest at `prefetch`."""
        prefetch = self.pipeline.prefetch
        caches: list[MemberCache] = []
        sources, transforms = _fused(self.pipeline, self.pipeline.ranks is not None, caches)
        after = len(self.pipeline.transforms) - prefetch.transforms if prefetch else len(transforms)
        ahead = max(0, len(transforms) - after)
        if prefetch and ahead < len(transforms) and transforms[ahead].runs_ahead:
            ahead += 1
        while ahead and transforms[ahead - 1].on_consumer:
            ahead -= 1
        opened = tuple([transform.open() for transform in transforms])
        self._early, self._late = opened[:ahead], opened[ahead:]
        if prefetch:  # a number of threads that was asked for is always used
            self._gauge = CostGauge(0 if prefetch.threads else HAND_OVER_NANOSECONDS, True)
        self._schemas: dict[object, Schema] = {}
        self._caches = caches
        self._sources, self._reader = sources, open_all(sources)
        return self._reader

    def _prefetcher(
        self, prefetch: Prefetch, planner: Planner, reader: Reader, world_size: int
    ) -> Loader:
        sources, streamed = self._sources.leaves, self.pipeline.order.streamed
        share = processors.processor_share()
        batch_bytes = -(-self.pipeline.batcher.size // world_size) * row_bytes(self._sources)
        fitting = max(2, DEFAULT_BYTES_AHEAD // max(batch_bytes, 1))
        if self._caches and not streamed:
            planner = self._reading_ahead(planner, prefetch.threads, share)
        if not self._early and all(source.native for source in sources):
            if self._caches and not prefetch.transforms and not self.pipeline.members:
                return Loader(planner, reader, (), self._late)  # all that is left is a copy
            # The consumer works too while it waits, and more threads than processors only queue.
            spare = (processors.usable_processors() if prefetch.threads else share) - 1
            threads = min(prefetch.threads or DEFAULT_THREADS, max(spare, 1))
            # A longer queue only pushes finished batches out of the cache.
            depth = prefetch.depth or min(2 * threads + 2, fitting)
            return NativePrefetcher(planner, reader, self._late, depth, threads)
        loader = Loader(planner, reader, self._early, self._late)
        if streamed and not (self._early or prefetch.threads or self.pipeline.members):
            return loader  # all the work is the Stream's, which stays on the loop's thread
        # Users' own readers often share a file position, so they get one thread unless told.
        safe = all(source.thread_safe for source in sources)
        threads = prefetch.threads or (min(DEFAULT_THREADS, share) if safe else 1)
        queue = BatchQueue(
            loader,
            self._gauge,
            depth=prefetch.depth or max(threads, min(2 * threads + 2, fitting)),
            threads=threads,
            threads_given=prefetch.threads is not None,
            streamed=streamed,
        )
        prefetcher = ThreadPrefetcher(queue)
        weakref.finalize(prefetcher, queue.close)
        return prefetcher

    def _reading_ahead(self, planner: Planner, threads: int | None, share: int) -> Planner:
        safe = all(opened.cache.thread_safe for _, opened in self._caches)
        # One more than there are processors, since some time goes in waiting for the store.
        size = threads or (min(DEFAULT_THREADS, share + 1) if safe else 1)
        pool = ThreadPool(size, IDLE_SECONDS, skips_locks=threads is not None and threads > 1)
        return ReadAheadPlanner(planner, self._caches, pool, self.pipeline.batcher.size)


def _fused(
    pipeline: Pipeline, shared: bool, caches: list[MemberCache], path: tuple[int, ...] = ()
) -> tuple[Sources, list[Transform]]:
    """The sources with the first transforms fused into them, and the transforms that are left.

    `shared` says whether ranks may share the batches. The caches of stores are added to `caches`.
    """
    table, transforms = pipeline.table, list(pipeline.transforms)
    if table is not None and stores_in(table.sources):
        access = pipeline.order.access(pipeline.batcher.size)
        if pipeline.batcher.reorders:
            access = access._replace(span=None)
        stored, opened = table.cached_sources(access)
        caches += [(path, each) for each in opened]
        pipeline = pipeline._replace(table=table._replace(sources=stored))
    sources = pipeline.sources()
    if pipeline.members is not None:
        numbered = enumerate(pipeline.members.leaves)
        fused_members = [_fused(member, shared, caches, (*path, at)) for at, member in numbered]
        members = Tree(pipeline.members.structure, tuple(fused_members))
        sizes = [member.batcher.size for member in pipeline.members.leaves]
        sources = Tree.of(zipping.ZipSource(members.map(lambda each: each[0]), sizes))
        if any(left for _, left in members.leaves):
            transforms.insert(0, zipping.MemberTransforms(members.map(lambda each: each[1])))
    while transforms and (fused := transforms[0].fuse(sources)):
        sources, transforms = fused, transforms[1:]
    return widening.widened(sources, transforms) if shared else (sources, transforms)


def _planner(pipeline: Pipeline, schemas: dict[object, Schema], ranks: Ranks) -> Planner:
    """`schemas` is kept from loop to loop, so that a Stream's rows keep one type."""
    table, order, batcher = pipeline.table, pipeline.order, pipeline.batcher
    planner: Planner
    if pipeline.members is not None:
        planner = ZipPlanner([_planner(each, schemas, ranks) for each in pipeline.members.leaves])
    else:
        batcher.check_shares(order, ranks[1])
        schema = schemas.setdefault(order, Schema(table.index_bits) if table else Schema())
        selection = table.selection.open() if table and not table.selection.is_identity else None
        whole = any([transform.reach for transform in pipeline.transforms])
        pairs = any([transform.reach == Reach.PAIRS for transform in pipeline.transforms])
        cursor = batcher.open_order(order, schema, pairs)
        planner = batcher.open(order, cursor, selection, ranks, whole)
    for number, epochs in enumerate(pipeline.epochs):
        before = pipeline._replace(epochs=pipeline.epochs[:number])
        planner = EpochPlanner(planner, before.extent(), epochs)
    return planner
