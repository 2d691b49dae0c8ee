"""Opening the folder that `saved_folder.py` describes, as memory maps."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastsampler._base import libraries
from fastsampler._base.ragged import Ragged, offsets_of
from fastsampler._base.specs import Array, FieldSpec
from fastsampler._base.trees import Tree
from fastsampler._formats import saved_folder
from fastsampler._sources import containers
from fastsampler._sources.decoded import DecodedSource, Decoder, Text
from fastsampler._sources.ragged import RaggedSource
from fastsampler._sources.source import Source
from fastsampler._sources.table import Table

ROLES = "values", "offsets", "shapes", "indices"


def load(folder: Path) -> Table:
    path = folder / saved_folder.MANIFEST
    manifest, sources = _manifest(path), []
    try:
        for number, field in enumerate(manifest["fields"]):
            files = {role: field["files"][role] for role in ROLES if role in field["files"]}
            arrays = {role: _mapped(folder, number, role, files[role]) for role in files}
            sources.append(source := _source(field, arrays))
            if "categories" in field:
                source.categories = tuple(field["categories"])
        tree = Tree(saved_folder.structure_from_json(manifest["structure"]), tuple(sources))
        if len(tree.paths()) != len(sources) or {s.length for s in sources} != {manifest["rows"]}:
            raise KeyError("rows")
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"{path} must describe the files beside it, but fails at {error}"
        ) from None
    return Table.whole(tree)


def _manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise FileNotFoundError(
            f"folder must be one that save wrote, got {path.parent}, which has no {path.name}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} must be JSON, but is damaged: {error}") from None
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if type(version) is int and version > saved_folder.FORMAT:
        raise ValueError(
            f"{path} must be of format version {saved_folder.FORMAT}, got {version}, which a later "
            "release wrote. Upgrade fastsampler."
        )
    if version != saved_folder.FORMAT or (
        manifest.get("crc32") != saved_folder.manifest_checksum(manifest)
    ):
        raise ValueError(f"{path} must be as save wrote it, but fails its checksum: it was altered")
    return manifest  # type: ignore[no-any-return]


def _mapped(folder: Path, number: int, role: str, record: dict[str, int]) -> Array:
    path = folder / saved_folder.file_name(number, role)
    if (found := saved_folder.file_record(path, role)) != record:
        cause = "fails its checksum"
        if found["bytes"] != record["bytes"]:
            cause = f"has {found['bytes']:,} of its {record['bytes']:,} bytes"
        raise ValueError(f"{path} must be as save wrote it, but {cause}: it was altered or damaged")
    try:
        return np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} must be a plain .npy file: {error}") from None


def _source(field: dict[str, Any], arrays: dict[str, Array]) -> Source:
    kind, values = field["kind"], arrays["values"]
    if kind == "array":
        return containers.as_source(values, "values")
    if kind == "csr":
        sparse = libraries.imported("scipy.sparse", "scipy", "a saved sparse matrix")
        make = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array}[field["type"]]
        matrix = make((len(arrays["offsets"]) - 1, field["width"]), dtype=values.dtype)
        matrix.data, matrix.indices, matrix.indptr = values, arrays["indices"], arrays["offsets"]
        return containers.as_source(matrix, "values")
    rows = RaggedSource(Ragged._of(values, arrays["offsets"], arrays.get("shapes")))
    if kind == "ragged":
        return rows
    decoders = {
        "text": Text(is_utf8=True),
        "bytes": Text(is_utf8=False),
        "json": _Json(tuple(field.get("shape", ()))),
        "json lists": _Json((None,)),
    }
    return DecodedSource(rows, decoders[kind])


@dataclass(frozen=True)
class _Json(Decoder):
    shape: tuple[int | None, ...]

    @property
    def spec(self) -> FieldSpec:
        return FieldSpec(np.dtype(object), self.shape)

    def open(self) -> Callable[[Ragged, Callable[[int], str]], Array | Ragged]:
        texts = Text(is_utf8=True).open()

        def decoded(stored: Ragged, where: Callable[[int], str]) -> Array | Ragged:
            cells = rows = list(map(json.loads, texts(stored, where)))
            for _ in self.shape:
                cells = [cell for row in cells for cell in row]
            values = libraries.as_objects(cells)
            if self.spec.is_ragged:
                return Ragged._of(values, offsets_of(list(map(len, rows))))
            return values.reshape(len(rows), *filter(None, self.shape))

        return decoded
