"""What an op is to the compiler, and the checks that ops share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

MAX_SIDE = 1 << 20


class Canvas(NamedTuple):
    """What is known of the images at one point of a program. A size that varies is 0 x 0."""

    height: int
    width: int
    channels: int
    white: int | None  # the input's largest value, which is read as 1; None for floats

    @property
    def is_known(self) -> bool:
        return self.height > 0


class Instruction(NamedTuple):
    """An op for certain images. `_kernels/image/ops*.h` have its name and its parameters'."""

    name: str
    canvas: Canvas  # that it leaves
    parameters: Mapping[str, float | Sequence[float]] = {}
    inner: Sequence[Instruction] = ()

    def max_pixels(self) -> int:
        own = self.canvas.height * self.canvas.width
        return max([own, *(each.max_pixels() for each in self.inner)])


class Op:
    """The base class of the image operations that `Sampler.augment` takes.

    An op only describes work that native code does, so one op may serve many pipelines, and you
    cannot write one in Python. For a transform of your own, use `Sampler.map_rows`.

    >>> import fastsampler as fs
    >>> isinstance(fs.image.RandomFlip(), fs.image.Op)
    True
    """

    _random = False
    _normalises = False
    _sets_size = False
    _needs_range = False  # whether float images must lie in 0..1
    _makes_views = False
    _is_written = True  # by the user, and so shown in messages
    _inner: tuple[Op, ...] = ()
    _text = ""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._text})"

    def _compile(self, canvas: Canvas) -> Instruction:
        """For the images that reach this op. It refuses those that it cannot take."""
        raise NotImplementedError

    def _check_units(self, normalised: bool, white: int | None) -> None:
        """Refuse to stand where an image may already be `normalised`, if that would be wrong."""
        for op in self._inner:
            op._check_units(normalised, white)

    def _may_normalise(self) -> bool:
        return any(op._normalises for op in self._walk())

    def _walk(self) -> Iterator[Op]:
        yield self
        for op in self._inner:
            yield from op._walk()

    def _per_channel(self, name: str, levels: list[float], canvas: Canvas) -> list[float]:
        if len(levels) not in (1, canvas.channels):
            raise ValueError(
                f"{name} must be 1 number or {canvas.channels}, one for each channel, "
                f"got {len(levels)} in {self}. Is `layout` right?"
            )
        return levels * (canvas.channels // len(levels))

    def _check_levels(self, name: str, levels: list[float], white: int | None) -> None:
        if white and any(level % 1 or not 0 <= level <= white for level in levels):
            allowed = f"whole numbers in 0..{white} for uint{white.bit_length()} images"
            raise ValueError(f"{name} must be {allowed}, got {self}")
