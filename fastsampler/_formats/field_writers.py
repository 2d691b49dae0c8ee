"""Appending the batches of one field to its `.npy` files."""

import contextlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from fastsampler._base import checks, trees
from fastsampler._base.libraries import is_instance
from fastsampler._base.ragged import Ragged
from fastsampler._base.specs import Array
from fastsampler._formats import saved_folder

HEADER_ROOM = 192  # for a shape that is known only at the end


def make_durable(file: Any) -> None:
    """Or after a power cut the folder could have its name, and files without their contents."""
    file.flush()
    os.fsync(file.fileno())


def as_json(value: Any, name: str) -> str:
    with contextlib.suppress(TypeError, ValueError):
        if json.loads(text := json.dumps(value)) == value:
            return text
    raise TypeError(checks.refusal(name, "what JSON can hold, to be saved", value))


class _ArrayFile:
    """An `.npy` file that grows. Its first rows set its type."""

    dtype: np.dtype[Any]
    length = 0

    def __init__(self, file: Any, name: str) -> None:
        self.file, self.name, self.header_bytes = file, name, 0

    def append(self, rows: Array) -> None:
        if rows.dtype.metadata and not rows.dtype.names:  # h5py's notes, which .npy would warn of
            rows = rows.view(rows.dtype.str)
        if not self.length and (len(rows) or not self.header_bytes):
            if npy.descr_to_dtype(npy.dtype_to_descr(rows.dtype)) != rows.dtype:
                raise TypeError(f"{self.name} must be of a type that .npy holds, got {rows.dtype}")
            self.dtype, self.row_shape = rows.dtype, rows.shape[1:]
            self.header_bytes = (len(self._header()) + HEADER_ROOM) // 64 * 64
            self.file.seek(self.header_bytes)
        if len(rows) and (rows.dtype, rows.shape[1:]) != (self.dtype, self.row_shape):
            raise ValueError(
                f"{self.name} must keep one type to be saved, got {self.dtype} of shape "
                f"{self.row_shape} and then {rows.dtype} of shape {rows.shape[1:]}"
            )
        self.file.write(np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data)
        self.length += len(rows)

    def finish(self) -> None:
        magic = npy.magic(1, 0)
        room = self.header_bytes - len(magic) - 2
        self.file.seek(0)
        self.file.write(magic + room.to_bytes(2, "little") + self._header().ljust(room - 1) + b"\n")
        make_durable(self.file)

    def _header(self) -> bytes:
        shape, descr = (self.length, *self.row_shape), npy.dtype_to_descr(self.dtype)
        return ascii({"descr": descr, "fortran_order": False, "shape": shape}).encode()


class FieldWriter:
    """It takes the field's kind from the first batch. `open_files` closes its files."""

    kind = ""
    rows = 0

    def __init__(
        self, open_files: contextlib.ExitStack, folder: Path, number: int, path: trees.Path
    ) -> None:
        self.open_files, self.folder, self.number = open_files, folder, number
        self.name, self.files = trees.field_name(path), dict[str, _ArrayFile]()
        self.facts: dict[str, Any] = {}
        self.value_shapes: set[tuple[int, ...] | None] = set()  # None for a batch that was flat

    def append(self, field: Any) -> None:
        if is_instance(field, "scipy.sparse.csr_matrix", "scipy.sparse.csr_array"):
            self.kind, self.facts = "csr", {"width": field.shape[1], "type": type(field).__name__}
            self._append_sequences(field.data, np.diff(field.indptr))
            self._write("indices", field.indices.astype("i4" if field.shape[1] < 2**31 else "i8"))
        elif not (isinstance(field, Ragged) or type(field) is np.ndarray):
            raise TypeError(
                f"{self.name} must be an array, a Ragged or a CSR matrix to be saved, got a "
                f"{type(field).__name__}"
            )
        elif field.dtype.hasobject or self.kind == "json lists":
            self._append_objects(field)
        elif isinstance(field, Ragged):
            self._append_ragged(field)
        else:
            self.kind = "array"
            self._write("values", field)
        self.rows += len(field) if isinstance(field, Ragged) else field.shape[0]

    def finish(self) -> dict[str, Any]:
        """Its entry in the manifest."""
        if "shapes" in self.files and len(self.value_shapes) == 1:
            self._keep_as_sequences(self.value_shapes.pop())
        for array in self.files.values():
            array.finish()
        records = {role: saved_folder.file_record(self._path(role), role) for role in self.files}
        return {"kind": self.kind, **self.facts, "files": records}

    def _append_objects(self, field: Array | Ragged) -> None:
        rows = field.tolist()
        if isinstance(field, Ragged):
            self.kind = "json lists"
        elif not self.kind and rows and isinstance(rows[0], str | bytes):
            self.kind = "text" if isinstance(rows[0], str) else "bytes"
        elif not self.kind:
            self.kind, self.facts = "json", {"shape": list(field.shape[1:])}
        if self.kind in ("text", "bytes"):
            for row in rows:
                if not isinstance(row, str if self.kind == "text" else bytes):
                    raise TypeError(checks.refusal(f"each row of {self.name}", self.kind, row))
        else:
            rows = [as_json(row, f"each row of {self.name}") for row in rows]
        if self.kind != "bytes":
            rows = [row.encode("utf-8", "surrogatepass") for row in rows]
        self._append_sequences(np.frombuffer(b"".join(rows), np.uint8), list(map(len, rows)))

    def _append_ragged(self, field: Ragged) -> None:
        """Flat, since a later batch may show that rows differ in more than their first axis."""
        self.kind, shapes = "ragged", field.shapes
        values = field.values[field.offsets[0] : field.offsets[-1]]
        self._append_sequences(values.reshape(-1), shapes.prod(axis=1))
        if len(values):
            self.value_shapes.add(values.shape[1:] if field._shapes is None else None)
        # Rows that came as `[]` say nothing of their rank.
        if "shapes" not in self.files and shapes.shape[1] > 1:
            self._write("shapes", np.zeros((self.rows, shapes.shape[1]), np.int64))
        if "shapes" in self.files:
            self._write("shapes", shapes)

    def _keep_as_sequences(self, value_shape: tuple[int, ...] | None) -> None:
        if value_shape is None or not (cells := math.prod(value_shape)):
            return
        values, offsets = self.files["values"], self.files["offsets"]
        values.length, values.row_shape = values.length // cells, value_shape
        offsets.file.flush()
        mapped = np.memmap(self._path("offsets"), np.int64, "r+", offsets.header_bytes)
        np.floor_divide(mapped, cells, out=mapped)
        mapped.flush()
        self.files.pop("shapes").file.close()
        self._path("shapes").unlink()

    def _append_sequences(self, values: Array, lengths: Any) -> None:
        if "offsets" not in self.files:
            self._write("offsets", np.zeros(1, np.int64))
        self._write("values", values)
        before = self.files["values"].length - len(values)
        self._write("offsets", before + np.cumsum(lengths, dtype=np.int64))

    def _write(self, role: str, rows: Array) -> None:
        if role not in self.files:
            file = self.open_files.enter_context(self._path(role).open("wb"))
            self.files[role] = _ArrayFile(file, self.name)
        self.files[role].append(rows)

    def _path(self, role: str) -> Path:
        return self.folder / saved_folder.file_name(self.number, role)
