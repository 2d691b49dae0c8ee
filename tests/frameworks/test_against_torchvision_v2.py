"""The ops named after torchvision's v2 transforms give its pixels, and draw as it does."""

import inspect
import itertools
import os

import image_steps
import numpy as np
import pytest
import torch
from oracle import fold, stage_key
from pictures import augmented, pictures
from scipy import stats
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as F

import fastsampler as fs

KEY = fold(stage_key(0, "augment"), 0)


def steps_of(name, options, place, size):
    return image_steps.drawn(name, options, fold(KEY, place), 1, size)


def in_torchvision(x, step, *details):
    if step == "resize":
        size, mode = details[0], InterpolationMode(details[1].replace("nearest", "nearest-exact"))
        if x.dtype == torch.uint8 and details[1] == "bicubic" and x.shape[2] > 4 * size[1]:
            # Its bytes are clipped between the two passes, and ours only up to a shrink by 4.
            return F.resize(x.float(), list(size), mode).clip(0, 255).round()
        return F.resize(x, list(size), mode)
    if step == "affine":
        angle, moves, scale, slants, mode, fill, center = details
        # With a fill, torchvision fades a bilinear rim twice.
        options = {"fill": fill or None, "center": center, "interpolation": InterpolationMode(mode)}
        return F.affine(x, float(angle), moves, scale, slants, **options)
    white = 255 if x.dtype == torch.uint8 else 1
    return {
        "identity": lambda: x,
        "window": lambda *box: F.crop(x, *box),
        "blur": lambda size, sigma: F.gaussian_blur(x, list(size), [sigma] * 2),
        "erase": lambda *box: F.erase(x, *box[:4], torch.tensor(box[4]).reshape(-1, 1, 1)),
        "grey": lambda: F.rgb_to_grayscale(x, len(x)),
        "solarize_share": lambda share: F.solarize(
            x, float(np.float32(share)) * white - 1e-4 * (white > 1)
        ),
    }.get(step, lambda *rest: (getattr(F, f"adjust_{step}", None) or getattr(F, step))(x, *rest))(
        *details
    )


@pytest.fixture(scope="module", params=["real", "real floats", "large", "noise", "grey"])
def photos(request):
    if request.param in ("noise", "grey"):
        return pictures("colour" if request.param == "noise" else "grey", 120)
    if request.param == "large":
        from sklearn.datasets import load_sample_images

        return np.stack([each[100:301, 200:437] for each in load_sample_images().images] * 20)
    if not (folder := os.environ.get("FASTSAMPLER_DATA")):
        pytest.skip("FASTSAMPLER_DATA is not set")
    images = fs.datasets.cifar10(f"{folder}/cifar10")[1][0][:120]
    return images if request.param == "real" else images.astype(np.float32) / 255


# The op, its arguments, and how many levels of 255 its bytes may differ by.
CASES = [
    *[
        ("Resize", {"size": size, "interpolation": mode}, levels)
        for size in [(7, 5), (24, 50), (300, 9), 20]
        for mode, levels in [("nearest", 0), ("bilinear", 1), ("bicubic", 2)]
    ],
    ("Resize", {"size": 20, "max_size": 21}, 1),
    ("Resize", {"size": None, "max_size": 21}, 1),
    ("RandomResizedCrop", {"size": (32, 32)}, 1),
    ("RandomResizedCrop", {"size": (20, 9), "scale": (0.9, 1), "ratio": (3, 4)}, 1),
    ("RandomRotation", {"degrees": 180, "fill": 1}, 0),
    ("RandomRotation", {"degrees": (5, 50), "interpolation": "bilinear", "center": [3, 9]}, 1),
    *[
        (
            "RandomAffine",
            {
                "degrees": 40,
                "translate": (0.1, 0.3),
                "scale": (0.5, 2),
                "shear": (-20, 9, -5, 30),
                "interpolation": mode,
            },
            levels,
        )
        for mode, levels in [("nearest", 0), ("bilinear", 1)]
    ],
    *[("ColorJitter", {name: 0.5}, 1) for name in ("brightness", "contrast", "saturation", "hue")],
    ("ColorJitter", {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}, 6),
    ("RandomGrayscale", {"p": 0.5}, 1),
    ("RandomSolarize", {"threshold": 128}, 0),
    ("GaussianBlur", {"kernel_size": (9, 5)}, 1),
    ("GaussianBlur", {"kernel_size": (21, 21), "sigma": (0.5, 9)}, 1),
    ("RandomErasing", {"value": 1}, 0),
    ("TrivialAugmentWide", {}, 1),
    ("TrivialAugmentWide", {"interpolation": "bilinear"}, 1),
    ("RandAugment", {"num_ops": 1, "magnitude": 22, "fill": 1}, 1),
]


