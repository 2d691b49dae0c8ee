"""The ops that follow torchvision: alone and in random programs, against the oracle."""

from statistics import NormalDist

import numpy as np
import pytest
from helpers import assert_same, joined
from image_oracle import augment, build
from test_image_pixels import pick, same_size_op, stored_oddly

import fastsampler as fs
from fastsampler._base.backend import backends, use_backend

SIZES = [(1, 1), (1, 1000), (1000, 1), (2, 3), (7, 5), (28, 28), (33, 65), (300, 4), (3, 700)]
WHITES = {"uint8": 255, "uint16": 65535}


def resizing(rng):
    size = pick(rng, (1, 1), (3, 10), (9, 7), (32, 32), (20, 70), (45, 2))
    name = pick(rng, "Resize", "RandomResizedCrop")
    return name, {"size": size, "interpolation": pick(rng, "nearest", "bilinear", "bicubic")}


def any_op(rng, shape, white, normalised):
    """One that keeps the size."""
    fill = pick(rng, 0, 1, (rng.integers(white + 1, size=shape[2])).tolist())
    warp = {"interpolation": pick(rng, "nearest", "bilinear"), "fill": fill}
    kernel = [int(min(pick(rng, 1, 3, 9, 61), 2 * side - 1)) for side in shape[1::-1]]
    affine = {"translate": (0.2, 0.1), "scale": (0.5, 2), "shear": (-30, 20, -5, 40)}
    ops = [
        ("RandomRotation", {"degrees": 180, **warp, "center": pick(rng, None, [1, 2.5])}),
        ("RandomAffine", {"degrees": 30, **affine, **warp}),
        ("GaussianBlur", {"kernel_size": kernel, "sigma": pick(rng, (0.1, 2), (5, 20))}),
        ("RandomErasing", {"p": 0.8, "value": fill}),
    ]
    if not normalised and shape[2] in (1, 3, 4):
        name, most = pick(rng, "brightness", "contrast", "saturation"), pick(rng, 0.9, 30)
        ops += [
            ("ColorJitter", {name: most}),
            ("ColorJitter", {"hue": 0.5}),
            ("RandomGrayscale", {"p": 0.7}),
            ("RandomSolarize", {"threshold": 0.43 * white, "p": 0.7}),
            ("TrivialAugmentWide", warp),
            ("TrivialAugmentWide", warp),
            ("RandAugment", {"num_ops": 1, "magnitude": 17, **warp}),
        ]
    return pick(rng, *ops)


def program(rng, shape, white, length):
    ops, normalised = [], False
    for _ in range(length):
        kind = rng.integers(10 if length > 1 else 6)
        if kind < 2:
            ops.append(resizing(rng))
            shape = (*ops[-1][1]["size"], shape[2])
        elif kind == 6:
            ops.append(("Normalize", rng.random(shape[2]), rng.random(shape[2]) + 0.3))
            normalised = True
        elif kind == 7:  # a released op, whose fill is in the input's units even when normalised
            ops.append(same_size_op(rng, shape, white > 1, normalised, depth=2))
        elif kind == 8:
            ops.append(("RandomOrder", [any_op(rng, shape, white, normalised) for _ in range(2)]))
        else:
            ops.append(any_op(rng, shape, white, normalised))
    return ops


class Case:
    def __init__(self, seed, kind, length):
        rng = np.random.default_rng(seed)
        shape = (*pick(rng, *SIZES), pick(rng, 1, 2, 3, 3, 3, 3, 4, 5))
        self.white = WHITES.get(kind, 1)
        self.images = (rng.random((3, *shape)) * (self.white + (self.white > 1))).astype(kind)
        self.masks = rng.integers(1, 9, (3, *shape[:2], 1)).astype(pick(rng, "u1", "i2", "i8"))
        self.ops, self.seed = program(rng, shape, self.white, length), seed
        self.rng = rng

    def run(self, layout="HWC", fused=True, ragged=False):
        given = [self.images, self.masks]
        if layout.startswith("CHW"):
            given = [array.transpose(0, 3, 1, 2) for array in given]
        ops = list(map(build, self.ops))
        if ragged:  # which must end at one size
            given, size = list(map(fs.Ragged.from_rows, given)), self.run()[0].shape[1:3]
            ops.append(fs.image.CenterCrop(size))
        sampler = fs.Dataset(*[x if ragged else stored_oddly(self.rng, x) for x in given]).batch(3)
        sampler = sampler if fused else sampler.map(lambda *fields: fields)
        fields = sampler.augment(*ops, seed=self.seed, layout=layout, masks=[1]).next_batch()
        return [f.transpose(0, 2, 3, 1) if layout.endswith("CHW") else f for f in fields]

    def share_wrong(self, tolerance):
        """Of the pixels and of the masks. One just between two others may come from either."""
        expected, expected_masks = augment(self.images, self.masks, self.ops, self.seed, 0)
        images, masks = self.run()
        if images.dtype.kind == "u":
            images, expected = images / self.white, expected.clip(0, 1)
        return (abs(images - expected) > tolerance).mean(), (masks != expected_masks).mean()


