"""The README's picture: rows a second on the headline workloads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .targets import OURS, Result

PANELS = {
    "mnist uint8": "MNIST: shuffle and batch",
    "cifar crop flip normalise": "CIFAR-10: crop, flip, normalise",
    "recipe TrivialAugmentWide": "CIFAR-10: TrivialAugment, erasing",
    "text padded": "Text: shuffle, pad and mask",
}


def draw(results: Sequence[Result], setting: Mapping[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.2), dpi=160, layout="constrained")
    figure.get_layout_engine().set(hspace=0.06, wspace=0.04)
    by_name = {result.name: result for result in results}
    for panel, (name, title) in zip(figure.subplots(2, 2).flat, PANELS.items(), strict=True):
        panel.set_title(title, loc="left", fontsize=11, fontweight="bold")
        _bars(panel, by_name[name])
    figure.supxlabel(
        "Thousand rows a second; longer is better. fastsampler has one thread; peers may use all.\n"
        f"{setting['processor']}, {setting['cores']} cores, {setting['backend']}",
        fontsize=9.5,
        color="#555555",
    )
    figure.savefig(path)


def _bars(panel: Any, result: Result) -> None:
    rates: dict[str, float] = {}
    for name in sorted([OURS, *result.peers], key=result.ratio):
        # People know DataLoader by name, so it is not hidden behind torch's faster loop.
        label = name if name == "torch DataLoader" else name.split()[0]
        rates.setdefault(label, 1e-3 / result.seconds[name])
    colours = ["#1668c7" if name == OURS else "#a9b1ba" for name in rates]
    bars = panel.barh(list(rates), list(rates.values()), color=colours)
    panel.bar_label(bars, fmt=lambda rate: f"{rate:,.{0 if rate >= 100 else 1}f}", padding=3)
    panel.invert_yaxis()
    panel.margins(x=0.2)
    panel.set_xticks([])
    panel.tick_params(length=0)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
