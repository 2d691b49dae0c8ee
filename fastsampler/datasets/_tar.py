"""Files from a tar archive, in one pass and without extracting them."""

from collections.abc import Container
from pathlib import Path, PurePosixPath

from ._files import CHUNK_BYTES, open_content, skip_rest


def read_members(path: Path, names: Container[str]) -> dict[str, bytes]:
    """Return the content of each file in the archive whose base name is one of `names`."""
    import tarfile  # Slow to import, and seldom needed.

    contents = {}
    with open_content(path) as stream:
        try:
            # Stream mode reads in chunks, so a false size cannot cause a large allocation.
            with tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK_BYTES) as archive:
                for member in archive:
                    if member.issparse():
                        raise ValueError(f"{member.name} is a sparse file, which is not read")
                    if member.issym() or member.islnk():
                        continue
                    if (file := archive.extractfile(member)) is None:
                        continue
                    if (name := PurePosixPath(member.name).name) in names:
                        contents[name] = file.read()
                    # Left to tarfile, skipping a member of a false size runs on past the end.
                    skip_rest(file)
        except tarfile.TarError as error:
            raise ValueError(f"not a tar archive, or a truncated one ({error})") from error
        skip_rest(stream)
    return contents