TOLERANCES = {"uint16": 1e-3, "float16": 3e-3, "float32": 1e-3, "float64": 1e-9}


@pytest.mark.parametrize("kind", ["uint8", *TOLERANCES])
def test_each_op_gives_the_oracles_pixels_at_odd_sizes(kind):
    for seed in range(250):
        case = Case(seed, kind, 1)
        (name, options), tolerance = case.ops[0], TOLERANCES.get(kind)
        if kind == "uint8":  # torchvision's own cutting down to whole levels is amplified
            most = max([v for v in options.values() if name == "ColorJitter"], default=1)
            tolerance = (1.5 + most) / 255
            if options.get("interpolation") == "bicubic":  # it is clipped between the passes
                case.images = case.images // 2 + 64
        elif kind != "float64" and name == "ColorJitter":
            tolerance *= 3
        assert max(case.share_wrong(tolerance)) < 0.005, (seed, case.ops)


def test_random_programs_give_the_oracles_pixels():
    checked = 0
    for seed in range(300):
        case = Case(seed, "float64", 4)
        text = str(case.ops)
        # What overshoots is clipped if a change of colour needs that. And a rounding error that
        # meets a step, as in an equalised flat patch, moves a whole level.
        if "bicubic" not in text and "Augment" not in str(case.ops[1:]):
            checked += 1
            assert max(case.share_wrong(2e-4)) < 0.005, (seed, case.ops)
    assert checked > 100


@pytest.mark.parametrize("kind", ["uint8", "uint16", "float32", "float64"])
def test_random_programs_give_the_same_bytes_by_every_way_on_every_backend(kind):
    before = fs.backend()
    for seed in range(200 if kind == "uint8" else 50):
        case = Case(seed, kind, 5)
        expected = case.run()
        try:
            for name in backends():
                use_backend(name)
                layout = pick(case.rng, "HWC", "CHW", "HWC->CHW", "CHW->HWC")
                for got, wanted in zip(
                    case.run(layout, *case.rng.random(2) < 0.5), expected, strict=True
                ):
                    assert got.tobytes() == wanted.tobytes(), (seed, name, layout, case.ops)
        finally:
            use_backend(before)


