"""What Hugging Face's `datasets` notes about each column in a table's metadata."""

import functools
import json
from typing import Any

type Features = dict[str, Any]

_LISTS = ("List", "LargeList", "Sequence")


def features_of(schema: Any) -> Features:
    return _parsed((schema.metadata or {}).get(b"huggingface", b"{}"))


@functools.lru_cache(16)  # so that the shards of a dataset share theirs
def _parsed(text: bytes) -> Features:
    return json.loads(text).get("info", {}).get("features") or {}


def feature_at(features: Features, column: str, keys: tuple[str, ...]) -> Features:
    """That of the values inside all lists and structs; empty if nothing is noted."""
    feature: Any = features
    for key in (column, *keys):
        feature = feature.get(key) or {}
        while isinstance(feature, list) or _type_of(feature) in _LISTS:
            feature = feature[0] if isinstance(feature, list) else feature["feature"]
        feature = feature if isinstance(feature, dict) else {}
    return feature  # type: ignore[no-any-return]


def _type_of(feature: object) -> object:
    return feature.get("_type") if isinstance(feature, dict) else None


def class_names(features: Features, column: str, keys: tuple[str, ...]) -> tuple[str, ...] | None:
    feature = feature_at(features, column, keys) if features else {}
    return tuple(feature["names"]) if _type_of(feature) == "ClassLabel" else None
