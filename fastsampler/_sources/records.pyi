from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastsampler._base.specs import Array

def worth_joining(dtypes: Mapping[int, np.dtype[Any]]) -> list[int]: ...
def joined(columns: list[Array], records: Array) -> Array: ...
def views(records: Array, dtypes: Sequence[np.dtype[Any]]) -> list[Array]: ...
