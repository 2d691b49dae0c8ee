"""What an op is to the compiler and the kernel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# In the order of the opcodes in _kernels/augment.h.
OPCODES = (
    *("InSequence", "RandomOrder", "RandomChoice", "RandomCrop", "CenterCrop", "RandomFlip"),
    *("Cutout", "RandomBrightness", "RandomContrast", "Normalize", "Standardize"),
)


class Canvas(NamedTuple):
    """What is known of the images at one point of a program."""

    height: int
    width: int
    channels: int
    from_bytes: bool


class Op:
    """One step of `Sampler.augment`. Ops are descriptions, and may be shared."""

    _opcode: str
    _random = False
    _needs_passes = False
    _normalises = False
    _inner: tuple["Op", ...] = ()
    _text = ""

    def __repr__(self) -> str:
        return f"{self._opcode}({self._text})"

    def _after(self, canvas: Canvas) -> Canvas:
        """The images that this op leaves. It refuses those that it cannot take."""
        return canvas

    def _check_units(self, normalised: bool, from_bytes: bool) -> None:
        """Refuse to stand where an image may already be `normalised`, if that would be wrong."""
        for op in self._inner:
            op._check_units(normalised, from_bytes)

    def _may_normalise(self) -> bool:
        return any(op._normalises for op in self._walk())

    def _arguments(self, canvas: Canvas) -> Sequence[float]:
        """The numbers that the kernel reads, for the channels and units of `canvas`."""
        return ()

    def _largest(self) -> int:
        """The pixels of the image that this op makes, if it sets a size."""
        return 0

    def _walk(self) -> Iterator["Op"]:
        yield self
        for op in self._inner:
            yield from op._walk()


def encode(op: Op, canvas: Canvas, numbers: Iterator[int]) -> list[float]:
    """The header that augment.h describes, the arguments, then the inner ops."""
    number, arguments = next(numbers), op._arguments(canvas)
    inner = [value for each in op._inner for value in encode(each, canvas, numbers)]
    length = 4 + len(arguments) + len(inner)
    return [OPCODES.index(op._opcode), number, length, len(arguments), *arguments, *inner]
