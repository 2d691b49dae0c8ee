"""Finding the copies of a dataset under a folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from ._catalog import Entry

# One archive, or the files of one format in the catalog's order.
Copy = list[Path]

_ARCHIVE_SUFFIXES = (".npz", ".tar", ".tgz")
# torchvision's inner folder, and Keras's outer one.
_SHARED_FOLDERS = ("raw", "datasets")
_DEEPEST = 3


def plain_name(name: str) -> str:
    """Return a name without case, punctuation or `.gz`, in which its spellings differ."""
    return re.sub(r"[-_. ]", "", name.lower().removesuffix(".gz"))


def folders_to_search(entry: Entry, root: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    """Yield the folders under `root` that are named for the dataset, innermost first, then `root`.

    No other folder is entered, so a neighbouring dataset is never read and a large root is cheap.
    """
    if not root.is_dir():
        return
    if depth:
        for folder in _children_named(root, (*entry.names, *_SHARED_FOLDERS)):
            yield from folders_to_search(entry, folder, depth - 1)
    yield root


def find_copies(entry: Entry, root: Path) -> Iterator[Copy]:
    """Yield each complete copy. Loose files come before archives, which are slower to read."""
    if root.is_file():
        yield [root]
    folders = list(folders_to_search(entry, root))
    for folder in folders:
        for names in entry.formats:
            if len(files := find_files(folder, names)) == len(names):
                yield list(files.values())
    archives = tuple(name + suffix for name in entry.names for suffix in _ARCHIVE_SUFFIXES)
    for folder in folders:
        yield from ([path] for path in _children_named(folder, archives) if path.is_file())


def find_files(folder: Path, names: tuple[str, ...]) -> dict[str, Path]:
    """Map those of `names` that `folder` holds, under any spelling, to their paths."""
    files = [path for path in _children_named(folder, names) if path.is_file()]
    # Of two spellings the larger is the unzipped one, and never a failed download's empty file.
    files.sort(key=lambda path: path.stat().st_size)
    largest = {plain_name(path.name): path for path in files}
    return {name: largest[plain_name(name)] for name in names if plain_name(name) in largest}


def _children_named(folder: Path, names: tuple[str, ...]) -> list[Path]:
    rank = {plain_name(name): place for place, name in enumerate(names)}
    children = [path for path in folder.iterdir() if plain_name(path.name) in rank]
    return sorted(children, key=lambda path: (rank[plain_name(path.name)], path))
