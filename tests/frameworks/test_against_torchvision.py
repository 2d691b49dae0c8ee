"""The image ops that are defined by torchvision give its pixels."""

import numpy as np
import pytest
import torch
from pictures import augmented, largest_difference, pictures
from PIL import Image
from torchvision import transforms
from torchvision.transforms.v2 import functional

from fastsampler.image import CenterCrop, Normalize, RandomCrop, RandomFlip


def planes(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2)


def assert_same_crops(kind, size, padding, mode="constant", fill=0):
    image = pictures(kind, 1)
    padded = functional.pad(planes(image), padding, fill, mode)[0]
    height, width = transforms.RandomCrop(size).size
    windows = padded.unfold(1, height, 1).unfold(2, width, 1).permute(1, 2, 0, 3, 4).flatten(0, 1)
    copies = np.repeat(image, 40 * len(windows), axis=0)  # enough draws to meet every window
    ours = augmented(copies, RandomCrop(size, padding, mode, fill), layout="HWC->CHW")
    assert {crop.tobytes() for crop in ours} == {crop.tobytes() for crop in windows.numpy()}


@pytest.mark.parametrize("kind", ["colour", "grey", "float"])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize("padding", [0, 3, (2,), (1, 4), (1, 2, 3, 0), (13, 0, 0, 10)], ids=str)
@pytest.mark.parametrize("size", [9, (11, 12)], ids=str)
def test_random_crop_gives_every_window_of_the_padded_image_and_no_other(kind, mode, padding, size):
    assert_same_crops(kind, size, padding, mode)


@pytest.mark.parametrize(
    ("kind", "fill"),
    [("colour", 128), ("colour", (255, 0, 7)), ("grey", 9), ("float", (0.5, 0.1, -2.0))],
)
def test_fill_is_in_the_units_of_the_input(kind, fill):
    assert_same_crops(kind, 12, 2, fill=fill)


def test_center_crop_rounds_odd_margins_the_same_way(images):
    for size in [*range(1, 12), *((height, width) for height in (4, 11) for width in range(1, 15))]:
        ours = augmented(images, CenterCrop(size), layout="HWC->CHW")
        np.testing.assert_array_equal(ours, transforms.CenterCrop(size)(planes(images)))


@pytest.mark.parametrize(
    ("axis", "flip"), [("horizontal", functional.hflip), ("vertical", functional.vflip)]
)
def test_flips_mirror_the_same_axis(images, axis, flip):
    ours = augmented(planes(images), RandomFlip(1, axis=axis), layout="CHW")
    assert largest_difference(ours, flip(planes(images))) == 0


def test_normalize_is_to_tensor_then_normalize(images):
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, : images.shape[-1]]
    theirs = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, std)])
    ours = augmented(images, Normalize(mean, std), layout="HWC->CHW")
    assert largest_difference(ours, torch.stack([theirs(image) for image in images])) < 1e-6


def test_the_usual_recipe_gives_the_same_set_of_images():
    image, mean, std = pictures("colour", 1), (0.5, 0.4, 0.3), (0.2, 0.3, 0.25)
    recipe = transforms.Compose(
        [
            transforms.RandomCrop((11, 14), padding=1),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(mean, std),
        ]
    )
    torch.manual_seed(0)
    theirs = torch.stack([recipe(Image.fromarray(image[0])) for _ in range(400)]).unique(dim=0)
    ops = RandomCrop((11, 14), padding=1), RandomFlip(), Normalize(mean, std)
    ours = np.unique(augmented(np.repeat(image, 400, axis=0), *ops, layout="HWC->CHW"), axis=0)
    assert len(ours) == 3 * 3 * 2
    assert largest_difference(ours, theirs) < 1e-6
