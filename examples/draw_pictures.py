"""Draws the manual's pictures of the image ops and of shuffling. Needs matplotlib.

python examples/draw_pictures.py docs/images
"""

import sys
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import fastsampler as fs
from fastsampler import image

OPS = [
    image.RandomCrop(32, padding=6),
    image.RandomCrop(32, padding=6, mode="reflect"),
    image.CenterCrop(20),
    image.RandomFlip(),
    image.Cutout(12),
    image.RandomBrightness(0.4),
    image.RandomContrast(0.2, 1.8),
    image.Resize(12),
    image.RandomResizedCrop(32),
    image.RandomRotation(45, "bilinear"),
    image.RandomAffine(0, (0.2, 0.2), (0.6, 1.2), 30),
    image.ColorJitter(0.4, 0.4, 0.4, 0.2),
    image.RandomGrayscale(0.5),
    image.RandomSolarize(128),
    image.GaussianBlur(9),
    image.RandomErasing(0.8),
    image.RandAugment(),
    image.TrivialAugmentWide(),
    image.RandomApply(image.RandomFlip(1)),
    image.Views(image.CenterCrop(16), image.RandomGrayscale(1)),
    image.RandomOrder(image.Cutout(12), image.RandomBrightness(0.4)),
    image.RandomChoice(image.RandomFlip(1, axis="vertical"), []),
    image.Normalize([0.3, 0.7, 0.7], 0.25),
    image.Standardize(),
]
DRAWS = 6


def boat() -> NDArray[np.uint8]:
    y, x = np.mgrid[:32, :32]
    pixels = np.stack([90 + 4 * y, 160 + 2 * y, 235 + 0 * y], axis=-1)
    pixels[y > 23] = 20, 80, 150
    pixels[np.hypot(y - 5, x - 26) < 3.5] = 255, 210, 40
    pixels[(x >= 12) & (y < 20) & (y - 5 > 1.3 * (x - 12))] = 250, 250, 240
    pixels[(x == 11) & (y > 4) & (y < 21)] = 70, 45, 25
    pixels[(y > 20) & (y < 26) & (abs(x - 14) < 31 - y)] = 200, 45, 35
    return pixels.astype(np.uint8)


def draw_ops() -> Figure:
    figure = Figure(figsize=(13, 8.6), layout="constrained")
    boats = fs.Dataset(np.stack([boat()] * DRAWS)).batch(DRAWS)
    rows = {"the input": boats.next_batch()}
    rows |= {f"{op}": boats.augment(op, seed=3).next_batch() for op in OPS}
    pairs = fs.Dataset(np.stack([boat(), 255 - boat()] * (DRAWS // 2)) / 255, [0] * DRAWS)
    mixed, _ = pairs.batch(DRAWS).mixup(classes=1, seed=1, cutmix=1).next_batch()
    rows["mixup(cutmix=1), with its negative"] = (255 * mixed).astype(np.uint8)
    halves = [half.subplots(-(-len(rows) // 2), DRAWS) for half in figure.subfigures(1, 2)]
    for (label, batch), row in zip(rows.items(), np.concatenate(halves), strict=True):
        if isinstance(batch, tuple):  # the views by turns
            batch = [view[at] for at in range(DRAWS // 2) for view in batch]
        is_float = batch[0].dtype.kind == "f"
        for axes, pixels in zip(row, batch, strict=True):
            axes.imshow(np.clip(pixels / 6 + 0.5, 0, 1) if is_float else pixels)
            axes.set(xticks=[], yticks=[])
        label = textwrap.fill(label, 36) + "\n(-3..3 shown)" * is_float
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)
    return figure


def draw_shuffles() -> Figure:
    labels = fs.Dataset(np.arange(10).repeat(1000))
    orders = {"10,000 rows sorted by class": labels}
    orders |= {f"shuffle({size}, seed=0)": labels.shuffle(size, seed=0) for size in (100, 2000)}
    in_chunks = labels.shuffle_chunks(1000, seed=0, chunk_size=100)
    orders["shuffle_chunks(1000, seed=0, chunk_size=100)"] = in_chunks
    orders["shuffle(seed=0)"] = labels.shuffle(seed=0)
    figure = Figure(figsize=(9, 6), layout="constrained")
    rows = figure.subplots(len(orders), sharex=True)
    for (title, data), axes in zip(orders.items(), rows, strict=True):
        batches = np.stack(list(data.batch(50)), axis=1)
        shown = axes.imshow(
            batches, cmap="tab10", vmin=-0.5, vmax=9.5, aspect="auto", interpolation="none"
        )
        axes.set(title=title, yticks=[])
    rows[-1].set_xlabel("step: each column is a batch of 50")
    figure.colorbar(shown, ax=rows, label="class", ticks=range(10))
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    draw_ops().savefig(folder / "ops.png", dpi=100)
    draw_shuffles().savefig(folder / "shuffles.png", dpi=100)
