"""A batch sampler inside a DataLoader that accelerate has prepared, or that its Trainer runs."""

from typing import Any

from fastsampler._base.callers import caller, frames_in
from fastsampler._batching.by_length import LikeLength
from fastsampler._engine import guards
from fastsampler._engine.pipeline import Pipeline

_MODULE = "accelerate.data_loader"
INSTEAD = (
    "Use sampler.distribute().to_dataloader(dataset, seed=...), which prepare() leaves as it is."
)


def is_counting_its_loops() -> bool:
    """Whether a prepared DataLoader is calling `set_epoch` unasked, with its own count from 0."""
    module, frame = caller()
    return (
        module == _MODULE and frame.f_back is not None and frame.f_back.f_code.co_name == "__iter__"
    )


def is_reading() -> bool:
    return next(frames_in(_MODULE), None) is not None


def check_sharing(pipeline: Pipeline, world_size: int) -> None:
    """At the top of a loop that accelerate may be dealing out to its processes."""
    module, frame = caller()
    shard: Any = frame.f_locals.get("self") if module == _MODULE else None
    processes = getattr(shard, "num_processes", 1)
    if processes == 1:
        return
    if world_size > 1:
        raise RuntimeError(
            "accelerate would share out again the batches that distribute() has shared out, and "
            f"lose rows. {INSTEAD}"
        )
    # An evaluation in order is left to gather_for_metrics, which drops the repeats.
    rows, size = pipeline.order.length or 0, pipeline.batcher.size
    whole_steps = rows % (size if shard.split_batches else size * processes) == 0
    if isinstance(pipeline.batcher, LikeLength):  # whose batches differ in size
        raise RuntimeError(f"accelerate would repeat or lose rows of batches by length. {INSTEAD}")
    if (
        shard.even_batches
        and not (shard.drop_last or whole_steps)
        and guards.epochs_differ(pipeline)
    ):
        raise RuntimeError(f"accelerate would repeat rows to fill the last step. {INSTEAD}")


def check_trainers_epoch(epoch: int) -> None:
    """The Hugging Face Trainer cannot reach a plain DataLoader's batch sampler to resume it."""
    for _, frame in frames_in("transformers.trainer"):
        if frame.f_code.co_name == "evaluation_loop":
            return
        if isinstance(wanted := frame.f_locals.get("epoch"), int) and wanted > epoch:
            raise RuntimeError(
                f"the Trainer is in epoch {wanted}, but its DataLoader would give the batches of "
                f"epoch {epoch}. {INSTEAD}"
            )
