"""The image ops in float64 NumPy on one (H, W, C) image. An op is (name, arguments...).

One that follows torchvision is (name, its keyword arguments), and `image_steps` draws its steps.
"""

import itertools

import image_steps
import numpy as np
from oracle import MASK, below, fold, stage_key, uniform

from fastsampler import image


def build(op):
    """The product's op for a description."""
    name, *args = op
    if name in image_steps.DRAWERS:
        return getattr(image, name)(**args[0])
    if name == "RandomOrder":
        return image.RandomOrder(*map(build, args[0]))
    if name == "RandomChoice":
        return image.RandomChoice(*[list(map(build, ops)) for ops in args[0]], weights=args[1])
    if name == "RandomFlip":
        return image.RandomFlip(args[0], axis=args[1], alternate=args[2])
    return getattr(image, name)(*args)


def numbered(op, numbers):
    number, name = next(numbers), op[0]
    if name in ("InSequence", "RandomOrder"):
        return number, op, [numbered(inner, numbers) for inner in op[1]]
    if name == "RandomChoice":
        return number, op, [numbered(("InSequence", ops), numbers) for ops in op[1]]
    return number, op, []


class Run:
    def __init__(self, pixels, mask, key, row_key, parity):
        self.unit = self.input_unit = {"uint8": 255, "uint16": 65535}.get(pixels.dtype.name, 1)
        self.x, self.mask = pixels.astype(np.float64) / self.unit, mask
        self.key, self.row_key, self.parity = key, row_key, parity

    def apply(self, node):
        number, (name, *args), inner = node
        if name not in image_steps.DRAWERS:
            return getattr(self, name)(64 * number, inner, *args)
        for step, *details in image_steps.drawn(name, args[0], self.key, number, self.x.shape[:2]):
            method = getattr(image_steps.InNumPy, step)
            self.x = method(self.x, self.unit, False, *details)
            if step in image_steps.GEOMETRY:
                self.mask = method(self.mask, 1, True, *details).astype(self.mask.dtype)

    def move(self, fn):
        self.x, self.mask = fn(self.x), fn(self.mask)

    def recolour(self, x):
        self.x = np.clip(np.dstack([x[..., :3], self.x[..., 3]]) if x.shape[2] == 4 else x, 0, 1)

    def InSequence(self, draw, inner, _):
        for node in inner:
            self.apply(node)

    def RandomOrder(self, draw, inner, _):
        left = list(inner)
        for i in range(len(inner)):
            chosen = below(self.key, draw + i, len(left))
            self.apply(left[chosen])
            left[chosen] = left[-1]
            left.pop()

    def RandomChoice(self, draw, inner, _, weights):
        edges = np.cumsum(weights) / np.sum(weights)
        self.apply(inner[np.searchsorted(edges, uniform(self.key, draw), "right")])

    def RandomCrop(self, draw, _, size, padding, mode, fill):
        left, top, right, bottom = padding
        widths = [(top, bottom), (left, right), (0, 0)]
        inside = np.pad(np.ones_like(self.x, bool), widths)
        self.move(lambda x: np.pad(x, widths, mode))
        if mode == "constant":
            self.x = np.where(inside, self.x, np.divide(fill, self.input_unit))
        y = below(self.key, draw, self.x.shape[0] - size[0] + 1)
        x = below(self.key, draw + 1, self.x.shape[1] - size[1] + 1)
        self.move(lambda a: a[y : y + size[0], x : x + size[1]])

    def CenterCrop(self, draw, _, size):
        y, x = (round((self.x.shape[axis] - size[axis]) / 2) for axis in (0, 1))
        self.move(lambda a: a[y : y + size[0], x : x + size[1]])

    def RandomFlip(self, draw, _, p, axis, alternate):
        drawn = uniform(self.row_key if alternate else self.key, draw) < p
        if drawn ^ (alternate and self.parity):
            self.move(lambda a: np.flip(a, 1 if axis == "horizontal" else 0))

    def Cutout(self, draw, _, size):
        y, x = (below(self.key, draw + axis, self.x.shape[axis]) - size // 2 for axis in (0, 1))
        self.x = self.x.copy()
        self.x[max(y, 0) : y + size, max(x, 0) : x + size] = 0

    def RandomBrightness(self, draw, _, delta):
        self.recolour(self.x + delta * (2 * uniform(self.key, draw) - 1))

    def RandomContrast(self, draw, _, lower, upper):
        mean, factor = self.x.mean((0, 1)), lower + (upper - lower) * uniform(self.key, draw)
        self.recolour((self.x - mean) * factor + mean)

    def Normalize(self, draw, _, mean, std):
        self.x, self.unit = (self.x - mean) / std, 1

    def Standardize(self, draw, _):
        x = self.x * self.unit
        self.x, self.unit = (x - x.mean()) / max(x.std(), x.size**-0.5), 1


def augment(images, masks, ops, seed, epoch):
    """Unshuffled (N, H, W, C) images in 0..1 or normalised units, and their masks."""
    key, program = stage_key(seed, "augment"), numbered(("InSequence", ops), itertools.count())
    runs = [
        Run(pixels, mask, fold(fold(key, epoch), row), fold(key ^ MASK, row), epoch % 2)
        for row, (pixels, mask) in enumerate(zip(images, masks, strict=True))
    ]
    for run in runs:
        run.apply(program)
    return np.stack([run.x for run in runs]), np.stack([run.mask for run in runs])
