"""Results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from .targets import FLOOR, OURS, Result, Verdict

_OUTCOMES = {True: "met", False: "**MISSED**", None: "skipped"}

# The verdicts of other runs, by a run's backend and then by workload.
Beside = Mapping[str, Mapping[str, Sequence[Verdict]]]


def facts(title: str, values: Mapping[str, object]) -> str:
    return f"- {title}: " + ", ".join(f"{name} {value}" for name, value in values.items())


def summary(results: Sequence[Result], beside: Beside) -> str:
    """One line a workload. The ratio is the fastest peer's time over fastsampler's."""
    rows = []
    for result in results:
        peer, seconds = result.fastest(result.peers), result.seconds
        runs = [result.verdicts, *(run.get(result.name, []) for run in beside.values())]
        rows.append(
            [
                result.name,
                duration(seconds[OURS]) + (" a call" if result.per == "call" else ""),
                f"{peer} {duration(seconds[peer])}" if peer else "",
                f"{_number(result.ratio(peer))}x" if peer else "",
                duration(seconds[FLOOR]) if FLOOR in seconds else "",
                "; ".join(verdict.target for verdict in result.verdicts),
                *("; ".join(map(_outcome, verdicts)) for verdicts in runs),
            ]
        )
    columns = ["Workload", "Time a row", "Fastest peer", "Ratio", "Floor", "Target", "Result"]
    return table([*columns, *(f"With {backend}" for backend in beside)], rows)


def misses(title: str, verdicts: Mapping[str, Sequence[Verdict]]) -> str:
    every = [(name, verdict) for name in verdicts for verdict in verdicts[name]]
    met = [verdict.met for _, verdict in every]
    tally = f"{met.count(True)} targets met, {met.count(False)} missed, {met.count(None)} skipped."
    lines = [
        f"- {name}: {verdict.measured}, for a target of {verdict.target}"
        for name, verdict in every
        if verdict.met is False
    ]
    return "\n".join([f"With {title}: {tally}", "", *lines]).strip()


def details(results: Sequence[Result]) -> str:
    """One line a contender, the fastest first."""
    rows = []
    for result in results:
        for place, name in enumerate(sorted(result.seconds, key=result.ratio)):
            time, ratio = duration(result.seconds[name]), f"{_number(result.ratio(name))}x"
            padding = f"{share:.2f}%" if (share := result.padding_percent.get(name)) else ""
            peak = f"{result.peak_mb:.1f}" if name == OURS and result.peak_mb is not None else ""
            rows.append(["" if place else result.name, name, time, ratio, padding, peak])
    return table(["Workload", "Contender", "Time", f"Over {OURS}'s", "Padding", "Peak MB"], rows)


def progress(result: Result) -> str:
    """One result as it comes, so that a run that is cut short is not lost."""
    times = ", ".join(f"{name} {duration(seconds)}" for name, seconds in result.seconds.items())
    return f"{result.name}: {times}"


def duration(seconds: float) -> str:
    unit, scale = ("ns", 1e9) if seconds < 1e-6 else ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3)
    return f"{_number(seconds * scale)} {unit}"


def table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *rows)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def _outcome(verdict: Verdict) -> str:
    return f"{_OUTCOMES[verdict.met]} {verdict.measured}".strip()


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{1 if value >= 10 else 2}f}"
