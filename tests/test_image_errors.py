import numpy as np
import pytest

import fastsampler as fs
from fastsampler import image
from fastsampler.image import (
    CenterCrop,
    Cutout,
    Normalize,
    RandomBrightness,
    RandomChoice,
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomOrder,
    Standardize,
)

IMAGES = np.zeros((4, 8, 8, 3), np.uint8)
BRIGHT, NORMALIZE = RandomBrightness(0.1), Normalize(0.5, 0.2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RandomCrop(0), "size must be an integer in 1.."),
        (lambda: RandomCrop((1, 2, 3)), "size must be an integer, or 2 of them"),
        (lambda: RandomCrop(4, padding=-1), "padding must be"),
        (lambda: RandomCrop(4, mode="wrap"), "mode must be one of .* got 'wrap'"),
        (lambda: CenterCrop(2.5), "size must be an integer"),
        (lambda: RandomFlip(1.5), "p must be .* 0..1, got 1.5"),
        (lambda: RandomFlip(axis=1), "axis must be"),
        (lambda: Cutout(0), "size must be"),
        (lambda: RandomBrightness(63), "max_delta must be .* 0..1, got 63"),
        (lambda: RandomContrast(2, 1), "upper must be"),
        (lambda: Normalize(0.5, 0), "std must be positive"),
        (lambda: Normalize(float("nan"), 1), "mean must be a finite number"),
        (lambda: image.Resize(2**21), "size must be an integer in 1..1048576"),
        (lambda: image.Resize(None), "size must be an integer"),
        (lambda: image.Resize(8, "lanczos"), "interpolation must be one of"),
        (lambda: image.Resize(8, antialias=False), "antialias must be True"),
        (lambda: image.Resize((8, 8), max_size=9), "max_size must be"),
        (lambda: image.RandomResizedCrop(8, scale=(1, 0.5)), r"scale must be \(least, most\)"),
        (lambda: image.RandomResizedCrop(8, ratio=1), "ratio must be 2 numbers"),
        (lambda: image.RandomRotation(-5), "degrees must be"),
        (lambda: image.RandomRotation(5, "bicubic"), "one of 'nearest', 'bilinear', got"),
        (lambda: image.RandomAffine(0, translate=(4, 4)), r"translate must be .* 0\.\.1"),
        (lambda: image.RandomAffine(0, shear=90), "shear must be"),
        (lambda: image.ColorJitter(hue=0.6), "hue must be"),
        (lambda: image.GaussianBlur(4), "kernel_size must be odd"),
        (lambda: image.GaussianBlur(3, 0), "sigma must be"),
        (lambda: image.RandomErasing(value="noise"), "value must be"),
        (lambda: image.RandAugment(magnitude=31), "magnitude must be an integer in 0..30"),
        (lambda: image.RandomApply(image.Views([], [])), "Views must not stand inside"),
        (lambda: image.Views(), "number of branches"),
        (lambda: RandomOrder(), "number of ops"),
        (lambda: RandomOrder(RandomFlip), "ops must be ops from fastsampler.image"),
        (lambda: RandomChoice([], [], weights=[1]), "weights must be 2 numbers"),
    ],
)
def test_bad_op_arguments_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


REFUSED = [
    (IMAGES[:, 0, 0], [], {}, r"rows of shape \(H, W\)"),
    (IMAGES[:, :0], [], {}, r"rows of shape \(H, W\)"),
    (IMAGES.astype(np.int64), [], {}, "float images to augment, got int64.*astype"),
    (IMAGES.transpose(0, 3, 1, 2), [], {}, "at most 4 channels"),
    (IMAGES, [CenterCrop(9)], {}, "size must be at most 8 x 8"),
    (IMAGES, [RandomCrop(11, padding=1)], {}, "size must be at most 10 x 10"),
    (IMAGES, [RandomCrop(8, 8, "reflect")], {}, "padding must be less than"),
    (IMAGES, [RandomCrop(8, 1, fill=0.5)], {}, "fill must be whole numbers in 0..255"),
    (IMAGES, [Normalize((0.5, 0.5), 1)], {}, "mean must be 1 number or 3"),
    (IMAGES, [Normalize(125, 60)], {}, "mean must be at most 1 for uint8"),
    (IMAGES, [NORMALIZE], {"dtype": "uint8"}, "dtype must be a float type"),
    (IMAGES, [RandomChoice(CenterCrop(4), [])], {}, "one size"),
    (IMAGES, [RandomOrder(CenterCrop(4), RandomCrop(6, 2))], {}, "one size"),
    (IMAGES, [image.RandomSolarize(0.5)], {}, "threshold must be in 1..255"),
    (IMAGES / 255, [image.RandomSolarize(128)], {}, "threshold must be in 0..1"),
    (IMAGES, [image.RandomRotation(5, fill=0.5)], {}, "fill must be whole numbers"),
    (IMAGES, [image.RandomErasing(value="random")], {}, "must come after Normalize"),
    (IMAGES, [image.GaussianBlur(17)], {}, "less than twice the image's 8 x 8"),
    (IMAGES[..., :2], [image.ColorJitter(0.1)], {}, "grey, RGB or RGBA"),
    (IMAGES, [image.Resize(2**20)], {}, r"at most 2\*\*40 values"),
    (IMAGES[:, :1], [image.Resize(2**20)], {}, r"side must be at most 2\*\*20"),
    (IMAGES, [image.Resize((1, 2**15)), image.RandAugment()], {}, r"at most 2\*\*14"),
    (IMAGES, [], {"field": "image"}, "field must be a position or key"),
    (IMAGES, [], {"masks": [0]}, "different arrays"),
    (IMAGES, [], {"masks": [1]}, r"must be \[8, 8\] like the images"),
]


