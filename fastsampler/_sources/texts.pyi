from collections.abc import Callable

from fastsampler._base.specs import Array

def as_texts(
    values: Array, offsets: Array, is_utf8: bool, where: Callable[[int], str]
) -> Array: ...
