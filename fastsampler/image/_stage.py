"""One `augment` call: on the source itself where it can be, and otherwise on each batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsampler import _checks, _core, _fields, _structure
from fastsampler._seeds import stage_key
from fastsampler._stages import Stage
from fastsampler._structure import Path, Tree
from fastsampler.image import _program
from fastsampler.image._program import FieldType, Layout, Program
from fastsampler.image.ops import InSequence, Op


class Augment(Stage):
    def __init__(
        self,
        ops: Sequence[Op],
        seed: int | None,
        ordinal: int,
        layout: Layout | None,
        dtype: Any,
        field: Any,
        masks: Sequence[Any],
    ) -> None:
        self.ops = InSequence("ops", ops)
        self.random = any(op._random for op in self.ops._walk())
        self.needs_passes = any(op._needs_passes for op in self.ops._walk())
        if seed is None and self.random:
            raise TypeError(f"seed must be given when an op is random, got None for {self.ops}")
        self.key = 0 if seed is None else stage_key(_checks.seed(seed), "augment", ordinal)
        self.layout = (
            layout if layout is None else _checks.one_of("layout", layout, _program.LAYOUTS)
        )
        self.dtype = None if dtype is None else _pixel_type(dtype)
        if not isinstance(masks, list | tuple):
            raise TypeError(_checks.refusal("masks", "a list or tuple of fields", masks))
        self.field, self.masks = field, tuple(masks)
        # Ops in an order that no image could pass are refused now, whatever the images are.
        self.ops._check_units(normalised=False, from_bytes=False)

        options = {"seed": seed, "layout": layout, "field": field or None, "masks": masks or None}
        options["dtype"] = None if self.dtype is None else self.dtype.name
        written = [f"{name}={value!r}" for name, value in options.items() if value is not None]
        self.text = f"augment({', '.join([*map(repr, ops), *written])})"
        self._forget()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "pool": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._forget()

    def _forget(self) -> None:
        self.pool = _core.Pool()
        self.compiled: tuple[list[FieldType], list[Program]] = ([], [])

    def typed(self, fields: Tree) -> Tree:
        """The types of the fields afterwards, or None if those before are not all known."""
        paths = self._paths(fields)
        leaves = [_structure.at(fields, path) for path in paths]
        if any(leaf.dtype is None for leaf in leaves):
            return None
        types = [FieldType(leaf.dtype, leaf.row_shape) for leaf in leaves]
        for path, program in zip(paths, self._programs(paths, types), strict=True):
            fields = _structure.replaced(fields, path, program.made)
        return fields

    def fused(self, source: Tree) -> Tree:
        """A source that augments as it gathers, or None if its rows must be gathered first."""
        paths = self._paths(source)
        leaves = [_structure.at(source, path) for path in paths]
        if not all(
            isinstance(leaf, _core.ArraySource) and all(map(_is_readable, leaf.arrays))
            for leaf in leaves
        ):
            return None
        types = [FieldType(leaf.dtype, leaf.row_shape) for leaf in leaves]
        for path, leaf, program in zip(paths, leaves, self._programs(paths, types), strict=True):
            source = _structure.replaced(source, path, _core.ImageSource(leaf, program))
        return source

    def __call__(self, batch: Tree, plan: _core.Plan) -> Tree:
        paths = self._paths(batch)
        arrays = [_readable(_structure.at(batch, path), path) for path in paths]
        types = [FieldType(array.dtype, array.shape[1:]) for array in arrays]
        for path, array, program in zip(paths, arrays, self._programs(paths, types), strict=True):
            images = _core.ImageSource(_core.ArraySource(array), program, self.pool)
            batch = _structure.replaced(batch, path, images.take_all(plan))
        return batch

    def _paths(self, tree: Tree) -> list[Path]:
        """Of the images, and then of each mask."""
        first = type(self.field) is int and self.field == 0
        paths = [_structure.path_to(tree, self.field)]
        if first:
            paths[0] += _structure.paths(_structure.at(tree, paths[0]))[0]
        paths += [_structure.path_to(tree, mask, "each of masks") for mask in self.masks]
        arrays = all(_structure.is_leaf(_structure.at(tree, path)) for path in paths)
        if not arrays or len(set(paths)) < len(paths):
            raise ValueError(
                f"field and masks must name different arrays in {_structure.sketch(tree)}, "
                f"got {self.field!r} and {self.masks}"
            )
        return paths

    def _programs(self, paths: list[Path], types: list[FieldType]) -> list[Program]:
        known_types, programs = self.compiled
        if types != known_types:
            names = [_structure.field_name(path) for path in paths]
            images = _program.compile_images(
                self.ops, self.key, self.layout, self.dtype, names[0], types[0]
            )
            masks = zip(names[1:], types[1:], strict=True)
            programs = [images, *(_program.compile_mask(images, self.layout, *m) for m in masks)]
            self.compiled = types, programs
        return programs


def _pixel_type(dtype: Any) -> np.dtype[Any]:
    try:
        if np.dtype(dtype) in _program.PIXEL_TYPES:
            return np.dtype(dtype)  # type: ignore[no-any-return]
    except TypeError:
        pass
    raise ValueError(_checks.refusal("dtype", f"one of {', '.join(_program.PIXEL_TYPES)}", dtype))


def _is_readable(array: np.ndarray[Any, Any]) -> bool:
    return array.flags.aligned and array.dtype.isnative


def _readable(value: Any, path: Path) -> np.ndarray[Any, Any]:
    if type(value) is np.ndarray and _is_readable(value):
        return value
    if getattr(value, "is_cuda", False):
        raise TypeError(f"{_structure.field_name(path)} must be on the CPU to augment, got CUDA")
    array = _fields.as_array(value, _structure.field_name(path))
    return np.require(array, array.dtype.newbyteorder("="), "A")
