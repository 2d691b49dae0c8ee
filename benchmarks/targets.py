"""A workload's result, and the targets that it is held to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

OURS, FLOOR = "fastsampler", "floor"


class Verdict(NamedTuple):
    target: str
    measured: str = ""
    # None where the peer was skipped, or memory cannot be read.
    met: bool | None = None


@dataclass
class Result:
    name: str
    per: str
    # Each contender's best time for a row or a call.
    seconds: dict[str, float]
    peers: list[str]
    padding_percent: dict[str, float]
    peak_mb: float | None
    verdicts: list[Verdict] = field(default_factory=list)

    def fastest(self, names: Iterable[str]) -> str | None:
        return min(names, key=self.seconds.__getitem__, default=None)

    def ratio(self, name: str) -> float:
        """How many times as fast as that contender fastsampler is."""
        return self.seconds[name] / self.seconds[OURS]


Target = Callable[[Result], Verdict]


def faster(factor: float, than: str = "numpy", *, or_floor: bool = False) -> Target:
    """At least `factor` times as fast as the best contender whose name starts with `than`.

    With `or_floor`, it is enough to be within 15% of the floor.
    """

    def judge(result: Result) -> Verdict:
        target = f"{factor:.3g}x {than}{' or floor +15%' if or_floor else ''}"
        rival = result.fastest(name for name in result.seconds if name.startswith(than))
        if rival is None:
            return Verdict(target)
        ratio = result.ratio(rival)
        if ratio < factor and or_floor and FLOOR in result.seconds:
            _, distance, near = near_floor(15)(result)
            return Verdict(target, f"{ratio:.2f}x, {distance}", near)
        return Verdict(target, f"{ratio:.2f}x", ratio >= factor)

    return judge


def near_floor(percent: float) -> Target:
    def judge(result: Result) -> Verdict:
        over = 100 * (1 / result.ratio(FLOOR) - 1)
        return Verdict(f"floor +{percent}%", f"floor {over:+.1f}%", over <= percent)

    return judge


def under_seconds(limit: float) -> Target:
    return lambda result: _under(limit, result.seconds[OURS], " s")


def under_megabytes(limit: float) -> Target:
    return lambda result: _under(limit, result.peak_mb, " MB")


def under_padding(percent: float) -> Target:
    return lambda result: _under(percent, result.padding_percent[OURS], "% padding")


def _under(limit: float, value: float | None, unit: str) -> Verdict:
    target = f"under {limit:g}{unit}"
    return (
        Verdict(target) if value is None else Verdict(target, f"{value:.3g}{unit}", value < limit)
    )
