"""Catching the ways in which a program would train on the same batches twice without knowing."""

import os
import sys
import warnings
import weakref
from typing import Any

from fastsampler._base.callers import caller
from fastsampler._engine import ranks
from fastsampler._engine.loop import PositionTracker
from fastsampler._engine.pipeline import Pipeline
from fastsampler._orders.order import Order


def check_undistributed(order: Order, text: str) -> None:
    group = ranks.group()
    if group and group[1] > 1 and any(each.seed is not None for each in order.walk()):
        raise RuntimeError(
            f"every rank of the group would train on the same batches of {text}. "
            "Add .distribute() to share them out, or .distribute(0, 1) if that is meant."
        )


def epochs_differ(pipeline: Pipeline) -> bool:
    return (
        any(epochs.steps for each in pipeline.walk() for epochs in each.epochs)
        or any(transform.random for each in pipeline.walk() for transform in each.transforms)
        or any(order.varies for order in pipeline.order.walk())
    )


def check_abandoned(pipeline: Pipeline, world_size: int) -> None:
    """Before a loop starts the next epoch because the current one was left unfinished."""
    if world_size > 1 and epochs_differ(pipeline):
        raise RuntimeError(
            "the last loop over this sampler was left unfinished, and if that happened on "
            "only some ranks they would now be in different epochs. Call set_epoch(epoch) "
            "before each loop, and peek with sampler.epoch(0)[0]."
        )


def _worker() -> tuple[int, bool] | None:
    """In a DataLoader's worker: how many there are, and whether each gives a whole loop."""
    data = sys.modules.get("torch.utils.data")
    info = data and data.get_worker_info()
    return (
        (info.num_workers, isinstance(info.dataset, data.IterableDataset))
        if data and info
        else None
    )


_INSTEAD = (
    "Loop over the sampler itself, with prefetch() for threads, or have it choose the indices of a "
    "map-style dataset with to_dataloader(dataset, seed=...)."
)


def check_sampler_in_worker(pipeline: Pipeline, text: str, placed: bool) -> None:
    if (worker := _worker()) is None:
        return
    (count, iterable), is_copy = worker, pipeline.process != os.getpid()
    if not is_copy and (isinstance(pipeline.ranks, tuple) or not iterable):
        return
    if count > 1 and (iterable or not placed):
        raise RuntimeError(
            f"each of the DataLoader's {count} workers would give the same batches of {text}. "
            f"{_INSTEAD} To share batches among the workers, call "
            "distribute(info.id, info.num_workers) and set_epoch(epoch) in the worker."
        )
    if not placed and epochs_differ(pipeline):
        raise RuntimeError(
            f"each epoch's new worker would start its own {text} at epoch 0. {_INSTEAD} Or call "
            "set_epoch(epoch) before each loop over the DataLoader."
        )


def check_rows_in_worker(order: Order, text: str, process: int) -> None:
    count, iterable = _worker() or (0, False)
    if iterable and process != os.getpid() and (count > 1 or any(o.varies for o in order.walk())):
        raise RuntimeError(
            f"every worker of the DataLoader, in every epoch, would give the same rows of {text}. "
            f"Call batch(size). {_INSTEAD} Or make each worker's own rows in the worker."
        )


def calling_site() -> object:
    """The line of the user's code that is calling into the package."""
    _, frame = caller()
    return frame.f_code, frame.f_lasti


# For each random order, the sampler that each line last built on it. None once it has warned.
_built: weakref.WeakKeyDictionary[Order, dict[object, Any] | None] = weakref.WeakKeyDictionary()


def warn_of_replay(order: Order, site: object, owner: object, tracker: PositionTracker) -> None:
    """As a new sampler starts at epoch 0: did the same line build one that it has replaced?"""
    random = [each for each in order.walk() if each.varies]
    if not random or (built := _built.setdefault(random[0], {})) is None:
        return
    earlier, built[site] = built.get(site), (weakref.ref(owner), tracker)
    if earlier is not None and earlier[0]() is None and not earlier[1].placed:
        epoch, step, ended = earlier[1].snapshot()
        if epoch == 0 and (ended or step > 1):
            _built[random[0]] = None
            warnings.warn(
                "this sampler was built anew on rows that were shuffled earlier, so it starts at "
                "epoch 0 again and repeats that order and its draws. Build it once, outside the "
                "epoch loop, or call set_epoch(epoch) on it before its loop.",
                stacklevel=3,
            )
