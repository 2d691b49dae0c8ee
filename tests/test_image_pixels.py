import numpy as np
import pytest
from helpers import assert_same, joined
from image_oracle import augment, build

import fastsampler as fs
from fastsampler._base.backend import backends, use_backend
from fastsampler.image import Normalize, Standardize


def pick(rng, *options):
    return options[rng.integers(len(options))]


def random_crop(rng, shape, size, is_bytes):
    mode = pick(rng, "constant", "constant", "edge", "reflect")
    most = [side if mode == "reflect" else side + 4 for side in shape[1::-1] * 2]
    padding = [int(rng.integers(min(m, pick(rng, 1, 6, 99)))) for m in most]
    room = (shape[0] + padding[1] + padding[3], shape[1] + padding[0] + padding[2])
    size = size or tuple(int(rng.integers(max(1, side // 2), side + 1)) for side in room)
    fill = pick(rng, 0, 200, rng.integers(256, size=shape[2]))
    return "RandomCrop", size, padding, mode, fill if is_bytes else fill / 256


def same_size_op(rng, shape, is_bytes, normalised, depth=0):
    def inner():
        count = rng.integers(depth == 0, 4)
        return [same_size_op(rng, shape, is_bytes, normalised, depth + 1) for _ in range(count)]

    def flip():
        return "RandomFlip", 0.6, pick(rng, "horizontal", "horizontal", "vertical"), bool(depth % 2)

    makers = [flip, flip, lambda: ("Cutout", int(rng.integers(1, 20)))]
    makers += [lambda: random_crop(rng, shape, shape[:2], is_bytes)]
    if not normalised:
        makers += [lambda: ("RandomBrightness", 0.4), lambda: ("RandomContrast", 0.2, 1.8)]
    if depth < 2:
        makers += [lambda: ("RandomOrder", inner() or [flip()])]
        makers += [lambda: ("RandomChoice", [inner(), [], inner()], [3, 1, 2])]
    return pick(rng, *makers)()


def random_ops(rng, shape, is_bytes):
    ops, normalised = [], False
    for _ in range(rng.integers(6)):
        kind = rng.integers(10)
        if kind < 2:
            ops.append(random_crop(rng, shape, None, is_bytes))
        elif kind == 2:
            ops.append(("CenterCrop", tuple(int(rng.integers(1, s + 1)) for s in shape[:2])))
        elif kind == 3:
            ops.append(("Normalize", rng.random(shape[2]), rng.random(shape[2]) + 0.3))
        elif kind == 4:
            ops.append(("Standardize",))
        else:
            ops.append(same_size_op(rng, shape, is_bytes, normalised))
        shape = (*ops[-1][1], shape[2]) if kind < 3 else shape
        normalised |= kind in (3, 4)
    return ops, normalised


def stored_oddly(rng, array):
    """The same values under other strides."""
    kind = rng.integers(9)
    if kind == 5:
        return array[..., ::-1].copy()[..., ::-1]
    if kind == 0:
        return np.asfortranarray(array)
    if kind == 1:
        return np.flip(np.flip(array).copy())
    if kind == 2:
        return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)
    if kind == 3:
        return np.moveaxis(np.moveaxis(array, -1, 1).copy(), 1, -1)
    return array.repeat(2, axis=2)[:, :, ::2] if kind == 4 else array.copy()


class Case:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        height, width = rng.integers(1, 20), pick(rng, 1, 3, 8, 17, 28, 32, 45, 70, 140)
        shape = (int(height), width, pick(rng, 1, 2, 3, 3, 3, 4, 5, 8, 19))
        kind = pick(rng, "uint8", "uint8", "uint8", "uint16", "float32", "float16", "float64")
        pixels = rng.integers(256, size=(5, *shape))
        levels = {"uint8": pixels, "uint16": pixels * 256 + pixels // 2}.get(kind, pixels / 255)
        self.images = levels.astype(kind)
        mask_type = pick(rng, "uint8", "bool", "int16", "int32", "int64", "float32")
        self.masks = rng.integers(3, size=(5, *shape[:2], pick(rng, 1, 3))).astype(mask_type)
        self.ops, normalised = random_ops(rng, shape, kind.startswith("uint"))
        self.layout = pick(rng, "HWC", "CHW", "HWC->CHW", "CHW->HWC")
        self.dtype = pick(rng, None, None, "float32", "float16", None if normalised else "uint8")
        self.made = np.dtype(self.dtype or ("float32" if normalised else kind))
        given = [self.images, self.masks]
        if self.layout.startswith("CHW"):
            given = [array.transpose(0, 3, 1, 2) for array in given]
        self.seed, self.data = seed, fs.Dataset(*[stored_oddly(rng, array) for array in given])

    def run(self, fused=True):
        sampler = self.data.batch(3) if fused else self.data.batch(3).map(lambda *fields: fields)
        sampler = sampler.augment(
            *map(build, self.ops), seed=self.seed, layout=self.layout, dtype=self.dtype, masks=[1]
        )
        fields = map(np.concatenate, zip(*sampler.epoch(self.seed % 3), strict=True))
        return [f.transpose(0, 2, 3, 1) if self.layout.endswith("CHW") else f for f in fields]


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_pixels_agree_with_numpy_fused_or_not_on_every_backend(first):
    before = fs.backend()
    for seed in range(first, first + 100):
        case = Case(seed)
        expected, expected_masks = augment(case.images, case.masks, case.ops, seed, seed % 3)
        images, masks = case.run()
        assert images.dtype == case.made
        assert_same(masks, expected_masks)
        scale, tolerance = (255, 0.501) if case.made == np.uint8 else (1, 2e-3)
        if case.made == np.uint16:
            scale, tolerance = 65535, 0.6
        if case.made.itemsize >= 4 and case.images.dtype != np.float16:
            tolerance = 2e-4 if ("Standardize",) in case.ops else 2e-5
        rtol = 0 if scale > 1 else tolerance
        np.testing.assert_allclose(images, expected * scale, rtol, tolerance, err_msg=str(seed))
        try:
            for name in backends():
                use_backend(name)
                for fused in (True, False):
                    assert case.run(fused)[0].tobytes() == images.tobytes(), (seed, name, fused)
        finally:
            use_backend(before)


def converted(images, *ops, **options):
    return joined(fs.Dataset(images).batch(7).augment(*ops, **options))


def test_bytes_read_as_exactly_x_over_255(backend):
    images = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    floats = images.astype(np.float32) / 255
    assert_same(converted(images, dtype="float32"), floats)
    assert_same(converted(floats, dtype="uint8"), images)


def test_float16_converts_as_numpy_does(backend):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 256, 256)
    assert_same(converted(halves, dtype="float32"), halves.astype(np.float32))
    floats = np.random.default_rng(0).integers(2**32, size=(9, 99, 99), dtype=np.uint32)
    floats[::2] &= 0xFFFFF000  # many exact ties
    floats = floats.view(np.float32)
    with np.errstate(all="ignore"):
        assert_same(converted(floats, dtype="float16"), floats.astype(np.float16))


@pytest.mark.parametrize("level", [0, 1, 77, 255])
def test_a_flat_image_standardises_to_zero(backend, level):
    assert not converted(np.full((2, 31, 33, 3), level, np.uint8), Standardize()).any()


def test_a_large_image_keeps_its_precision(backend):
    images = np.random.default_rng(0).integers(250, 256, (1, 700, 900, 3), dtype=np.uint8)
    expected = (images - images.mean()) / images.std()
    np.testing.assert_allclose(converted(images, Standardize()), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("layout", "shape"),
    [(None, (4, 5)), ("CHW", (4, 5)), ("HWC->CHW", (1, 4, 5)), ("CHW->HWC", (4, 5, 1))],
)
def test_grey_images_gain_an_axis_only_under_an_arrow_and_masks_never(layout, shape):
    grey = np.arange(40, dtype=np.uint8).reshape(2, 4, 5)
    images, masks = fs.Dataset(grey, grey).batch(2).augment(layout=layout, masks=[1]).next_batch()
    assert_same(images, grey.reshape(2, *shape))
    assert_same(masks, grey)


def test_misaligned_swapped_and_joined_images_give_the_same_pixels():
    images = np.random.default_rng(0).random((9, 6, 7, 3), np.float32)
    expected = converted(images, Normalize(0.5, 0.2))
    misaligned = np.frombuffer(b"\0" + images.tobytes(), np.float32, offset=1).reshape(images.shape)
    assert_same(converted(misaligned, Normalize(0.5, 0.2)), expected)
    assert_same(converted(images.astype(">f4"), Normalize(0.5, 0.2)), expected)
    parts = fs.concat([fs.Dataset(images[:4].copy()), fs.Dataset(images[4:].copy())])
    assert_same(joined(parts.batch(7).augment(Normalize(0.5, 0.2))), expected)


@pytest.mark.parametrize(("base", "step"), [(1e8, 1), (-1e12, 1), (1, 1e-9), (0, 1e200)])
def test_float64_images_keep_their_levels_through_normalising(backend, base, step):
    images = base + step * (np.arange(2 * 8 * 8 * 3) % 32).reshape(2, 8, 8, 3).astype(float)
    units = (images - base) / step
    flipped = fs.image.RandomFlip(1)
    normalised = converted(images, flipped, Normalize(base, step), seed=0)
    np.testing.assert_allclose(normalised, units[:, :, ::-1], rtol=1e-6)
    if step < 1e100:  # or the squares overflow in any arithmetic
        deviation = max(units[0].std() * step, images[0].size ** -0.5)
        expected = (units - units.mean()) * step / deviation
        np.testing.assert_allclose(converted(images, Standardize()), expected, rtol=1e-4)


@pytest.mark.parametrize("op", [fs.image.RandomBrightness(0.9), fs.image.RandomContrast(0, 3)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_colour_ops_leave_alpha_alone(backend, op, dtype):
    images = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(9, 5, 7, 4), dtype=dtype)
    changed = converted(images, op, seed=0)
    assert_same(changed[..., 3], images[..., 3])
    assert (changed[..., :3] != images[..., :3]).any()


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_crops_and_flips_of_bytes_are_the_same_stored_at_once_or_in_steps(backend, mode):
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = int(rng.integers(1, 12)), pick(rng, 4, 16, 32, *range(5, 70)), pick(rng, 1, 2, 3, 4)
        size, padding = random_crop(rng, shape, None, True)[1:3]
        padding = np.minimum(padding, np.subtract(shape[1::-1] * 2, 1)).tolist()
        size = np.minimum(size, np.add(shape[:2], padding[1::-1]) + padding[:1:-1]).tolist()
        ops = [fs.image.RandomCrop(size, padding, mode), fs.image.RandomFlip()]
        ops += [fs.image.RandomFlip(0.5, axis="vertical")]
        ops = [ops[at] for at in rng.permutation(3)]
        x, layout = rng.integers(256, size=(9, *shape), dtype=np.uint8), "HWC->CHW"
        if rng.random() < 0.3:
            x, layout = x.transpose(0, 3, 1, 2).copy(), "CHW"
        batches, last = fs.Dataset(x).batch(9), Normalize(rng.random(shape[2]), 0.3)
        in_steps = batches.augment(*ops, seed=0, layout=layout).augment(last, layout="CHW")
        at_once = batches.augment(*ops, last, seed=0, layout=layout)
        assert_same(at_once.next_batch(), in_steps.next_batch())