@pytest.mark.parametrize(("name", "options", "levels"), CASES, ids=str)
def test_pixels_are_torchvisions_for_the_drawn_parameters(photos, name, options, levels):
    is_float = photos.dtype.kind == "f"
    if is_float and "threshold" in options:
        options = {"threshold": 0.5}
    ours = augmented(photos, getattr(fs.image, name)(**options), layout="HWC->CHW")
    for place, (photo, got) in enumerate(zip(photos, ours, strict=True)):
        x, steps = (
            torch.from_numpy(photo).permute(2, 0, 1),
            steps_of(name, options, place, photo.shape[:2]),
        )
        for step in steps:
            x = in_torchvision(x, *step)
        wrong = abs(got.astype(float) - x.numpy()) > (2e-5 if is_float else levels)
        if name == "ColorJitter" and not is_float:
            assert abs(got.astype(float) - x.numpy()).mean() < 1
        # A pixel that lies just between two others may be read from either.
        may_tie = any(step[0] in ("affine", "resize") and "nearest" in step for step in steps)
        if may_tie and wrong.mean() > 0.01:
            assert ties(photo.shape[:2], steps[-1]), (place, steps)
        else:
            assert wrong.mean() <= 0.01 * may_tie, (place, steps)


def ties(size, step):
    """Whether whole lines of pixels lie just between two others."""
    if step[0] == "resize":
        return any(
            ((2 * np.arange(new) + 1) * old % (2 * new) == 0).any()
            for old, new in zip(size, step[1], strict=True)
        )
    return step[1] % 45 == 0


@pytest.mark.parametrize(
    "options", [{"size": 9}, {"size": 20, "max_size": 21}, {"size": None, "max_size": 8}]
)
def test_one_size_keeps_the_aspect_ratio_as_torchvision_does(options):
    for shape in itertools.product([11, 14, 30], [14, 23, 37]):
        ours = augmented(np.zeros((1, *shape), np.uint8), fs.image.Resize(**options))
        assert ours.shape == v2.Resize(**options)(torch.zeros(1, *shape)).shape


def test_masks_move_as_torchvisions():
    masks = pictures("grey", 40)[..., 0] % 5
    options = {"degrees": 40, "scale": (0.5, 2), "interpolation": "bilinear"}
    sampler = fs.Dataset(pictures("colour", 40), masks).batch(40)
    _, ours = sampler.augment(fs.image.RandomAffine(**options), seed=0, masks={1: 255}).next_batch()
    for place, mask in enumerate(masks):
        ((_, *details, _, _, _),) = steps_of("RandomAffine", options, place, mask.shape)
        assert (
            F.affine(tv_tensors.Mask(mask), *details, fill=255).numpy() != ours[place]
        ).sum() <= 1


DRAWS, SIZE = 3000, (30, 47)


def assert_alike(ours, theirs):
    for column, other in zip(np.transpose(ours), np.transpose(theirs), strict=True):
        assert stats.ks_2samp(column, other, method="asymp").pvalue > 1e-4


