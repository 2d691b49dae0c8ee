"""From a user's seed to the key of one stage. Released orders rest on this: it must not change."""

from hashlib import blake2b


def stage_key(seed: int, kind: str, ordinal: int = 0, mix_path: tuple[int, ...] = ()) -> int:
    """64 bits for the `ordinal`th stage of its kind, in the source of a mix that the path names."""
    text = " ".join([kind, *[f"{number:x}" for number in (seed, ordinal, *mix_path)]])
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
