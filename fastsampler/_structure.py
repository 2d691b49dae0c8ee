"""Trees of fields: an array alone, or tuples and dicts of them, nested or not."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

Tree: TypeAlias = Any
Path: TypeAlias = tuple[Any, ...]


# Cached, since an abstract base class is slow to ask.
_is_branch: Callable[[type], bool] = functools.lru_cache(
    lambda kind: issubclass(kind, tuple | Mapping)
)


def is_leaf(node: object) -> bool:
    return not _is_branch(type(node))


def is_mapping(node: object) -> bool:
    return _is_branch(type(node)) and not isinstance(node, tuple)


def _keys(node: Tree) -> Iterable[Any]:
    return range(len(node)) if isinstance(node, tuple) else node.keys()


def _like(node: Tree, values: Iterable[Any]) -> Tree:
    if not isinstance(node, tuple):
        return dict(zip(node, values, strict=True))
    return type(node)(*values) if hasattr(node, "_fields") else tuple(values)


def map_leaves(fn: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `fn` to each leaf, and to its fellows in `others`, which have the same structure."""
    if is_leaf(tree):
        return fn(tree, *others)
    return _like(tree, [map_leaves(fn, tree[k], *[o[k] for o in others]) for k in _keys(tree)])


def paths(tree: Tree) -> list[Path]:
    if is_leaf(tree):
        return [()]
    return [(key, *path) for key in _keys(tree) for path in paths(tree[key])]


def leaves(tree: Tree) -> list[Any]:
    if is_leaf(tree):
        return [tree]
    return [leaf for key in _keys(tree) for leaf in leaves(tree[key])]


def outline(tree: Tree) -> Tree:
    """The structure alone, with None for each leaf."""
    return map_leaves(lambda _: None, tree)


def fill(structure: Tree, values: Iterable[Any]) -> Tree:
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), structure)


def sketch(tree: Tree, describe: Callable[[Any], str] = lambda _: "array") -> str:
    if is_leaf(tree):
        return describe(tree)
    if isinstance(tree, tuple):
        return f"({', '.join(sketch(node, describe) for node in tree)}{',' * (len(tree) == 1)})"
    return "{" + ", ".join(f"{k!r}: {sketch(node, describe)}" for k, node in tree.items()) + "}"


def field_name(path: Path) -> str:
    return "field " + "".join(f"[{key!r}]" for key in path) if path else "the data"


def field_names(tree: Tree) -> list[str]:
    return [field_name(path) for path in paths(tree)]


def path_to(tree: Tree, field: Any, argument: str = "field") -> Path:
    """Resolve a key or a position, or a tuple of them that leads into nested fields."""
    if is_leaf(tree) and field == 0:
        return ()
    path, node = [], tree
    for key in field if isinstance(field, tuple) else (field,):
        keys = [] if is_leaf(node) else list(_keys(node))
        if key not in keys:
            if not (isinstance(key, int | np.integer) and -len(keys) <= key < len(keys)):
                raise ValueError(
                    f"{argument} must be a position or key in {sketch(tree)}, got {field!r}. "
                    "Fields are the arrays that were given, not their columns."
                )
            key = keys[key]
        path.append(key)
        node = node[key]
    return tuple(path)


def at(tree: Tree, path: Path) -> Tree:
    for key in path:
        tree = tree[key]
    return tree


def replaced(tree: Tree, path: Path, value: Any) -> Tree:
    if not path:
        return value
    inner = replaced(tree[path[0]], path[1:], value)
    return _like(tree, [inner if key == path[0] else tree[key] for key in _keys(tree)])


def with_field(tree: Tree, name: str, value: Any) -> Tree:
    """Add a field: last in a tuple, under `name` in a dict."""
    if not is_mapping(tree):
        return (*tree, value) if isinstance(tree, tuple) else (tree, value)
    if name in tree:
        raise ValueError(f"cannot add the field {name!r}: the data has one already. Rename yours.")
    return {**tree, name: value}


def indexed(tree: Tree, rows: Any) -> Tree:
    return tree[rows] if is_leaf(tree) else map_leaves(lambda field: field[rows], tree)


def each_row(tree: Tree, rows_of: Callable[[Any], Iterable[Any]] = iter) -> Iterator[Tree]:
    """The rows of a batch, each in the batch's structure."""
    if is_leaf(tree):
        return iter(rows_of(tree))
    rows = zip(*[each_row(tree[key], rows_of) for key in _keys(tree)], strict=True)
    return rows if type(tree) is tuple else (_like(tree, row) for row in rows)


def spread(fn: Callable[..., Any], tree: Tree, **options: Any) -> Any:
    return fn(*tree, **options) if isinstance(tree, tuple) else fn(tree, **options)
