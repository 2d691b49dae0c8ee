"""The README's picture: rows per second on the headline workloads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .measure import Result
from .workload import OURS, is_peer, library

PANELS = {
    "mnist uint8": "MNIST: shuffle and batch",
    "cifar pad crop flip normalise": "CIFAR-10: crop, flip, normalise",
}


def draw(results: Sequence[Result], setting: Mapping[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [result for result in results if result.name in PANELS]
    figure = Figure(figsize=(5 * len(shown), 3.4), dpi=150, layout="constrained")
    for axes, result in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        _panel(axes, result)
    figure.supxlabel(
        "Million images a second in batches of 128; longer is better. fastsampler on one thread.\n"
        f"{setting['processor']}, {setting['cores']} cores, {setting['backend']}",
        fontsize=9,
        color="#555555",
    )
    figure.savefig(path)


def _panel(axes: Any, result: Result) -> None:
    rates: dict[str, float] = {}
    for name, score in sorted(result.scores.items(), key=lambda item: item[1].best):
        if name == OURS or is_peer(name):
            # People know DataLoader by name, so it is not hidden behind torch's faster loop.
            label = name if "DataLoader" in name else library(name)
            rates.setdefault(label, 1e3 / score.best)
    colours = ["#1668c7" if name == OURS else "#a9b1ba" for name in rates]
    bars = axes.barh(list(rates), list(rates.values()), color=colours)
    axes.bar_label(bars, fmt="{:.3g}", padding=3)
    axes.set_title(PANELS[result.name], loc="left", fontsize=11, fontweight="bold")
    axes.invert_yaxis()
    axes.margins(x=0.13)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
