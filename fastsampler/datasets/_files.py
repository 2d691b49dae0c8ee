"""Opening files that may be gzipped or damaged, and saying which one is at fault."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 1 << 18
_WEB_PAGE_OPENINGS = (b"<!doctype", b"<html", b"<head", b"<?xml", b"<!--")


@contextmanager
def blame(name: object) -> Iterator[None]:
    """Turn a complaint about content into a ValueError that starts with `name`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name}: the gzip data is truncated or damaged ({error})") from error


def refuse_failed_download(content: bytes) -> None:
    """Raise if a file that starts with `content` is empty or is a server's error page."""
    if not content:
        raise ValueError("the file is empty, as after a failed download")
    if content[:256].lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(_WEB_PAGE_OPENINGS):
        raise ValueError("the file is an HTML or XML page, as after a failed download")


@contextmanager
def open_content(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`, through gzip if its first bytes say so. Errors in the block name the file."""
    with path.open("rb") as file, blame(path):
        gzipped = file.peek(2).startswith(b"\x1f\x8b")
        with gzip.GzipFile(fileobj=file) if gzipped else file as stream:
            refuse_failed_download(stream.peek(256))
            yield cast(IO[bytes], stream)


def skip_rest(stream: IO[bytes]) -> None:
    """Read to the end, where truncation shows and gzip compares its checksum."""
    while stream.read(CHUNK_BYTES):
        pass


def check_size(claimed: int, held: int) -> None:
    """Raise unless the data after a header is exactly as long as the header says."""
    if held != claimed:
        finding = f"only {held:,}: it is truncated" if held < claimed else "more"
        raise ValueError(
            f"the header claims {claimed:,} bytes of data, but the file holds {finding}"
        )


def read_flat(stream: IO[bytes], dtype: np.dtype[Any], claimed: int) -> NDArray[Any]:
    """Read the rest of a compressed stream, `claimed` bytes long, as a flat array.

    Memory grows with the bytes that arrive, because every recorded size can be wrong.
    """
    data = bytearray()
    while len(data) <= claimed and (chunk := stream.read(CHUNK_BYTES)):
        data += chunk
    check_size(claimed, len(data))
    return np.frombuffer(data, dtype)
