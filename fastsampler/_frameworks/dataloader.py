"""What `Sampler.to_dataloader` gives. Only that imports this.

It is not a DataLoader, so frameworks neither rebuild it nor shard it again. It has one inside.
"""

import copy
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Self

import torch

from fastsampler._base import checks
from fastsampler._base.seeds import stage_key
from fastsampler._batching.batcher import Ranks
from fastsampler._engine.compile import CompiledPipeline
from fastsampler._engine.loaders import Loader, PythonLoader
from fastsampler._engine.loop import PositionTracker
from fastsampler._engine.pipeline import Pipeline
from fastsampler._frameworks.base import FrameworkSampler
from fastsampler._frameworks.seeded_items import Request, SeededDataset
from fastsampler._sources.plans import Plan

_ORDER_OPTIONS = (
    "batch_size",
    "shuffle",
    "sampler",
    "batch_sampler",
    "drop_last",
    "generator",
    "in_order",
)


class SeededLoader(FrameworkSampler):
    """Batches of a torch dataset. Loops, `len`, `set_epoch` and states are as on a Sampler."""

    batch_sampler = None  # Lightning reads this from any loader that has `sampler`

    def __init__(
        self,
        pipeline: Pipeline,
        text: str,
        tracker: PositionTracker,
        dataset: Any,
        seed: int,
        options: Mapping[str, Any],
    ) -> None:
        self.dataset, self._seed, self._options = dataset, checks.seed(seed), options
        super().__init__(pipeline, text, tracker)

    def __reduce__(self) -> tuple[Any, ...]:
        return SeededLoader, self._arguments(self._tracker)

    def __copy__(self) -> Self:
        return type(self)(*self._arguments(copy.copy(self._tracker)))

    def _arguments(self, tracker: PositionTracker) -> tuple[Any, ...]:
        return self._pipeline, self._text, tracker, self.dataset, self._seed, self._options

    def _compile(self) -> CompiledPipeline:
        _check_arguments(self._pipeline, self.dataset, self._options)
        options = dict(self._options)
        collate = options.pop("collate_fn", None) or torch.utils.data.default_collate
        torch_loader = torch.utils.data.DataLoader(
            SeededDataset(self.dataset, collate, stage_key(self._seed, "dataloader")),
            batch_size=None,
            sampler=_Requests(),
            collate_fn=_unchanged,
            generator=torch.Generator(),  # or each loop would draw from the global one
            **options,
        )
        return _ThroughTorch(self._pipeline, self._text, torch_loader)


def _check_arguments(pipeline: Pipeline, dataset: Any, options: Mapping[str, Any]) -> None:
    if isinstance(dataset, torch.utils.data.IterableDataset) or not hasattr(dataset, "__getitem__"):
        raise TypeError(
            checks.refusal("dataset", "a map-style dataset, with dataset[i]", dataset)
            + ". For an iterable one, use Stream(lambda: dataset)."
        )
    if refused := [name for name in _ORDER_OPTIONS if name in options]:
        raise TypeError(
            f"options must leave the order and the batches to the sampler, got {refused[0]}. "
            "Say that with shuffle(seed=...) and batch(size, remainder=...)."
        )
    assert pipeline.table is not None
    if hasattr(dataset, "__len__") and (last := pipeline.table.selection.largest()) >= len(dataset):
        raise ValueError(
            f"dataset must have the row {last} that the sampler gives, got {len(dataset)} rows. "
            "Start from Dataset.range(len(dataset))."
        )


def _unchanged(batch: object) -> object:
    return batch


class _Requests:
    """The DataLoader's sampler. It gives the requests of whichever loop started last."""

    current: Iterator[Request] = iter(())

    def __iter__(self) -> Iterator[Request]:
        return self.current


class _ThroughTorch(CompiledPipeline):
    def __init__(self, pipeline: Pipeline, text: str, torch_loader: Any) -> None:
        super().__init__(pipeline, text)
        self.torch_loader = torch_loader

    def loader(self, ranks: Ranks, works_ahead: bool) -> Loader:
        return PythonLoader(_TorchBatches(super().loader(ranks, False), self.torch_loader))


class _TorchBatches:
    """Plans as far ahead as the DataLoader asks, and hands out each plan with its batch."""

    batches: Iterator[Any] | None = None
    requests: Iterator[Request] | None = None

    def __init__(self, indices: Loader, torch_loader: Any) -> None:
        self.indices, self.torch_loader, self.next_at = indices, torch_loader, (0, 0)
        self.plans: deque[Plan] = deque()

    def fetch(self, epoch: int, step: int) -> Plan | None:
        loader = self.torch_loader
        # Persistent workers serve one loop at a time, so another may have taken them over.
        taken_over = loader.persistent_workers and loader.sampler.current is not self.requests
        if self.batches is None or taken_over or (epoch, step) != self.next_at:
            self.plans = deque()
            self.requests = loader.sampler.current = _requests(
                self.indices, self.plans, epoch, step
            )
            self.batches = iter(loader)
        batch = next(self.batches, _END)
        if batch is _END:
            if self.plans:  # torch takes that error for the end, and so would the user
                raise RuntimeError("the dataset or collate_fn raised StopIteration")
            return None
        plan, self.next_at = self.plans.popleft(), (epoch, step + 1)
        padded = isinstance(plan.batch, tuple)
        plan.batch = (batch, torch.from_numpy(plan.batch[1])) if padded else batch
        return plan

    def pause(self) -> None:
        self.batches = None  # its workers end with it, unless they are persistent


_END = object()


def _requests(indices: Loader, plans: deque[Plan], epoch: int, step: int) -> Iterator[Request]:
    while (plan := indices.planner.plan(epoch, step)) is not None:
        plans.append(indices.make(plan))
        rows = plan.batch[0] if isinstance(plan.batch, tuple) else plan.batch
        last, step = plan.last, step + 1
        yield Request(rows, plan.places(), plan.epoch, plan.step)
        if last:
            return
