"""Pictures in folders and in tables look as in a viewer."""

import json
import os
import pickle

import numpy as np
import pyarrow as pa
import pytest
from helpers import assert_same, lists
from PIL import Image, ImageOps
from stores import encoded, in_parquet, noise

import fastsampler as fs
from fastsampler import image
from fastsampler.datasets import image_folder

RGB, GREY = noise(6, 9, 3), noise(6, 9)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else encoded(content))
    return root


@pytest.fixture
def seen(tmp_path):
    return lambda content, **options: image_folder(
        write(tmp_path, {"a/x.jpg": content}), **options
    )[0][0]


def test_classes_and_files_are_sorted_and_clutter_is_neither(tmp_path):
    pictures = {
        name: noise(3 + n, 4, 3, seed=n)
        for n, name in enumerate(["cat/a.jpg", "cat/b.JPG", "cat/c/d.png", "dög/a.png"])
    }
    clutter = [".ipynb_checkpoints/a.png", ".DS_Store", "cat/._a.jpg", "cat/notes.txt", "notes.txt"]
    clutter += ["__MACOSX/cat/a.jpg", "cat/.ipynb_checkpoints/a.png", "cat/Thumbs.db", "cat/a.eps"]
    write(tmp_path, dict(reversed(pictures.items())) | dict.fromkeys(clutter, b"junk"))
    os.symlink(tmp_path / "cat", tmp_path / "cat/c/loop")
    rows = pickle.loads(pickle.dumps(image_folder(tmp_path)))
    images, labels = rows.batch(9).prefetch(threads=2).next_batch()
    assert (rows.classes, labels.dtype, labels.tolist()) == (["cat", "dög"], np.int64, [0, 0, 0, 1])
    assert images.tolist() == [each.tolist() for each in pictures.values()]
    assert rows.split([2, 2], seed=0)[0].classes == rows.classes


def test_given_classes_keep_their_labels(tmp_path):
    train = image_folder(write(tmp_path / "train", {f"{c}/x.png": RGB for c in "abc"}))
    root = write(tmp_path / "val", {f"{c}/x.png": RGB for c in "ac"})
    both = fs.concat([train, image_folder(root, classes=train.classes)])
    assert both.column(1).tolist() == [0, 1, 2, 0, 2]
    with pytest.raises(ValueError, match="same categories"):
        fs.concat([train, image_folder(root)])
    with pytest.raises(ValueError, match=r"classes must name every folder.*without 'c'"):
        image_folder(root, classes=["a", "b"])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_turns_the_picture(seen, tmp_path, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    got = seen(encoded(RGB, kind, exif=exif))
    with Image.open(tmp_path / "a/x.jpg") as picture:
        assert_same(got, np.asarray(ImageOps.exif_transpose(picture)))
    if (orientation, kind) == (6, "PNG"):
        assert_same(got, np.rot90(RGB, -1))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "YCbCr", "LAB"])
@pytest.mark.parametrize("wanted", ["RGB", "L", "RGBA"])
def test_every_mode_gives_its_picture(seen, mode, wanted):
    board = (np.indices((6, 9)).sum(0) % 2 * 255).astype(np.uint8)
    got = seen(encoded(Image.fromarray(board).convert("RGB").convert(mode), "TIFF"), mode=wanted)
    assert got.shape == board.shape + {"RGB": (3,), "L": (), "RGBA": (4,)}[wanted]
    assert abs(np.atleast_3d(got)[..., :3] - board[..., None].astype(int)).max() <= 3


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        (GREY.astype(np.uint16) * 257, "PNG"),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (GREY.astype(np.uint16) * 257, "PPM"),
        (GREY.astype(np.int32) * 257, "TIFF"),
        (GREY.astype(np.float32) / 255, "TIFF"),
        (GREY.astype(np.float32), "TIFF"),
    ],
)
def test_deep_pixels_are_scaled_and_not_clipped(seen, pixels, kind):
    assert_same(seen(encoded(pixels, kind), mode="L"), GREY)


