"""What an op is to the compiler, and the checks that ops share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fastsampler._base import checks, conversion

MAX_SIDE = 1 << 20

Levels = float | Sequence[float]


class Canvas(NamedTuple):
    """What is known of the images at one point of a program."""

    height: int
    width: int
    channels: int
    white: int | None  # the input's largest value, which is read as 1; None for floats


class Instruction(NamedTuple):
    """An op for certain images. `_kernels/image/ops.h` has its name and its parameters' names."""

    name: str
    canvas: Canvas  # that it leaves
    parameters: Mapping[str, float | Sequence[float]] = {}
    inner: Sequence["Instruction"] = ()

    def max_pixels(self) -> int:
        own = self.canvas.height * self.canvas.width
        return max([own, *(each.max_pixels() for each in self.inner)])


class Op:
    """One step of `Sampler.augment`. Ops are descriptions, and may be shared."""

    _random = False
    _normalises = False
    _sets_size = False
    _inner: tuple["Op", ...] = ()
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

    def _walk(self) -> Iterator["Op"]:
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


def checked_levels(name: str, value: Any) -> list[float]:
    values = conversion.as_array(value, name).reshape(-1).tolist()
    if not values:
        raise ValueError(checks.refusal(name, "a number, or one for each channel", value))
    return [checks.real(name, level) for level in values]
