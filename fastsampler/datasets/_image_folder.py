"""Pictures in one folder for each class."""

import os
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler._base import checks
from fastsampler._base.folders import files_under
from fastsampler._base.ragged import Ragged, offsets_of
from fastsampler._base.trees import Tree
from fastsampler._formats import pictures
from fastsampler._sources.containers import as_source
from fastsampler._sources.decoded import DecodedSource
from fastsampler._sources.table import Table
from fastsampler.dataset import Dataset

# Pictures that Pillow reads only with a plugin. To skip them would lose rows.
PLUGIN_SUFFIXES = {".heic", ".heif", ".jxl", ".avif", ".webp"}


def image_folder(
    root: str | os.PathLike[str],
    *,
    classes: Sequence[str] | None = None,
    mode: str = "RGB",
    max_side: int | None = None,
) -> Dataset:
    """A Dataset of (image, label) from the image files under `root/<class>/`. It needs Pillow.

    Classes and files are sorted by name, and `.classes` lists the classes. Hidden files and those
    that are not images are skipped. Images are uint8 and look as in a viewer: turned as their EXIF
    says, and with deeper pixels scaled to bytes. A batch of them is a `Ragged` until `augment`
    brings them to one size.

    Pillow decodes each image as it is read, which `prefetch` spreads over threads. To decode them
    only once, call `save`.

    Parameters
    ----------
    root
        The folder that holds a folder for each class. Files may lie at any depth in those.
    classes
        The class names, in the order of their labels. Give a validation set those of the training
        set. A folder that is not named is an error.
    mode
        "RGB", or "L" for grey of shape (H, W), with any transparency laid over white; "RGBA" or
        "LA" to keep it; "P" for the indices of a palette, as masks need.
    max_side
        Shrink any image whose longer side is more than this. Large JPEGs then decode faster too.

    Examples
    --------
    >>> import pathlib, tempfile, PIL.Image, fastsampler as fs
    >>> root = pathlib.Path(tempfile.mkdtemp())
    >>> (root / "cat").mkdir()
    >>> PIL.Image.new("RGB", (40, 30)).save(root / "cat" / "1.png")
    >>> photos = fs.datasets.image_folder(root)
    >>> image, label = photos[0]
    >>> image.shape, photos.classes[label]
    ((30, 40, 3), 'cat')
    """
    decoder = pictures.Pictures.checked(mode, max_side)
    if not isinstance(root, str | os.PathLike):
        raise TypeError(checks.refusal("root", "a path", root))
    folder = os.path.abspath(os.path.expanduser(root))
    with os.scandir(folder) as listing:
        found = sorted(each.name for each in listing if each.is_dir() and not _is_hidden(each.name))
    names = found if classes is None else _checked_classes(classes, found, folder)
    suffixes, present = pictures.suffixes(), set(found)
    files = [_pictures_in(folder, name, suffixes) if name in present else [] for name in names]
    if not any(files):
        raise FileNotFoundError(
            f"root must hold a folder of pictures for each class, got none in {folder}"
        )
    paths = [pictures.PATH_MARK + os.fsencode(path) for each in files for path in each]
    stored = Ragged(np.frombuffer(b"".join(paths), np.uint8), offsets_of(list(map(len, paths))))
    labels = as_source(np.arange(len(names), dtype=np.int64).repeat(list(map(len, files))), "label")
    labels.categories = tuple(names)
    table = Table.whole(Tree.of((DecodedSource(as_source(stored, "image"), decoder), labels)))
    return Dataset._unordered(table, f"image_folder({os.fspath(root)!r})")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _checked_classes(classes: Any, found: list[str], folder: str) -> list[str]:
    allowed = "a list of different names"
    if isinstance(classes, str | set | dict) or not np.iterable(classes):
        raise TypeError(checks.refusal("classes", allowed, classes))
    names = list(classes)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError(checks.refusal("classes", allowed, classes))
    if unnamed := sorted(set(found) - set(names)):
        raise ValueError(
            f"classes must name every folder in {folder}, got {reprlib.repr(names)} without "
            f"{unnamed[0]!r}. To use only some classes, choose rows by their labels afterwards."
        )
    return list(map(str, names))


def _pictures_in(root: str, name: str, suffixes: set[str]) -> list[str]:
    folder, paths = os.path.join(root, name), []
    for file in files_under(folder, _is_hidden, above=(os.path.realpath(root),)):
        if (suffix := os.path.splitext(file)[1].lower()) in suffixes:
            paths.append(os.path.join(folder, file))
        elif suffix in PLUGIN_SUFFIXES:
            raise ValueError(
                f"cannot read the picture {os.path.join(folder, file)}: Pillow needs a plugin for "
                f"{suffix} files. Register one first, or convert them."
            )
    return paths
