"""Listing folders in an order that is the same on every machine."""

import os
from collections.abc import Callable


def files_under(
    folder: str, skips: Callable[[str], bool], above: tuple[str, ...] = ()
) -> list[str]:
    """Their paths from `folder`, sorted, less any file or folder whose name `skips` holds for.

    Links are followed, but not back to a folder `above`. A broken link is listed, so that reading
    it fails, and does not lose a row in silence.
    """
    if (real := os.path.realpath(folder)) in above:
        return []
    with os.scandir(folder) as listing:
        entries = sorted((each.name, each.is_dir()) for each in listing if not skips(each.name))
    found = []
    for name, is_folder in entries:
        if is_folder:
            inside = files_under(os.path.join(folder, name), skips, (*above, real))
            found += [os.path.join(name, each) for each in inside]
        else:
            found.append(name)
    return found
