"""From a `root` argument to a dataset: search, read, and download if asked."""

import os
from collections.abc import Callable
from pathlib import Path

from ._catalog import Entry
from ._download import cache_folder, fetch
from ._search import Copy, find_copies, find_files, folders_to_search
from ._splits import Splits

Root = str | os.PathLike[str] | None


class OtherDatasetError(ValueError):
    """The files are sound, but they are not the dataset that was asked for."""


def load[E: Entry](
    entry: E, read: Callable[[E, Copy], Splits], root: Root, download: bool
) -> Splits:
    """Read the first sound copy under `root`. Failing that, download one or say what is wrong."""
    if not isinstance(root, str | os.PathLike | None):
        raise TypeError(f"root must be a path or None, got {root!r}")
    root = cache_folder() if root is None else Path(root).expanduser().absolute()
    if root.is_file() and root.name.lower().removesuffix(".gz").endswith((".csv", "ubyte")):
        raise ValueError(
            f"root must be the folder or archive of {entry.title}, got the single file {root}. For "
            "IDX files pass their folder. A CSV file is not read here: load it with "
            'numpy.loadtxt(path, "uint8", delimiter=",", skiprows=1), and reshape the pixels.'
        )
    destination = root / entry.names[0]
    refusal = None
    for copy in find_copies(entry, root):
        try:
            return read(entry, copy)
        except ValueError as error:
            # A download may replace damaged files, but not another dataset's.
            if isinstance(error, OtherDatasetError) and _same_folder(copy[0].parent, destination):
                raise
            refusal = refusal or error
    if download and not root.is_file():
        return read(entry, fetch(entry, destination))
    raise refusal or FileNotFoundError(_describe_search(entry, root))


def _same_folder(folder: Path, other: Path) -> bool:
    return other.exists() and folder.samefile(other)


def _describe_search(entry: Entry, root: Path) -> str:
    lines = [
        f"{entry.title} was not found in {root}" + ("." if root.exists() else " (no such path)."),
        f"Looked there and in folders and archives named {', '.join(entry.names)} for "
        + "; or ".join(", ".join(names) for names in entry.formats)
        + ".",
    ]
    for folder in folders_to_search(entry, root):
        for names in entry.formats:
            if found := find_files(folder, names):
                lines.append(f"{folder} lacks {', '.join(n for n in names if n not in found)}.")
    lines.append(
        "Pass download=True (after pip install pooch), "
        f"or save {', '.join(entry.sha256)} from {entry.url} in {root / entry.names[0]}."
    )
    return "\n".join(lines)