def both_draws(name, **options):
    torch.manual_seed(0)
    theirs, image = getattr(v2, name)(**options), [torch.zeros(3, *SIZE)]
    ours = [steps_of(name, options, place, SIZE) for place in range(DRAWS)]
    return ours, [theirs.make_params(image) for _ in range(DRAWS)]


@pytest.mark.parametrize("options", [{}, {"scale": (0.8, 1), "ratio": (0.25, 4)}], ids=str)
def test_crops_are_drawn_alike(options):
    ours, theirs = both_draws("RandomResizedCrop", size=8, **options)
    assert_alike([steps[0][1:] for steps in ours], [list(each.values()) for each in theirs])


def test_erased_boxes_are_drawn_alike():
    ours, theirs = both_draws("RandomErasing", p=1, scale=(0.02, 0.9), ratio=(0.2, 1.5))
    boxes = [[each[key] for key in "ijhw"] for each in theirs if each["v"] is not None]
    assert_alike([steps[0][1:5] for steps in ours if steps], boxes)


def test_affine_maps_are_drawn_alike():
    options = {"translate": (0.1, 0.3), "scale": (0.5, 2), "shear": (-20, 9, -5, 30)}
    ours, theirs = both_draws("RandomAffine", degrees=(-10, 40), **options)
    assert_alike(
        [np.hstack(s[0][1:5]) for s in ours], [np.hstack(list(p.values())) for p in theirs]
    )


def test_jitter_is_drawn_alike():
    options = {"brightness": 1.5, "contrast": (0.5, 0.7), "saturation": 0.4, "hue": 0.1}
    ours, theirs = both_draws("ColorJitter", **options)
    assert_alike(
        [
            [*map(dict(steps).get, options), *[list(options).index(n) for n, _ in steps]]
            for steps in ours
        ],
        [[*[p[f"{name}_factor"] for name in options], *p["fn_idx"].tolist()] for p in theirs],
    )


@pytest.mark.parametrize("name", ["RandAugment", "TrivialAugmentWide"])
def test_a_policy_gives_images_that_are_distributed_alike(name):
    """Whole images, so that the strengths are checked against torchvision's own tables."""
    torch.manual_seed(0)
    y, x = np.mgrid[:24, :40]
    photo = np.dstack([20 + 4 * x, 30 + 8 * y, 40 + (x * y) % 150]).astype(np.uint8)
    ours = augmented(np.stack([photo] * DRAWS), getattr(fs.image, name)(), layout="HWC->CHW")
    policy, planes = getattr(v2, name)(), torch.from_numpy(photo).permute(2, 0, 1)
    theirs = np.stack([policy(planes) for _ in range(DRAWS)])

    def features(images):
        black = (images == 0).all(1)
        edges = [black[:, :12].mean((1, 2)), black[:, :, :20].mean((1, 2))]
        # Blurred a little, or a difference of rounding would move a whole heap of equal values.
        blur = np.random.default_rng(0).normal(size=(DRAWS, 8)) * ([0.5] * 6 + [0.005] * 2)
        return np.column_stack([images.mean((2, 3)), images.std((2, 3)), *edges]) + blur

    assert_alike(features(ours), features(theirs))


@pytest.mark.parametrize("name", [*image_steps.DRAWERS, "RandomApply"])
def test_arguments_and_defaults_are_torchvisions(name):
    def arguments(owner):
        parameters = inspect.signature(getattr(owner, name)).parameters
        return [
            (n, getattr(p.default, "value", p.default))
            for n, p in parameters.items()
            if n != "expand"
        ]

    assert arguments(fs.image) == arguments(v2)


def test_torchvisions_interpolation_modes_are_taken():
    for mode in InterpolationMode.BICUBIC, InterpolationMode.NEAREST_EXACT:
        made = [
            augmented(pictures("grey"), fs.image.Resize(5, each)) for each in (mode, mode.value)
        ]
        np.testing.assert_array_equal(*made)
