"""From a workload to its result: build, weigh, check, time, judge."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from . import checking, memory, timing
from .workload import (
    OURS,
    Batches,
    Faster,
    LessPadding,
    Smaller,
    Target,
    Under,
    Unit,
    Workload,
    is_peer,
    library,
)

_PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}


@dataclass(frozen=True)
class Score:
    """One contender's times, in the workload's unit."""

    best: float
    runs: list[float]
    peak_mb: float | None
    padding_percent: float | None = None


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: float | None
    # None where the peer was skipped, or memory cannot be read.
    met: bool | None


@dataclass(frozen=True)
class Result:
    name: str
    unit: Unit
    scores: dict[str, Score]
    fastest_peer: str | None
    # That peer's time over fastsampler's.
    ratio: float | None
    verdicts: list[Verdict]


def measure(
    name: str, workload: Workload, peers: Collection[str], rounds: int, run_seconds: float
) -> Result:
    built, peaks = {}, {}
    for contender, build in workload.contenders.items():
        if not is_peer(contender) or library(contender) in peers:
            built[contender], peaks[contender] = memory.with_peak(partial(_warmed_up, build))

    deliveries = {each: checking.summarise(built[each], workload.same) for each in built}
    if workload.same != "nothing":
        checking.require_same(deliveries)

    timers = {each: partial(workload.timer, built[each]) for each in built}
    scores = {}
    for contender, seconds in timing.interleave(timers, rounds, run_seconds).items():
        runs = [run * _scale(workload.unit, deliveries[contender]) for run in seconds]
        scores[contender] = Score(
            min(runs), runs, peaks[contender], deliveries[contender].padding_percent
        )

    fastest, ratio = _fastest(scores, is_peer)
    verdicts = [_judge(target, scores) for target in workload.targets]
    return Result(name, workload.unit, scores, fastest, ratio, verdicts)


def _warmed_up(build: Callable[[], Batches]) -> Batches:
    batches = build()
    timing.epoch_seconds(batches)
    return batches


def _scale(unit: Unit, delivery: checking.Delivery) -> float:
    time, per = unit.split("/")
    return _PER_SECOND[time] / {"row": delivery.rows, "step": delivery.steps}.get(per, 1)


def _fastest(
    scores: dict[str, Score], counts: Callable[[str], bool]
) -> tuple[str, float] | tuple[None, None]:
    name = min(filter(counts, scores), key=lambda name: scores[name].best, default=None)
    return (None, None) if name is None else (name, scores[name].best / scores[OURS].best)


def _judge(target: Target, scores: dict[str, Score]) -> Verdict:
    ours = scores[OURS]
    if isinstance(target, Under):
        return Verdict(f"under {target.limit:,g}", ours.best, ours.best < target.limit)
    if isinstance(target, LessPadding):
        share = ours.padding_percent or 0
        return Verdict(f"under {target.percent:g}% padding", share, share < target.percent)
    return (_judge_speed if isinstance(target, Faster) else _judge_size)(target, scores)


def _judge_speed(target: Faster, scores: dict[str, Score]) -> Verdict:
    _, ratio = _fastest(scores, lambda name: name.startswith(target.than))
    _, floor = _fastest(scores, lambda name: library(name) == "floor")
    met = None if ratio is None else ratio >= target.factor or (floor or 0) * target.or_floor >= 1
    return Verdict(f"{round(target.factor, 2):g}x {target.than}", ratio, met)


def _judge_size(target: Smaller, scores: dict[str, Score]) -> Verdict:
    baseline = sum(scores[name].peak_mb or 0 for name in scores if library(name) == "baseline")
    limit = target.megabytes + target.baselines * baseline
    peak = scores[OURS].peak_mb
    return Verdict(f"under {limit:.0f} MB", peak, None if peak is None else peak < limit)
