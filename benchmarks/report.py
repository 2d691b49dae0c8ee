"""Results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from .measure import Result, Verdict
from .workload import OURS, library


def heading(setting: Mapping[str, object], peers: Mapping[str, str]) -> str:
    return "\n".join(
        f"- {title}: " + ", ".join(f"{name} {value}" for name, value in facts.items())
        for title, facts in (("Setting", setting), ("Peers", peers))
    )


def summary(results: Sequence[Result]) -> str:
    """One line a workload. Ratios are a peer's time over fastsampler's."""
    columns = ["Workload", "Unit", OURS, "Fastest peer", "Its time", "Ratio", "Floor", "Peak MB"]
    return _table([*columns, "Targets"], map(_summary_row, results))


def details(results: Sequence[Result]) -> str:
    """One line a contender, the fastest first."""
    rows = []
    for result in results:
        ranked = sorted(result.scores.items(), key=lambda item: item[1].best)
        for place, (name, score) in enumerate(ranked):
            ratio = score.best / result.scores[OURS].best
            title = "" if place else f"{result.name} ({result.unit})"
            if score.padding_percent:
                name += f" ({number(score.padding_percent)}% padding)"
            rows.append([title, name, number(score.best), _ratio(ratio), _size(score.peak_mb)])
    return _table(["Workload", "Contender", "Time", f"Over {OURS}'s", "Peak MB"], rows)


def line(result: Result) -> str:
    """One result as it comes, so that a run that is cut short is not lost."""
    times = ", ".join(f"{name} {number(score.best)}" for name, score in result.scores.items())
    return f"{result.name} ({result.unit}): {times}"


def tally(results: Sequence[Result]) -> str:
    met = [verdict.met for result in results for verdict in result.verdicts]
    return f"Targets: {met.count(True)} met, {met.count(False)} MISSED, {met.count(None)} skipped."


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"


def _summary_row(result: Result) -> list[str]:
    times = {name: score.best for name, score in result.scores.items()}
    peer = result.fastest_peer or ""
    return [
        result.name,
        result.unit,
        number(times[OURS]),
        peer,
        number(times.get(peer)),
        _ratio(result.ratio),
        number(next((times[name] for name in times if library(name) == "floor"), None)),
        _size(result.scores[OURS].peak_mb),
        "; ".join(map(_verdict, result.verdicts)),
    ]


def _verdict(verdict: Verdict) -> str:
    if verdict.met is None:
        return f"{verdict.target}: skipped"
    return f"{verdict.target}: {'met' if verdict.met else 'MISSED'} ({number(verdict.measured)})"


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{number(ratio)}x"


def _size(megabytes: float | None) -> str:
    return "" if megabytes is None else f"{megabytes:,.1f}"


def _table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [columns, *rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
