"""Making one dataset, or one sampler, of several."""

import builtins
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, overload

import numpy as np

from fastsampler._base import checks
from fastsampler._base.specs import Array
from fastsampler._base.trees import Tree
from fastsampler._engine.zipping import zipped
from fastsampler._orders.streams import Gathered
from fastsampler._orders.weighted import Mix
from fastsampler._sources.table import Table
from fastsampler.dataset import Dataset
from fastsampler.sampler import Sampler
from fastsampler.stream import Stream

Stop = Literal["all", "first"]


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Join `datasets` end to end, without copying them. Do it before you shuffle.

    They must have the same fields. Narrower integers, floats and strings are widened to match the
    others; any other difference of type is an error.

    >>> import fastsampler as fs
    >>> fs.concat([fs.Dataset([1, 2]), fs.Dataset([3])]).batch(3).next_batch()
    array([1, 2, 3])
    """
    parts = _listed(datasets, (Dataset,))
    for part in parts:
        part._require_unordered("concat")
    return Dataset._unordered(
        Table.joined([part._table for part in parts]), f"concat({_names(parts)})"
    )


@overload
def mix(  # type: ignore[overload-overlap]
    datasets: Iterable[Dataset], weights: Any = None, *, seed: int, stop: Stop | None = None
) -> Dataset: ...
@overload
def mix(
    datasets: Iterable[Dataset | Stream],
    weights: Any = None,
    *,
    seed: int,
    stop: Stop | None = None,
) -> Stream: ...
def mix(
    datasets: Iterable[Dataset | Stream],
    weights: Any = None,
    *,
    seed: int,
    stop: Stop | None = None,
) -> Dataset | Stream:
    """Interleave several datasets, drawing at random which one each row comes from.

    Each source keeps its own order, so shuffle them first. To hold the proportions for a whole run,
    `repeat()` each one. The result is a Dataset if all sources are, and otherwise a Stream.

    Parameters
    ----------
    datasets
        Datasets or Streams with the same fields.
    weights
        How often each is drawn; one of weight zero is left out. By default their lengths if all
        have one, and otherwise equal. For endless sources it may be a schedule, such as `{0: first,
        5_000_000: later}`, whose keys count the rows that the mix has given. A saved state loads
        into any schedule that agrees on the rows already drawn.
    seed
        The same seed always gives the same draws.
    stop
        What happens when a source runs out. "all" goes on with the others, so weights only reorder
        the rows. "first" ends the epoch at the first draw of a source that has run out, so the mix
        has no `len`. None is "all", but is refused if a source is finite and either `weights` are
        given or another source is endless.

    Examples
    --------
    >>> import fastsampler as fs
    >>> zeros, ones = fs.Dataset([0]).repeat(), fs.Dataset([1]).repeat()
    >>> batch = fs.mix([zeros, ones], [0.8, 0.2], seed=0).batch(10_000).next_batch()
    >>> print(batch.mean().round(1))
    0.2
    """
    parts, seed = _listed(datasets, (Dataset, Stream)), checks.seed(seed)
    orders = [part._order for part in parts]
    options = f"seed={seed}"
    if stop is not None:
        options += f", stop={checks.one_of('stop', stop, ('all', 'first'))!r}"
    if weights is None:
        lengths = [order.length for order in orders]
        weights = np.ones(len(parts)) if None in lengths else np.array(lengths, np.float64)
        schedule = {0: weights}
        if stop is None and len({order.endless for order in orders}) > 1:
            raise ValueError(
                'stop must be "first" or "all" when some sources are endless and some are not, '
                'got None. Under "all" a finite source is seen once in the whole run; repeat() '
                "each source to keep them all."
            )
    else:
        schedule = _schedule(weights, len(parts))
        listed = {row: each.tolist() for row, each in schedule.items()}
        options = f"{listed if len(schedule) > 1 else listed[0]}, {options}"
        if len(schedule) > 1 and (finite := [part for part in parts if not part._order.endless]):
            raise ValueError(
                f"weights may change only over endless sources, got {finite[0]}. "
                "repeat() each source."
            )
        if stop is None and not all(order.endless for order in orders):
            raise ValueError(
                'stop must be "first" or "all" when weights cover a finite source, got None. '
                'Under "all" weights only reorder the rows; repeat() each source to keep them.'
            )
    text, tables = f"mix({_names(parts)}, {options})", [part._table for part in parts]
    if None not in tables:
        sizes = [table.selection.length for table in tables]
        order = Mix(orders, sizes, schedule, seed, stop or "all")
        return Dataset._of(Table.joined(tables), order, text)
    orders = [
        o if t is None else Gathered(t, o) for t, o in builtins.zip(tables, orders, strict=True)
    ]
    return Stream._of(None, Mix(orders, None, schedule, seed, stop or "all"), text)


def zip(samplers: Iterable[Sampler] | Mapping[Any, Sampler]) -> Sampler:
    """Take one batch from each of several samplers at every step, with one state for all.

    `samplers` is a list, tuple or dict, and a batch is a tuple or dict of theirs. An epoch is as
    long as that of the longest finite sampler, or endless if they all are. The others carry on into
    their own next epochs, so none of their batches is lost or replayed.

    Each must be unused and have a `len` or be endless, and its own position never moves. Call
    `map_rows`, `pad_sequences` and `mixup` on the samplers, and `distribute` on the result.

    >>> import fastsampler as fs
    >>> both = fs.zip([fs.Dataset.range(3).batch(1), fs.Dataset.range(2).batch(1)])
    >>> [[(int(a[0]), int(b[0])) for a, b in both] for epoch in range(2)]
    [[(0, 0), (1, 1), (2, 0)], [(0, 1), (1, 0), (2, 1)]]
    """
    allowed = "a list, tuple or dict of at least one Sampler"
    if isinstance(samplers, Sampler) or not np.iterable(samplers):
        raise TypeError(checks.refusal("samplers", allowed, samplers))
    members = Tree.of(samplers if isinstance(samplers, Mapping | tuple) else tuple(samplers))
    if not members.leaves or any(len(path) > 1 for path in members.paths()):
        raise ValueError(checks.refusal("samplers", allowed, samplers))
    for member in members.leaves:
        if not isinstance(member, Sampler):
            raise TypeError(f"samplers must be {allowed}, got a {type(member).__name__} in it")
        if member._pipeline.ranks is not None:
            problem = "undistributed; call distribute() on the zip"
        elif member._tracker.placed or member.position != (0, 0):
            problem = "new, since the zip has one position; set or load that"
        elif not (member._compiled.steps or member._compiled.endless):
            problem = "endless, or have a len above 0; add repeat() or steps_per_epoch(n)"
        else:
            continue
        raise ValueError(f"each of samplers must be {problem}. Got {member}.")
    pipeline = zipped(members.map(lambda member: member._pipeline), os.getpid())
    return Sampler(pipeline, checks.shortened(f"zip({members.sketch(repr)})"))


def _schedule(weights: Any, sources: int) -> dict[int, Array]:
    """The weights from each count of rows on, in order, less any that change nothing."""
    given = weights if isinstance(weights, Mapping) else {0: weights}
    given = {checks.integer("each key of weights", row, 0): each for row, each in given.items()}
    if 0 not in given:
        raise ValueError(checks.refusal("weights", "a schedule that starts at row 0", weights))
    schedule: dict[int, Array] = {}
    for row in sorted(given):
        now = checks.weights(given[row], sources, "dataset")
        if not schedule or (now != schedule[next(reversed(schedule))]).any():
            schedule[row] = now
    return schedule


def _names(parts: list[Any]) -> str:
    return repr(parts) if len(parts) <= 6 else f"[{parts[0]}, ..., {parts[-1]}]"


def _listed(datasets: Any, kinds: tuple[type, ...]) -> list[Any]:
    allowed = f"a list of at least one {' or '.join(kind.__name__ for kind in kinds)}"
    if isinstance(datasets, Dataset | Stream) or not np.iterable(datasets):
        raise TypeError(checks.refusal("datasets", allowed, datasets))
    parts = list(datasets)
    if not parts:
        raise ValueError(checks.refusal("datasets", allowed, parts))
    for part in parts:
        if not isinstance(part, kinds):
            raise TypeError(f"datasets must be {allowed}, got a {type(part).__name__} in it")
    return parts
