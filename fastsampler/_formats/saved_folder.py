"""The folder that `save` writes. Users keep these: every later release must still read format 1.

It holds `dataset.json` and plain `.npy` files, which are named by the number of their field and by
their role in it. The JSON has the number of rows, how the fields are nested, and for each field its
kind, its categories, and the size and checksum of each of its files:

    array   values      the rows
    ragged  values      the rows end to end; flat if there are shapes
            offsets     where each row starts in them, and where the last one ends
            shapes      of each row, if they differ in more than their first axis
    text, bytes, json   values and offsets: each row's UTF-8, bytes, or JSON
    json lists          the same, for a Ragged of such objects
    csr     values, indices and offsets, as SciPy has them; the JSON has its `width` and `type`
"""

import collections
import json
import zlib
from pathlib import Path
from typing import Any

from fastsampler._base import checks

FORMAT = 1
MANIFEST = "dataset.json"

# Opening must not read data that is beyond memory, so large values are only sampled.
CHECKED_BLOCKS, BLOCK_BYTES = 256, 1 << 16


def file_name(field: int, role: str) -> str:
    return f"{field}.{role}.npy"


def file_record(path: Path, role: str) -> dict[str, int]:
    size, checksum = path.stat().st_size, 0
    blocks = -(-size // BLOCK_BYTES)
    count = blocks if role in ("offsets", "shapes") else min(blocks, CHECKED_BLOCKS)
    with path.open("rb", buffering=0) as file:
        for number in range(count):
            file.seek(number * (blocks - 1) // max(count - 1, 1) * BLOCK_BYTES)
            checksum = zlib.crc32(file.read(BLOCK_BYTES), checksum)
    return {"bytes": size, "crc32": checksum}


def manifest_checksum(manifest: dict[str, Any]) -> int:
    """Of all else that it says, however that is laid out."""
    rest = {key: value for key, value in manifest.items() if key != "crc32"}
    return zlib.crc32(json.dumps(rest, sort_keys=True).encode())


def structure_as_json(structure: Any) -> Any:
    """None stands for a field. Keys are listed apart, since JSON's own are all text."""
    if structure is None:
        return None
    if isinstance(structure, tuple):
        names = {"names": list(structure._fields)} if hasattr(structure, "_fields") else {}
        return {"tuple": list(map(structure_as_json, structure)), **names}
    for key in structure:
        if not isinstance(key, str | int):
            raise TypeError(checks.refusal("each key of rows to save", "text or an integer", key))
    return {"dict": list(map(structure_as_json, structure.values())), "keys": list(structure)}


def structure_from_json(node: Any) -> Any:
    if node is None:
        return None
    if "dict" in node:
        return dict(zip(node["keys"], map(structure_from_json, node["dict"]), strict=True))
    children = tuple(map(structure_from_json, node["tuple"]))
    if "names" in node:
        return collections.namedtuple("Row", node["names"], rename=True)(*children)
    return children
