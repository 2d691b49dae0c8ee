"""Which fields of a batch one `augment` call works on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastsampler._base import checks
from fastsampler._base.casting import Number
from fastsampler._base.trees import Path, Tree, field_name
from fastsampler.image._views import ViewTuple


class Field(NamedTuple):
    number: int
    name: str
    fill: Any = 0  # of a mask


class Target(NamedTuple):
    """Some images and their masks. `view` says which they are of an earlier call's views."""

    images: Field
    masks: tuple[Field, ...]
    view: int | None


def mask_fills(masks: Any) -> tuple[tuple[Any, Any], ...]:
    """Each mask's field and its fill."""
    if isinstance(masks, Mapping) and all(isinstance(fill, Number) for fill in masks.values()):
        return tuple(masks.items())
    if not isinstance(masks, list | tuple):
        allowed = "a list or tuple of fields, or a dict of the numbers that they are padded with"
        raise TypeError(checks.refusal("masks", allowed, masks))
    return tuple((field, 0) for field in masks)


def find_targets(tree: Tree[Any], field: Any, masks: tuple[tuple[Any, Any], ...]) -> list[Target]:
    paths, wanted = tree.paths(), tree.find(field)
    if type(field) is int and field == 0:
        wanted = _outermost_views(tree.structure, paths[0])  # the first array, however deep it lies
    images = _arrays_at(tree, paths, wanted)
    others = [_arrays_at(tree, paths, tree.find(mask, "each of masks")) for mask, _ in masks]
    numbers = [number for each in (images, *others) for number in each]
    if not images or len(set(numbers)) != len(images) * (1 + len(masks)):
        raise ValueError(
            f"field and masks must name different arrays in {tree.sketch()}, "
            f"got {field!r} and {tuple(mask for mask, _ in masks)}"
        )

    def named(number: int, fill: Any = 0) -> Field:
        return Field(number, field_name(paths[number]), fill)

    return [
        Target(
            named(number),
            tuple(named(each[view], fill) for each, (_, fill) in zip(others, masks, strict=True)),
            None if paths[number] == wanted else view,
        )
        for view, number in enumerate(images)
    ]


def _outermost_views(structure: Any, path: Path) -> Path:
    for depth, key in enumerate(path):
        if isinstance(structure, ViewTuple):
            return path[:depth]
        structure = structure[key]
    return path


def _arrays_at(tree: Tree[Any], paths: list[Path], path: Path) -> list[int]:
    """The number of the array there, or of each of its views; none for any other tuple."""
    node = tree.structure
    for key in path:
        node = node[key]
    if node is not None and not isinstance(node, ViewTuple):
        return []
    return [number for number, each in enumerate(paths) if each[: len(path)] == path]
