"""Learn to find discs, in drawn pictures of many sizes whose masks follow every change of shape.

python examples/train_segmentation.py
"""

import time

import numpy as np
import torch
from torch import nn
from torch_helpers import convolution

import fastsampler as fs
from fastsampler import image

IGNORED, SIDE, EPOCHS = 255, 48, 3


def draw(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A reddish disc on noise, and its mask."""
    shape = rng.integers(50, 120, size=2)
    y, x = np.indices(shape) - rng.integers(shape)[:, None, None]
    mask = np.hypot(y, x) < rng.integers(15, 40)
    pixels = rng.integers(160, size=(*shape, 3)) + mask[..., None] * [90, 0, 0]
    return pixels.astype(np.uint8), mask.astype(np.int64)


rng = np.random.default_rng(0)
pictures, masks = map(fs.Ragged.from_rows, zip(*[draw(rng) for _ in range(600)], strict=True))
train_set, test_set = fs.Dataset(pictures, masks).split([0.8, 0.2], seed=0)

normalize = image.Normalize(0.35, 0.25)
ops = [
    image.RandomResizedCrop(SIDE, scale=(0.3, 1)),
    image.RandomRotation(20, "bilinear"),
    image.RandomFlip(),
    image.ColorJitter(0.3, 0.3, 0.3),
    image.RandomApply(image.GaussianBlur(5)),
]
# The corners that a rotation uncovers belong to no class.
options = {"layout": "HWC->CHW", "masks": {1: IGNORED}}
train = train_set.shuffle(seed=0).batch(16).augment(*ops, normalize, seed=0, **options).prefetch()
test = test_set.batch(64).augment(image.Resize(SIDE), image.CenterCrop(SIDE), normalize, **options)
train, test = train.to_torch(), test.to_torch()

torch.manual_seed(0)
network = nn.Sequential(convolution(3, 16, 1), convolution(16, 16, 1), nn.Conv2d(16, 2, 1))
optimizer = torch.optim.AdamW(network.parameters(), lr=1e-2)
for epoch in range(EPOCHS):
    began = time.perf_counter()
    for images, classes in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), classes, ignore_index=IGNORED).backward()
        optimizer.step()
    with torch.no_grad():
        right = torch.cat([network(images).argmax(1) == classes for images, classes in test])
    share, seconds = right.float().mean(), time.perf_counter() - began
    print(f"epoch {epoch}: {share:.1%} of pixels right, {seconds:.1f} s")