@pytest.mark.parametrize(("images", "ops", "options", "message"), REFUSED)
def test_wrong_images_are_refused_as_soon_as_they_are_known(images, ops, options, message):
    sampler = fs.Dataset(images, np.zeros((4, 7, 8))).batch(2)
    with pytest.raises((TypeError, ValueError), match=message):
        sampler.augment(*ops, seed=0, **options)
    late = sampler.map(lambda *fields: fields).augment(*ops, seed=0, **options)
    with pytest.raises((TypeError, ValueError), match=message):
        late.next_batch()


@pytest.mark.parametrize(
    ("ops", "options", "message"),
    [
        ([RandomFlip()], {"seed": None}, "seed must be given"),
        ([NORMALIZE, BRIGHT], {}, "must come before Normalize"),
        ([RandomOrder(BRIGHT, Standardize())], {}, "must come before Normalize"),
        ([RandomChoice(NORMALIZE, []), RandomContrast(1, 2)], {}, "must come before Normalize"),
        ([NORMALIZE, image.ColorJitter(0.1)], {}, "must come before Normalize"),
        ([image.Views(NORMALIZE, []), image.RandAugment()], {}, "must come before Normalize"),
        ([image.Views([], [])] * 40, {}, "the number of views"),
        ([], {"layout": "NCHW"}, "layout must be one of"),
        ([], {"dtype": "int32"}, "dtype must be a NumPy dtype or its name"),
        ([], {"masks": "mask"}, "masks must be a list"),
        ([[RandomFlip()]], {}, "ops must be ops"),
    ],
)
def test_what_no_image_could_pass_is_refused_even_for_a_stream(ops, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fs.Stream(lambda: IMAGES).batch(2).augment(*ops, **{"seed": 0, **options})


@pytest.mark.parametrize("value", [255.0, -0.1, np.nan])
@pytest.mark.parametrize(("ops", "dtype"), [([BRIGHT], None), ([], "uint8")])
def test_clipping_floats_outside_0_to_1_is_an_error_at_their_batch(value, ops, dtype):
    images = np.zeros((600, 32, 32, 3), np.float32)
    images[550, 3, 4, 1] = value
    sampler = fs.Dataset(images).batch(25).augment(*ops, seed=0, dtype=dtype).prefetch()
    with pytest.raises(ValueError, match=r"float images in 0\.\.1"):
        list(sampler)
    assert sampler.position == (0, 22)


def test_a_map_that_changes_the_number_of_images_is_refused():
    sampler = fs.Dataset(IMAGES).batch(4).map(lambda x: x[:3]).augment(NORMALIZE)
    with pytest.raises(ValueError, match="one image for each of the batch's 4 rows, got 3"):
        sampler.next_batch()


def test_a_list_of_fields_from_map_is_named_and_a_list_of_images_works():
    sampler = fs.Dataset(np.zeros((6, 4, 4), np.uint8), np.arange(6)).batch(3)
    for fields in (lambda x, y: [x, y], lambda x, y: [x, x]):
        with pytest.raises(ValueError, match="as a tuple or a dict, got a list"):
            sampler.map(fields).augment().next_batch()
    assert sampler.map(lambda x, y: list(x)).augment().next_batch().shape == (3, 4, 4)


@pytest.mark.parametrize("base", [fs.image.Op, fs.image.Standardize])
def test_an_op_of_the_users_own_is_refused_by_name(base):
    class Invert(base):
        def __call__(self, image):
            return 255 - image

    with pytest.raises(TypeError, match=r"got Invert, a subclass.*use map"):
        fs.Dataset(np.zeros((6, 4, 4), np.uint8)).batch(3).augment(Invert())