@pytest.mark.parametrize("side", [48, 61, 224])
def test_a_batch_too_large_for_the_cache_is_stored_as_small_ones_are(backend, side):
    images = np.random.default_rng(0).integers(
        256, size=(1_100_000 // side**2, 70, 90, 3), dtype=np.uint8
    )
    turned = [fs.image.Resize((side, side)), fs.image.RandomRotation(20, "bilinear")]
    choice = fs.image.RandomChoice(
        fs.image.RandomResizedCrop(side),
        [*turned, fs.image.RandomFlip()],
        [*turned, fs.image.RandomBrightness(0.2)],
        fs.image.RandomCrop(side, 99),
    )
    for ops in [choice], [choice, fs.image.Normalize([0.4, 0.5, 0.6], 0.2)]:
        samplers = fs.Dataset(images).batch(len(images)), fs.Dataset(images).batch(5)
        whole, parts = (
            s.augment(*ops, seed=0, layout="HWC->CHW", dtype="float32") for s in samplers
        )
        assert np.array_equal(whole.next_batch(), joined(parts))


def changed(images, *ops, dtype=np.uint8, **options):
    data = fs.Dataset(np.array(images, dtype))
    return data.batch(len(data)).augment(*ops, seed=0, **options).next_batch()


def test_resizing_is_antialiased_and_centred(backend):
    resize = fs.image.Resize
    assert changed([[[255, 0, 0] * 3]], resize((1, 3)))[0, 0, 1] == 85
    assert changed([[[0, 100]]], resize((1, 4))).tolist() == [[[0, 25, 75, 100]]]
    assert changed([[range(6)]], resize((1, 2), "nearest")).tolist() == [[[1, 4]]]
    sampler = fs.Dataset(np.zeros((1, 1, 6)), np.uint8([[[0, 7, 7, 7, 255, 255]]])).batch(1)
    assert sampler.augment(resize((1, 2)), masks=[1]).next_batch()[1].tolist() == [[[7, 255]]]


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_a_flat_image_stays_flat_at_any_scale(backend, interpolation):
    for size in (3, 2), (37, 50), (39, 51), (76, 75), (299, 200), (700, 333):
        flat = np.broadcast_to(np.uint8([255, 1, 127]), (1, 300, 200, 3))
        ops = fs.image.Resize(size, interpolation), fs.image.GaussianBlur(3)
        assert_same(changed(flat, *ops), np.broadcast_to(flat[:, :1, :1], (1, *size, 3)))
    for size in range(1, 130, 4):
        assert_same(changed(flat, fs.image.GaussianBlur(size, size / 4)), flat)


def test_half_of_the_crops_are_wide():
    y, x = np.mgrid[:200, :200]
    crop = fs.image.RandomResizedCrop(40, ratio=(1 / 4, 4), interpolation="nearest")
    spans = np.ptp(changed([np.dstack([y, x, x])] * 1000, crop), axis=(1, 2))
    assert 0.45 < (spans[:, 1] > spans[:, 0]).mean() < 0.55


def test_a_policy_at_no_strength_changes_no_flat_image():
    assert (changed(np.full((300, 4, 4, 3), 200), fs.image.RandAugment(magnitude=0)) == 200).all()


def test_float_images_that_a_filter_overshoots_may_still_change_colour():
    checks = np.indices((1, 8, 8)).sum(0) % 2
    bicubic = fs.image.Resize(19, "bicubic")
    assert changed(checks, bicubic, dtype=np.float32).max() > 1
    assert changed(checks, bicubic, fs.image.RandomGrayscale(), dtype=np.float32).max() >= 1
    assert changed(checks, bicubic, fs.image.RandomGrayscale(1), dtype=np.float32).max() == 1
    for op in fs.image.ColorJitter(0.1), fs.image.TrivialAugmentWide():
        with pytest.raises(ValueError, match=r"float images in 0\.\.1"):
            changed(255 * checks, bicubic, op, dtype=np.float32)


def test_fills_are_normalised_values_after_normalize():
    normalize, grey = fs.image.Normalize(0.5, 0.25), np.full((9, 8, 8), 255)
    for op in fs.image.RandomErasing(1, value=-1.5), fs.image.RandomRotation((45, 45), fill=-1.5):
        assert set(np.unique(changed(grey, normalize, op))) == {-1.5, 2}


def test_erasing_with_noise_is_normal():
    erasing = fs.image.RandomErasing(1, value="random")
    images = changed(np.full((200, 32, 32, 3), 255), fs.image.Normalize(0, 0.01), erasing)
    noise = images[images < 99]
    assert len(noise) > 50_000
    shares = np.arange(1, 200) / 200
    below = np.sort(noise).searchsorted(list(map(NormalDist().inv_cdf, shares))) / len(noise)
    assert abs(below - shares).max() < 2.2 / len(noise) ** 0.5  # Kolmogorov's bound at 1e-4
    assert len(np.unique(noise)) > 0.99 * len(noise)


def test_random_apply_takes_its_ops_so_often():
    apply = fs.image.RandomApply([fs.image.RandomSolarize(1, 1), fs.image.RandomFlip(1)], 0.3)
    rows = changed([[[1, 2]]] * 3000, apply).reshape(-1, 2)
    assert np.unique(rows, axis=0).tolist() == [[1, 2], [253, 254]]
    assert 0.27 < (rows[:, 0] > 1).mean() < 0.33


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_a_centre_crop_after_a_resize_has_the_pixels_of_the_whole(backend, dtype, interpolation):
    rng = np.random.default_rng(0)
    for _ in range(60):
        given, size = rng.integers(1, 150, 2), rng.integers(1, rng.choice([12, 90]), 2)
        images = rng.integers(256, size=(2, *given, rng.integers(1, 5))).astype(dtype)
        resize = fs.image.Resize(size.tolist(), interpolation)
        crop = fs.image.CenterCrop(rng.integers(1, size + 1).tolist())
        batches = fs.Dataset(images).batch(2)
        apart = batches.augment(resize).augment(crop).next_batch()
        assert np.array_equal(batches.augment(resize, crop).next_batch(), apart)
