"""Whether a saved state and a pipeline agree on the weights of the rows that their mixes drew."""

import re
from collections.abc import Iterator

from fastsampler._engine.pipeline import Pipeline
from fastsampler._orders.order import Order
from fastsampler._orders.weighted import Mix

# As `Mix.settings` writes them: the first weights, and then each change.
_SCHEDULE = re.compile(r"(weights \w{8})((?: then weights \w{8} from row \d+)*)(?=, stop )")
_CHANGE = re.compile(r" then weights \w{8} from row (\d+)")


def as_far_as_drawn(order_text: str, pipeline: Pipeline, epoch: int, step: int) -> str:
    """The description of an order, less the changes of weights that lie ahead of this position."""
    limits = _rows_drawn(pipeline, epoch, step)

    def cut(schedule: re.Match[str]) -> str:
        drawn, changes = next(limits, None), _CHANGE.finditer(schedule[2])
        return schedule[1] + "".join(c[0] for c in changes if drawn is None or int(c[1]) < drawn)

    return _SCHEDULE.sub(cut, order_text)


def _rows_drawn(pipeline: Pipeline, epoch: int, step: int) -> Iterator[int | None]:
    """For each mix, as they stand in the description, the most that it can have drawn."""
    for epochs in reversed(pipeline.epochs):
        if epochs.steps is not None:
            epoch, step = 0, epoch * epochs.steps + step
        else:
            epoch *= epochs.repeats or 1
    if pipeline.members is None:
        yield from _drawn_within(pipeline.order, step * pipeline.batcher.size)
        return
    for member in pipeline.members.leaves:
        yield from _rows_drawn(member, epoch, step)


def _drawn_within(order: Order, rows: int | None) -> Iterator[int | None]:
    for inner in order.inners:
        yield from _drawn_within(inner, rows and order.rows_read(rows))
    if isinstance(order, Mix):
        yield rows
