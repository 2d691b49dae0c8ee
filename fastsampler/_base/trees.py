"""Fields as users arrange them: one alone, or several in tuples and dicts, nested or not."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsampler._base.tree_walk import flatten, map_leaves, unflatten

type Path = tuple[Any, ...]  # the positions and keys that lead to a field


class Tree[T](NamedTuple):
    """One value for each field, such as its source or its spec, and how the fields are nested.

    >>> Tree.of({"x": (1, 2), "y": 3})
    Tree(structure={'x': (None, None), 'y': None}, leaves=(1, 2, 3))
    """

    structure: Any
    leaves: tuple[T, ...]

    @staticmethod
    def of(nested: object) -> Tree[Any]:
        return Tree(*flatten(nested))

    def nested(self) -> Any:
        return unflatten(self.structure, self.leaves)

    def map[U](self, function: Callable[[T], U]) -> Tree[U]:
        return Tree(self.structure, tuple(map(function, self.leaves)))

    def replaced(self, by_number: Mapping[int, T]) -> Tree[T]:
        leaves = (by_number.get(number, leaf) for number, leaf in enumerate(self.leaves))
        return Tree(self.structure, tuple(leaves))

    def expanded(self, by_number: Mapping[int, Tree[T]]) -> Tree[T]:
        """With a tree in the place of each of some leaves."""
        trees = [by_number.get(at) or Tree(None, (leaf,)) for at, leaf in enumerate(self.leaves)]
        structure = unflatten(self.structure, [tree.structure for tree in trees])
        return Tree(structure, tuple([leaf for tree in trees for leaf in tree.leaves]))

    def appended(self, name: str, leaf: T) -> Tree[T]:
        """With one more field: last in a tuple, under `name` in a dict."""
        return Tree(with_field(self.structure, name, None), (*self.leaves, leaf))

    def paths(self) -> list[Path]:
        return _paths(self.structure)

    def sketch(self, describe: Callable[[T], str] = lambda _: "array") -> str:
        return _sketch(self.structure, map(describe, self.leaves))

    def find(self, field: Any, argument: str = "field") -> Path:
        """Resolve a key or a position, or a tuple of them that leads into nested fields."""
        if self.structure is None and field == 0:
            return ()
        path, node = [], self.structure
        for key in field if isinstance(field, tuple) else (field,):
            keys = list(_keys(node))
            if key not in keys:
                if not (isinstance(key, int | np.integer) and -len(keys) <= key < len(keys)):
                    raise ValueError(
                        f"{argument} must be a position or key in {self.sketch()}, got {field!r}. "
                        "Fields are the arrays that were given, not their columns."
                    )
                key = keys[key]
            path.append(key)
            node = node[key]
        return tuple(path)

    def number_of(self, field: Any, argument: str = "field") -> int:
        """Which of the leaves a key or a position names."""
        if (path := self.find(field, argument)) not in (paths := self.paths()):
            raise ValueError(f"{argument} must name one array in {self.sketch()}, got {field!r}")
        return paths.index(path)

    def select(self, field: Any) -> Tree[T]:
        node = self.nested()
        for key in self.find(field):
            node = node[key]
        return Tree.of(node)


def _keys(structure: Any) -> Iterable[Any]:
    return range(len(structure)) if isinstance(structure, tuple) else structure or ()


def _paths(structure: Any) -> list[Path]:
    if structure is None:
        return [()]
    paths: list[Path] = []
    for key in _keys(structure):
        child = structure[key]
        paths += [(key,)] if child is None else [(key, *path) for path in _paths(child)]
    return paths


def _sketch(structure: Any, texts: Iterator[str]) -> str:
    if structure is None:
        return next(texts)
    if isinstance(structure, dict):
        return f"{{{', '.join(f'{k!r}: {_sketch(v, texts)}' for k, v in structure.items())}}}"
    items = ", ".join([_sketch(child, texts) for child in structure])
    return f"({items},)" if len(structure) == 1 else f"({items})"


@functools.lru_cache(1024)
def field_name(path: Path) -> str:
    return "field " + "".join([f"[{key!r}]" for key in path]) if path else "the data"


def ragged_cure(path: Path) -> str:
    field = path[0] if len(path) == 1 else path or 0
    return f"For rows that differ in shape, pass ragged=[{field!r}]"


def with_field(nested: Any, name: str, value: object) -> Any:
    """Add a field: last in a tuple, under `name` in a dict."""
    if not isinstance(nested, Mapping):
        return (*nested, value) if isinstance(nested, tuple) else (nested, value)
    if name in nested:
        raise ValueError(f"cannot add the field {name!r}: the data has one already. Rename yours.")
    return {**nested, name: value}


def take_rows(batch: object, rows: object) -> Any:
    return map_leaves(lambda field: field[rows], batch)


def each_row(batch: object) -> Iterator[Any]:
    """The rows of a batch, each in the batch's structure."""
    return zipped(*flatten(batch))


def zipped(structure: Any, fields: Sequence[Iterable[Any]]) -> Iterator[Any]:
    """Rows in this structure, from an iterable for each field."""
    if structure is None:
        return iter(fields[0])
    rows = zip(*fields, strict=True)
    is_flat = type(structure) is tuple and structure == (None,) * len(fields)
    return rows if is_flat else map(functools.partial(unflatten, structure), rows)


def spread(function: Callable[..., Any], batch: object, **options: Any) -> Any:
    return function(*batch, **options) if isinstance(batch, tuple) else function(batch, **options)
