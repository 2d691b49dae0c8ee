"""The format of a saved state. Users keep these: every later release must still read format 1."""

from collections.abc import Mapping
from typing import Any, cast

from fastsampler._base import checks
from fastsampler._batching.batcher import Epochs
from fastsampler._batching.fixed import FixedSize, Remainder
from fastsampler._engine import schedules
from fastsampler._engine.pipeline import Pipeline

FORMAT = 1

_KEYS = ("format", "epoch", "step", "ended", "pipeline")


def identity(pipeline: Pipeline) -> dict[str, Any]:
    """What decides the global batches. World size, threads and stages do not."""
    table, order = pipeline.table, pipeline.order
    return {
        "length": None if table is None else table.selection.length,
        "subset": None if table is None else table.fingerprint(),
        "order": order.describe(),
        # As text, since some JSON readers round large numbers.
        "seed": ", ".join(str(each.seed) for each in order.walk() if each.seed is not None),
        "batch_size": pipeline.batcher.setting,
        "remainder": pipeline.batcher.remainder,
        "epochs": ", ".join(map(Epochs.describe, pipeline.epochs)),
    }


def save(identity: dict[str, Any], epoch: int, step: int, ended: bool) -> dict[str, Any]:
    return dict(zip(_KEYS, (FORMAT, epoch, step, ended, dict(identity)), strict=True))


def _differences(identity: dict[str, Any], saved: Mapping[str, Any]) -> list[str]:
    return [
        f"{name.replace('_', ' ')} is {checks.shortened(repr(value), 200)} here and "
        f"{checks.shortened(repr(saved[name]), 200)} in the state"
        for name, value in identity.items()
        if not isinstance(saved[name], type(value)) or saved[name] != value
    ]


def _as_listed(pipeline: Pipeline, identity: dict[str, Any]) -> dict[str, Any]:
    """The identity as 0.1.0 wrote it, from a checksum over every row of a scattered selection."""
    identity = dict(identity)
    for key, tables in (
        ("subset", [pipeline.table]),
        ("order", [o.table for o in pipeline.order.walk()]),
    ):
        for selection in (table.selection for table in tables if table):
            listed = selection.listed_fingerprint()
            identity[key] = identity[key].replace(selection.fingerprint, listed)
    return identity


def load(
    state: Any, pipeline: Pipeline, identity: dict[str, Any], rebatch: bool
) -> tuple[int, int, bool]:
    """The (epoch, step, ended) of a state that belongs to this pipeline."""
    if not isinstance(state, Mapping):
        raise TypeError(checks.refusal("state", "a dict from state_dict()", state))
    if "format" in state and (type(state["format"]) is not int or state["format"] != FORMAT):
        raise ValueError(checks.refusal("the state's format version", str(FORMAT), state["format"]))
    if set(state) != set(_KEYS):
        raise ValueError(f"state must have the keys {list(_KEYS)}, got {list(state)}")
    saved = state["pipeline"]
    if not isinstance(saved, Mapping) or set(saved) != set(identity):
        allowed = f"a dict with the keys {list(identity)}"
        raise ValueError(checks.refusal("the state's pipeline", allowed, saved))
    old = pipeline
    if rebatch and _differences({"batch_size": identity["batch_size"]}, saved):
        old = _with_batch_size(pipeline, saved["batch_size"])
        identity = identity | {"batch_size": old.batcher.size}
    epoch = checks.integer("the state's epoch", state["epoch"], 0)
    _check_same_pipeline(
        old, identity, saved, epoch, checked_step("the state's step", state["step"])
    )

    steps, endless, _ = old.extent()
    step = checked_step("the state's step", state["step"], steps)
    ended = checks.flag("the state's ended", state["ended"])
    if (endless and ended) or (steps and ended != (step == steps)):
        raise ValueError(f"the state's ended must be {not ended} at step {step}, got {ended}")
    if old is not pipeline:
        step, ended = _rebatched(pipeline, step * old.batcher.size, ended)
    return epoch, step, ended


def _check_same_pipeline(
    pipeline: Pipeline, identity: dict[str, Any], saved: Mapping[str, Any], epoch: int, step: int
) -> None:
    if isinstance(saved["order"], str) and saved["order"] != identity["order"]:
        identity, saved = [
            {**each, "order": schedules.as_far_as_drawn(each["order"], pipeline, epoch, step)}
            for each in (identity, saved)
        ]
    differences = _differences(identity, saved)
    if differences and all(each.startswith(("subset ", "order ")) for each in differences):
        differences = _differences(_as_listed(pipeline, identity), saved) and differences
    if differences:
        cure = ""
        if differences[0].startswith("batch size") and not _obstacle_to_rebatching(pipeline):
            cure = ". To go on at the same row, pass rebatch=True."
        elif " from row " in f"{identity['order']}{saved['order']}":
            cure = ". A mix's weights may differ only for rows that it has yet to draw."
        raise ValueError(
            f"state must come from the same pipeline, but {'; '.join(differences)}{cure}"
        )


def _obstacle_to_rebatching(pipeline: Pipeline) -> str | None:
    if pipeline.members is not None:
        return "a zip, whose members would come apart"
    if not isinstance(pipeline.batcher, FixedSize):
        return "batch_by_length, whose size decides which rows come when"
    if pipeline.batcher.remainder == "even":
        return 'remainder="even", whose steps start at other rows for each size'
    if pipeline.epochs:
        return "steps_per_epoch or a repeat after batch, whose epochs are counted in steps"
    return None


def _with_batch_size(pipeline: Pipeline, size: Any) -> Pipeline:
    if obstacle := _obstacle_to_rebatching(pipeline):
        raise ValueError(f"rebatch needs steps that start at multiples of a size, got {obstacle}")
    if isinstance(size, str):
        raise ValueError("rebatch needs the state of batch(size), got one of batch_by_length")
    size = checks.integer("the state's batch size", size, 1)
    return pipeline._replace(batcher=FixedSize(size, cast(Remainder, pipeline.batcher.remainder)))


def _rebatched(pipeline: Pipeline, row: int, ended: bool) -> tuple[int, bool]:
    """The step that starts at `row`, and whether the epoch has ended there."""
    size, steps = pipeline.batcher.size, pipeline.extent().steps
    if ended:
        return -(-row // size) if steps is None else steps, True
    if row % size:
        raise ValueError(
            f"rebatch needs a state at a whole step of the new batch size {size}, got one at row "
            f"{row}. Use a size that divides that, or save at a row that both sizes divide."
        )
    return row // size, row // size == steps


def checked_step(name: str, step: Any, steps: int | None = None) -> int:
    return checks.integer(name, step, 0, checks.MAX_ROWS if steps is None else steps)
