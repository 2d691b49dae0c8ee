"""Writing the folder that `saved_folder.py` describes, a batch at a time."""

import contextlib
import importlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fastsampler._base import checks, trees
from fastsampler._base.trees import Tree, field_name
from fastsampler._formats import saved_folder
from fastsampler._formats.field_writers import FieldWriter, as_json, make_durable


def checked_folder(folder: Any) -> Path:
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise TypeError(checks.refusal("folder", "a path", folder))
    return Path(folder).expanduser().resolve()


def save(
    batches: Iterable[Any],
    folder: Path,
    rows: int | None,
    categories: Mapping[trees.Path, tuple[Any, ...]],
) -> None:
    """`rows` is how many there will be, if that is known."""
    _check_free(folder)
    if folder == Path.cwd() or os.path.ismount(folder):
        raise ValueError(
            f"folder must be one that can be made anew, got {folder}, which is a mount point or "
            "the working folder. Name a folder inside it."
        )
    for path, listed in categories.items():
        as_json(list(listed), f"the categories of {field_name(path)}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_name(f".{folder.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    partial.mkdir()
    try:
        with contextlib.ExitStack() as files:
            manifest = _write_fields(files, batches, partial, rows, categories)
        manifest["crc32"] = saved_folder.manifest_checksum(manifest)
        with (partial / saved_folder.MANIFEST).open("w", encoding="ascii", newline="\n") as file:
            file.write(json.dumps(manifest, indent=1) + "\n")
            make_durable(file)
        _check_free(folder)  # another process may have saved it meanwhile
        with contextlib.suppress(FileNotFoundError):
            folder.rmdir()
        partial.rename(folder)
    except BaseException as error:
        shutil.rmtree(partial, ignore_errors=True)
        if isinstance(error, OSError) and error.errno and not error.filename:
            error.filename = str(folder)  # a full disk does not say where
        raise


def _check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(
            f"folder must be new or empty, since save overwrites nothing, got {folder}. "
            "Open it with Dataset.load, or delete it first."
        )


def _write_fields(
    files: contextlib.ExitStack,
    batches: Iterable[Any],
    folder: Path,
    rows: int | None,
    categories: Mapping[trees.Path, tuple[Any, ...]],
) -> dict[str, Any]:
    advance, count = files.enter_context(_progress(rows)), 0
    writers: list[FieldWriter] = []
    for batch in map(Tree.of, batches):
        if not writers:
            structure, paths = saved_folder.structure_as_json(batch.structure), batch.paths()
            writers = [FieldWriter(files, folder, at, path) for at, path in enumerate(paths)]
        for writer, field in zip(writers, batch.leaves, strict=True):
            writer.append(field)
        advance(writers[0].rows - count)
        count = writers[0].rows
    if not writers:
        raise ValueError("save needs at least 1 row to learn the fields from, got 0")
    fields = [
        writer.finish() | ({"categories": list(categories[path])} if path in categories else {})
        for writer, path in zip(writers, paths, strict=True)
    ]
    return {"format": saved_folder.FORMAT, "rows": count, "structure": structure, "fields": fields}


@contextlib.contextmanager
def _progress(rows: int | None) -> Iterator[Callable[[int], object]]:
    try:
        bar = importlib.import_module("tqdm.auto").tqdm(total=rows, desc="saving", unit=" rows")
    except ImportError:
        bar = None
    with contextlib.nullcontext() if bar is None else bar:
        yield (lambda _: None) if bar is None else bar.update