def test_transparency_is_laid_over_white_unless_the_mode_keeps_it(seen):
    pixels = np.array([[[0, 0, 0, 0], [0, 100, 0, 128], [9, 8, 7, 255]]], np.uint8)
    assert seen(pixels).tolist() == [[[255, 255, 255], [127, 177, 127], [9, 8, 7]]]
    assert_same(seen(pixels, mode="RGBA"), pixels)
    palette = Image.fromarray(np.array([[0, 1]], np.uint8), "P")
    palette.putpalette([1, 2, 3, 4, 5, 6])
    assert seen(encoded(palette, transparency=0)).tolist() == [[[255, 255, 255], [4, 5, 6]]]
    assert seen(encoded(palette), mode="P").tolist() == [[0, 1]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF"])
def test_max_side_shrinks_and_never_enlarges(seen, kind):
    ramp = np.broadcast_to(np.linspace(0, 255, 400).astype(np.uint8), (200, 400))
    small = seen(encoded(np.ascontiguousarray(ramp), kind), max_side=40, mode="L")
    assert small.shape == (20, 40)
    assert abs(small - ramp[::10, 5::10].astype(int)).max() <= 3
    assert seen(RGB, max_side=40).shape == RGB.shape


@pytest.mark.parametrize("threads", [None, 2])
def test_a_cut_file_is_named_after_all_earlier_batches(tmp_path, threads):
    files = {f"a/{n}.jpg": encoded(noise(64, 64, 3, seed=n), "JPEG") for n in range(10)}
    whole = files["a/7.jpg"]
    write(tmp_path, files | {"a/7.jpg": whole[: len(whole) // 2]})
    sampler, got = image_folder(tmp_path).batch(2), []
    sampler = sampler.prefetch(threads=threads) if threads else sampler
    with pytest.raises(ValueError, match=r"7\.jpg: image file is truncated"):
        got.extend(sampler)
    assert (len(got), sampler.position) == (3, (0, 3))
    write(tmp_path, {"a/7.jpg": whole})
    assert len(sampler.next_batch()[0]) == 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_what_is_no_picture_or_too_large_is_named(seen, monkeypatch):
    for content in (b"", b"<html>", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n"):
        with pytest.raises(ValueError, match=r"x\.jpg: it is empty, damaged, or of no format"):
            seen(content)
    for most in (40, 10):
        monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", most)
        with pytest.raises(ValueError, match=r"x\.jpg: .*pixels"):
            seen(RGB)


def test_bad_arguments_and_folders_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="a folder of pictures for each class"):
        image_folder(write(tmp_path, {"x.png": RGB}))
    for options in ({"mode": "HSV"}, {"max_side": 0}, {"classes": ["a", "a"]}):
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            image_folder(tmp_path, **options)
    with pytest.raises(ValueError, match=r"x\.heic: Pillow needs a plugin"):
        image_folder(write(tmp_path, {"a/x.heic": b"..."}))


def test_a_folder_is_augmented_as_its_arrays_are_before_and_after_save(tmp_path):
    pictures = [noise(20 + n % 5, 30 - n % 7, 3, seed=n) for n in range(30)]
    rows = image_folder(
        write(tmp_path / "in", {f"a/{n:02}.png": p for n, p in enumerate(pictures)})
    )
    saved = rows.save(tmp_path / "out")

    def batches(data):
        views = image.Views(image.RandomResizedCrop(8), image.RandomCrop(5))
        return lists(data.shuffle(seed=0).batch(7).augment(views, seed=0).prefetch(threads=2))

    assert batches(rows) == batches(saved) == batches(fs.Dataset(pictures, [0] * 30))
    assert saved.classes == ["a"]
    for data in (rows, saved):
        with pytest.raises(ValueError, match="must end at one size"):
            data.batch(2).augment(image.Normalize(0.5, 0.5))


def hub_table(pictures, feature=None):
    """As the Hugging Face hub keeps pictures."""
    cells = [{"bytes": encoded(each), "path": None} for each in pictures]
    column = pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    features = {"image": feature or {"_type": "Image"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"image": column, "label": np.arange(len(cells))}, metadata=metadata)


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
@pytest.mark.parametrize("saves", [False, True])
def test_a_column_of_pictures_of_one_size_takes_any_ops(tmp_path, shape, saves):
    x = noise(100, *shape)
    rows = fs.Dataset.from_parquet(in_parquet(hub_table(x), tmp_path / "a.parquet", 10))
    rows = rows.save(tmp_path / "saved") if saves else rows
    for ops in ([image.RandomFlip(), image.Normalize(0.5, 0.25)], [image.RandomCrop(8, padding=2)]):
        got, expected = (
            data.shuffle_chunks(40, seed=0, chunk_size=10)
            .batch(16)
            .augment(*ops, seed=0)
            .prefetch()
            for data in (rows, fs.Dataset({"image": x, "label": np.arange(100)}))
        )
        assert lists(got) == lists(expected)


def test_a_late_picture_of_another_size_or_in_colour_is_never_changed_in_silence(tmp_path):
    path = in_parquet(hub_table([GREY] * 70 + [GREY[:2], RGB]), tmp_path / "a.parquet", 10)
    rows = fs.Dataset.from_parquet(path)
    with pytest.raises(ValueError, match=r"got \(2, 9\) in column 'image', row 70 of .*a.parquet"):
        list(rows[:71].batch(8).augment(image.RandomFlip(), seed=0))
    with pytest.raises(ValueError, match=r'row 71 of .*a.parquet: it is in colour.*mode="RGB"'):
        list(rows.batch(8))
    assert_same(fs.Dataset.from_parquet(path, mode="RGB")[71]["image"], RGB)


def test_a_column_may_hold_paths_and_other_files_stay_bytes(tmp_path):
    write(tmp_path, {"x.png": RGB})
    cells = [{"bytes": None, "path": str(tmp_path / "x.png")}, {"bytes": encoded(RGB), "path": "y"}]
    assert fs.Dataset.from_table(pa.table({"x": cells})).column("x").tolist() == [RGB.tolist()] * 2
    sound = fs.Dataset.from_table(
        hub_table([RGB], {"_type": "Audio"}), fill={"image": {"path": ""}}
    )
    assert sound[0]["image"] == {"bytes": encoded(RGB), "path": ""}


def test_pictures_of_every_width_are_copied_whole(backend):
    pictures = [noise(1, width, 3) for width in range(1, 40)]
    assert fs.Dataset.from_table(hub_table(pictures)).column("image").tolist() == lists(pictures)


def test_a_column_of_plain_bytes_is_decoded_once_it_is_given_a_mode():
    table = pa.table({"x": [encoded(RGB)]})
    assert fs.Dataset.from_table(table)[0]["x"] == encoded(RGB)
    assert_same(fs.Dataset.from_table(table, mode={"x": "RGB"})[0]["x"], RGB)
