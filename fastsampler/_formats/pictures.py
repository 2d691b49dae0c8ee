"""Pictures as a viewer shows them. Pillow does all of the decoding."""

import contextlib
import functools
import io
import itertools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsampler._base import checks, libraries
from fastsampler._base.memory import Pool
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._formats.pixels import write_rgb
from fastsampler._sources.decoded import Decoder
from fastsampler._sources.locks import ReaderLock

# A stored row is a picture file's bytes, or else this and its path. No picture starts so.
PATH_MARK = b"file:"
SMALL_BYTES = 1 << 13

_CHANNELS = {"RGB": (3,), "L": (), "RGBA": (4,), "LA": (2,), "P": ()}
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "I;16N", "F")
# Pillow knows these, but they are documents or data, and for some it would start another program.
_NOT_PICTURES = ("BUFR", "EPS", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF")
_EXIF_ORIENTATION = 0x0112
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_BYTES = FieldSpec(np.dtype(np.uint8))


@functools.cache
def pillow() -> Any:
    return libraries.imported("PIL.Image", "pillow", "reading pictures")


def formats() -> list[str]:
    """Those that we let Pillow try, the usual ones first."""
    pillow().init()
    known = [name for name in pillow().ID if name not in _NOT_PICTURES]
    return sorted(known, key=lambda name: name not in ("JPEG", "PNG"))


def suffixes() -> set[str]:
    allowed = {*formats(), "MPO"}  # which opens as a JPEG
    return {suffix for suffix, name in pillow().registered_extensions().items() if name in allowed}


@dataclass(frozen=True)
class Pictures(Decoder):
    """With `guessed`, nobody asked for grey, so a picture in colour must not be made grey."""

    mode: str
    max_side: int | None
    guessed: bool = False

    @classmethod
    def checked(cls, mode: Any, max_side: Any) -> Pictures:
        pillow()
        side = None if max_side is None else checks.integer("max_side", max_side, 1)
        return cls(checks.one_of("mode", mode, _CHANNELS), side)

    @classmethod
    def like(cls, examples: Iterable[bytes], max_side: Any) -> Pictures:
        """Grey if all of `examples` are, and otherwise RGB."""
        colour, modes, known = cls.checked("RGB", max_side), set(), formats()
        for stored in examples:
            # A bad picture is reported when its batch is due.
            with contextlib.suppress(Exception), _opened(stored, known) as picture:
                modes.add(picture.mode)
        return cls("L", colour.max_side, True) if modes and modes <= {*_GREY_MODES} else colour

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec(_BYTES.dtype, (None, None, *_CHANNELS[self.mode]))

    def row_bytes(self, stored_bytes: int) -> int:
        """A guess. A short row is a path, which is taken to lead to a photograph."""
        guess = 1 << 19 if stored_bytes < 200 else 8 * stored_bytes
        return min(guess, 3 * self.max_side**2) if self.max_side else guess

    def open(self) -> Callable[[Ragged, Callable[[int], str]], Ragged]:
        return _BatchDecoder(functools.partial(self._decoded, formats()), _CHANNELS[self.mode])

    def _decoded(self, known: list[str], stored: bytes) -> Any:
        with _opened(stored, known) as picture:
            if (most := pillow().MAX_IMAGE_PIXELS) and picture.width * picture.height > most:
                raise ValueError(
                    f"it must have at most PIL.Image.MAX_IMAGE_PIXELS = {most:,} pixels, "
                    f"got {picture.width} x {picture.height}"
                )
            if self.guessed and picture.mode not in _GREY_MODES:
                raise ValueError('it is in colour, but the first ones are grey. Pass mode="RGB"')
            if picture.mode in ("RGB", "L") and "transparency" not in picture.info:
                self._shrink(picture)  # before it is loaded, a JPEG can skip most of the work
            picture.load()
            turn = _turn(picture)
        picture = _in_mode(picture, self.mode)
        self._shrink(picture)
        return picture if turn is None else picture.transpose(pillow().Transpose[turn])

    def _shrink(self, picture: Any) -> None:
        if self.max_side is not None and self.mode == "P":  # classes must not be blended
            picture.thumbnail((self.max_side,) * 2, pillow().Resampling.NEAREST)
        elif self.max_side is not None:
            picture.thumbnail((self.max_side,) * 2)


class _BatchDecoder:
    """Writes each picture into the batch while it is still in cache."""

    def __init__(self, decode: Callable[[bytes], Any], channels: tuple[int, ...]) -> None:
        self.decode, self.channels, self.pool = decode, channels, Pool(_BYTES)
        self.room_per_row = 0  # what the last batch needed, and some more
        self.turns = ReaderLock.of(self)

    def __call__(self, rows: Ragged, where: Callable[[int], str]) -> Ragged:
        # Small pictures are mostly Python, and threads would only pass the GIL to and fro.
        are_small = 0 < self.room_per_row < SMALL_BYTES
        with self.turns.lock if are_small else contextlib.nullcontext():
            return self._decoded(rows, where)

    def _decoded(self, rows: Ragged, where: Callable[[int], str]) -> Ragged:
        values, offsets, shapes = self.pool.empty(self.room_per_row * len(rows)), [0], []
        for at, (start, stop) in enumerate(itertools.pairwise(rows.offsets.tolist())):
            stored = rows.values[start:stop].tobytes()
            try:
                picture = self.decode(stored)
            except MemoryError:
                raise
            except Exception as error:
                raise _unreadable(stored, where(at), error) from error
            shapes.append((picture.height, picture.width, *self.channels))
            filled = offsets[-1]
            if (end := filled + math.prod(shapes[-1])) > len(values):
                grown = self.pool.empty(min(end * len(rows) // (at + 1), 4 * end) + end // 4)
                grown[:filled] = values[:filled]
                values = grown
            if picture.mode == "RGB":
                write_rgb(values[filled:end], picture.tobytes("raw", "RGBX"))
            else:
                values[filled:end] = np.frombuffer(picture.tobytes(), np.uint8)
            offsets.append(end)
        self.room_per_row = offsets[-1] * 5 // (4 * len(rows) or 1)
        sizes = np.array(shapes, np.int64).reshape(-1, 2 + len(self.channels))
        return Ragged._of(values[: offsets[-1]], np.array(offsets, np.int64), sizes)


def _path_in(stored: bytes) -> str | None:
    return os.fsdecode(stored[len(PATH_MARK) :]) if stored.startswith(PATH_MARK) else None


def _opened(stored: bytes, known: list[str]) -> Any:
    if (path := _path_in(stored)) is not None:
        # Given a path, Pillow may map the file, and a file that shrinks would kill the process.
        with open(path, "rb", buffering=0) as file:
            stored = file.read()
    return pillow().open(io.BytesIO(stored), formats=known)


def _unreadable(stored: bytes, row: str, error: Exception) -> Exception:
    name, cause = _path_in(stored) or row, str(error)
    if isinstance(error, pillow().UnidentifiedImageError):
        cause = "it is empty, damaged, or of no format that Pillow knows"
    kind = type(error) if getattr(error, "errno", None) else ValueError
    return kind(f"cannot read the picture {name}: {cause}")


def _turn(picture: Any) -> str | None:
    try:
        return _TURNS.get(picture.getexif().get(_EXIF_ORIENTATION))
    except Exception:  # a viewer shows a picture whose EXIF is damaged
        return None


def _in_mode(picture: Any, mode: str) -> Any:
    if mode == "P":
        if picture.mode not in ("P", "L", "1"):
            raise ValueError(f'mode="P" needs a palette or 8-bit grey, got {picture.mode}')
        if picture.mode == "1":
            return pillow().fromarray(np.asarray(picture).astype(np.uint8))
        return picture
    if picture.mode[0] in "IF":
        picture = pillow().fromarray(_in_bytes(np.asarray(picture), picture.format))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        if "A" not in mode:
            picture = pillow().alpha_composite(pillow().new("RGBA", picture.size, "white"), picture)
    elif picture.mode not in ("RGB", "L"):
        picture = picture.convert("RGB")  # the one mode that all others convert to
    return picture if picture.mode == mode else picture.convert(mode)


def _in_bytes(pixels: Array, file_format: str) -> Array:
    """Deep pixels, scaled. Where the type does not say what white is, the values must."""
    if pixels.itemsize == 2 or (file_format in ("PNG", "PPM") and pixels.dtype.kind != "f"):
        black, white = 0.0, 65535.0
    else:
        finite = pixels[np.isfinite(pixels)]
        black, most = float(finite.min(initial=0)), float(finite.max(initial=0))
        usual = [1.0, 255.0, 65535.0][pixels.dtype.kind != "f" :]
        white = next((each for each in usual if most <= each), most)
    scaled = (pixels.astype(np.float64) - black) * (255 / (white - black))
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)
