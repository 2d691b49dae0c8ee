"""The ops that follow torchvision, in plain Python: the steps that each draws, and their pixels.

A step has the parameters of torchvision's function, so that it can be handed to that instead.
"""

import itertools
import math

import numpy as np
from oracle import below, fold, uniform

GEOMETRY = ("window", "resize", "affine")


class Draws:
    def __init__(self, key, number):
        self.key, self.counter = fold(key, number), itertools.count()
        self.coin = uniform(key, 64 * number)

    def between(self, low, high):
        return low + (high - low) * uniform(self.key, next(self.counter))

    def below(self, bound):
        return below(self.key, next(self.counter), bound)

    def box(self, size, scale, ratio):
        area = size[0] * size[1] * self.between(*scale)
        wideness = math.exp(self.between(*map(math.log, ratio)))
        return round(math.sqrt(area / wideness)), round(math.sqrt(area * wideness))


def about(value, middle=0, low=-math.inf):
    return value if np.iterable(value) else (max(middle - value, low), middle + value)


def Resize(_, own, size, interpolation="bilinear", max_size=None):
    if not np.iterable(size):
        size = own if size is None else [side * size // min(own) for side in own]
        if max_size and (size is own or max(size) > max_size):
            size = [max(side * max_size // max(size), 1) for side in size]
    yield "resize", tuple(size), interpolation


def RandomResizedCrop(
    d, own, size, scale=(0.08, 1), ratio=(3 / 4, 4 / 3), interpolation="bilinear"
):
    for _ in range(10):
        height, width = d.box(own, scale, ratio)
        if 0 < height <= own[0] and 0 < width <= own[1]:
            top, left = d.below(own[0] - height + 1), d.below(own[1] - width + 1)
            break
    else:
        height = max(round(min(own[1] / ratio[0], own[0])), 1)
        width = max(round(min(own[0] * ratio[1], own[1])), 1)
        top, left = (own[0] - height) // 2, (own[1] - width) // 2
    yield "window", top, left, height, width
    yield "resize", size, interpolation


def RandomAffine(
    d,
    own,
    degrees,
    translate=(0, 0),
    scale=(1, 1),
    shear=(0,) * 4,
    interpolation="nearest",
    fill=0,
    center=None,
):
    angle = d.between(*about(degrees))
    moves = [
        round(d.between(-most, most) * side)
        for most, side in zip(translate, own[::-1], strict=True)
    ]
    factor, slants = d.between(*scale), [d.between(*shear[:2]), d.between(*shear[2:])]
    yield "affine", angle, moves, factor, slants, interpolation, fill, center


def RandomRotation(d, own, **options):
    step, angle, *rest = next(RandomAffine(d, own, **options))
    yield step, -angle, *rest


def ColorJitter(d, _, brightness=0, contrast=0, saturation=0, hue=0):
    factors = {"brightness": brightness, "contrast": contrast, "saturation": saturation}
    left = [(name, about(value, 1, 0)) for name, value in factors.items()] + [("hue", about(hue))]
    while left:
        chosen = d.below(len(left))
        (name, interval), left[chosen] = left[chosen], left[-1]
        left.pop()
        if (amount := d.between(*interval)) != (name != "hue"):
            yield name, amount


def RandomGrayscale(d, _, p=0.1):
    yield from [("grey",)] * (d.coin < p)


def RandomSolarize(d, _, threshold, p=0.5):
    yield from [("solarize", threshold)] * (d.coin < p)


def GaussianBlur(d, _, kernel_size, sigma=(0.1, 2.0)):
    yield "blur", kernel_size, d.between(*sigma)


def RandomErasing(d, own, p=0.5, scale=(0.02, 0.33), ratio=(0.3, 3.3), value=0):
    for _ in range(10 * (d.between(0, 1) < p)):
        height, width = d.box(own, scale, [1 / each for each in ratio])
        if height < own[0] and width < own[1]:
            top, left = d.below(own[0] - height + 1), d.below(own[1] - width + 1)
            yield "erase", top, left, height, width, value
            return


def policy(d, count, level, bins, most, interpolation="nearest", fill=0):
    for _ in range(count):
        change, drawn = d.below(14), d.below(bins) if level is None else level
        strength = drawn / (bins - 1)
        signed = strength * (1 if d.below(2) else -1)
        slant = math.degrees(math.atan(most["shear"] * signed))
        moves = [int(side * signed * (1 + 1e-12)) for side in most["moves"]]
        factor, rest = 1 + most["factor"] * signed, (interpolation, fill)
        yield [
            ("identity",),
            ("affine", 0, [0, 0], 1, [slant, 0], *rest, [0, 0]),
            ("affine", 0, [0, 0], 1, [0, slant], *rest, [0, 0]),
            ("affine", 0, [moves[0], 0], 1, [0, 0], *rest, None),
            ("affine", 0, [0, moves[1]], 1, [0, 0], *rest, None),
            ("affine", -most["degrees"] * signed, [0, 0], 1, [0, 0], *rest, None),
            ("brightness", factor),
            ("saturation", factor),
            ("contrast", factor),
            ("sharpness", factor),
            ("posterize", round(8 - most["bits"] * strength)),
            ("solarize_share", 1 - strength),
            ("autocontrast",),
            ("equalize",),
        ][change]


def RandAugment(d, own, num_ops=2, magnitude=9, num_magnitude_bins=31, **options):
    moves = [150 / 331 * side for side in own[::-1]]
    most = {"shear": 0.3, "moves": moves, "degrees": 30, "factor": 0.9, "bits": 4}
    return policy(d, num_ops, magnitude, num_magnitude_bins, most, **options)


def TrivialAugmentWide(d, _, num_magnitude_bins=31, **options):
    most = {"shear": 0.99, "moves": [32, 32], "degrees": 135, "factor": 0.99, "bits": 6}
    return policy(d, 1, None, num_magnitude_bins, most, **options)


DRAWERS = {
    each.__name__: each
    for each in (
        Resize, RandomResizedCrop, RandomAffine, RandomRotation, ColorJitter, RandomGrayscale,
        RandomSolarize, GaussianBlur, RandomErasing, RandAugment, TrivialAugmentWide,
    )
}  # fmt: skip


def drawn(name, options, key, number, size):
    return list(DRAWERS[name](Draws(key, number), size, **options))


def resampling(given, size, interpolation):
    """The matrix that resizes one axis."""
    centres, scale = (np.arange(size)[:, None] + 0.5) * given / size, max(given / size, 1)
    if interpolation == "nearest":
        return (np.arange(given) == centres // 1).astype(float)
    x = abs(np.arange(given) + 0.5 - centres) / scale
    cubic = np.where(x < 1, 1.5 * x**3 - 2.5 * x**2 + 1, -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2)
    weights = np.maximum(1 - x, 0) if interpolation == "bilinear" else cubic * (x < 2)
    return weights / weights.sum(1, keepdims=True)


def colours(change):
    """A change of the colour channels, which leaves alpha alone and clips."""

    def step(x, unit, _, *details):
        changed = change(
            x[..., :3], *details, **({"unit": unit} if change.__name__ == "solarize" else {})
        )
        return np.dstack([np.broadcast_to(changed, x[..., :3].shape).clip(0, 1), x[..., 3:]])

    return staticmethod(step)


def grey(x):
    return x @ [[0.2989], [0.587], [0.114]] if x.shape[2] == 3 else x


class InNumPy:
    """Each step takes an (H, W, C) image, the input's number for 1, and whether it is a mask."""

    @staticmethod
    def identity(x, *_):
        return x

    @staticmethod
    def window(x, _, __, top, left, height, width):
        return x[top : top + height, left : left + width]

    @staticmethod
    def resize(x, unit, is_mask, size, interpolation):
        interpolation = "nearest" if is_mask else interpolation
        down, across = (resampling(x.shape[at], size[at], interpolation) for at in (0, 1))
        return np.einsum("yh,hwc,xw->yxc", down, x, across, optimize=True)

    @staticmethod
    def affine(x, unit, is_mask, angle, moves, scale, slants, interpolation, fill, center):
        (turn, along_x, along_y), size = np.radians([angle, *slants]), np.array(x.shape[1::-1])
        rotation = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        shears = np.array([[1, 0], [-np.tan(along_y), 1]]) @ [[1, -np.tan(along_x)], [0, 1]]
        pivot = (size / 2 if center is None else np.array(center)) - 0.5
        places = np.dstack(np.meshgrid(*map(np.arange, size))) - pivot - moves
        places = places @ np.linalg.inv(scale * np.array(rotation) @ shears).T + pivot

        def at(cells):
            inside = ((cells >= 0) & (cells < size)).all(2, keepdims=True)
            columns, rows = np.moveaxis(cells.clip(0, size - 1).astype(int), 2, 0)
            return np.where(inside, x[rows, columns], 0 if is_mask else np.divide(fill, unit))

        if is_mask or interpolation == "nearest":
            return at(np.floor(places + 0.5))
        corners = (np.floor(places) + step for step in itertools.product((0, 1), (0, 1)))
        return sum(at(each) * (1 - abs(places - each)).prod(2, keepdims=True) for each in corners)

    @staticmethod
    def blur(x, _, __, kernel_size, sigma):
        for axis, size in zip((1, 0), kernel_size, strict=True):
            weights = np.exp(-((np.arange(size) - size // 2) ** 2) / (2 * sigma**2))
            padded = np.pad(
                x, [(size // 2,) * 2 if at == axis else (0, 0) for at in range(3)], "reflect"
            )
            x = np.lib.stride_tricks.sliding_window_view(padded, size, axis) @ (
                weights / weights.sum()
            )
        return x

    @staticmethod
    def erase(x, unit, _, top, left, height, width, value):
        x = x.copy()
        x[top : top + height, left : left + width] = np.divide(value, unit)
        return x

    @colours
    def brightness(x, factor):
        return x * factor

    @colours
    def contrast(x, factor):
        return x * factor + grey(x).mean() * (1 - factor)

    @colours
    def saturation(x, factor):
        return x * factor + grey(x) * (1 - factor)

    @colours
    def grey(x):
        return grey(x)

    @colours
    def hue(x, turns):
        import colorsys

        def turned(pixel):
            hue, *rest = colorsys.rgb_to_hsv(*pixel)
            return colorsys.hsv_to_rgb((hue + turns) % 1, *rest)

        return (
            x
            if x.shape[2] < 3
            else np.reshape([turned(p) for p in x.reshape(-1, 3).tolist()], x.shape)
        )

    @colours
    def sharpness(x, factor):
        smooth = x.copy()
        if min(x.shape[:2]) > 2:
            around = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (0, 1)).sum((3, 4))
            smooth[1:-1, 1:-1] = (around + 4 * x[1:-1, 1:-1]) / 13
        return x * factor + smooth * (1 - factor)

    @colours
    def posterize(x, bits):
        return np.minimum(x * 2**bits // 1, 2**bits - 1) / 2**bits

    @colours
    def solarize(x, threshold, unit):
        return np.where(x >= threshold / unit, 1 - x, x)

    @colours
    def solarize_share(x, share):
        return np.where(x >= share, 1 - x, x)

    @colours
    def autocontrast(x):
        least, spread = x.min((0, 1)), np.ptp(x, (0, 1))
        return np.where(spread > 0, (x - least) / np.where(spread > 0, spread, 1), x)

    @colours
    def equalize(x):
        def equalized(levels):
            step = np.count_nonzero(levels < levels.max()) // 255
            darker = np.sort(levels, None).searchsorted(levels)
            return np.minimum((darker + step // 2) // step, 255) if step else levels

        return np.dstack([equalized(plane) for plane in np.moveaxis(x * 255.999 // 1, 2, 0)]) / 255
