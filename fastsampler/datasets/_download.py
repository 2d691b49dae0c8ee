"""The cache folder and downloads, both left to pooch."""

import importlib.util
from pathlib import Path

from fastsampler._base.libraries import imported

from ._catalog import Entry
from ._search import Copy

RETRIES = 2


def cache_folder() -> Path:
    """Return the user's cache folder for this package, which may not exist yet."""
    pooch = imported("pooch", "pooch", "root=None (the cache folder)")
    return Path(pooch.os_cache("fastsampler"))


def fetch(entry: Entry, folder: Path) -> Copy:
    """Download into `folder`. A file gets its name only once its checksum has matched."""
    pooch = imported("pooch", "pooch", "download=True")
    registry = {name: f"sha256:{digest}" for name, digest in entry.sha256.items()}
    files = pooch.Pooch(folder, entry.url, registry, retry_if_failed=RETRIES)
    shows_progress = importlib.util.find_spec("tqdm") is not None
    return [Path(files.fetch(name, progressbar=shows_progress)) for name in registry]
