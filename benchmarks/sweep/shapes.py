"""Plain shuffled batches, by the size and arrangement of the data."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..data import BATCH, Data, noise, with_ids
from ..peers import numpy_rows
from ..workload import OURS, Faster, Workload
from ..workloads.common import gathering, shuffled

_ROW_BYTES = (1, 2, 3, 4, 8, 12, 24, 64, 100, 256, 1000, 4096, 12_000, 65_536, 1_000_000)
_LAYOUTS: dict[str, Callable[[Data, np.ndarray], np.ndarray]] = {
    "every other row": lambda _, x: np.repeat(x, 2, axis=0)[::2],
    "every other column": lambda _, x: np.repeat(x, 2, axis=1)[:, ::2],
    "some columns": lambda _, x: np.hstack([x, x])[:, : x.shape[1]],
    "reversed": lambda _, x: x[::-1],
    "fortran": lambda _, x: np.asfortranarray(x),
    "byte-swapped": lambda _, x: x.astype(x.dtype.newbyteorder()),
    "memory map": Data.mapped,
}


def _gather(arrays: Sequence[np.ndarray], size: int = BATCH) -> Workload:
    row_bytes = sum(array[:1].nbytes for array in arrays)
    return Workload(gathering(arrays, size), [Faster(2 if row_bytes < 1024 else 1)])


def row_bytes(width: int, data: Data) -> Workload:
    rows = min(data.rows(200_000), (4 if data.quick else 128) * 10**6 // width)
    array = noise(rows, dtype=f"u{width}") if width in (1, 2, 4, 8) else noise(rows, width)
    return _gather([array], min(BATCH, 16 * 10**6 // width))


def row_count(rows: int, data: Data) -> Workload:
    if rows < 10**7:
        return _gather(data.table(rows))
    # Narrow rows, large batches and one peer keep these to seconds.
    array, size = noise(data.rows(rows), dtype=np.uint32), 1024
    contenders = {
        OURS: lambda: shuffled(array, size=size),
        "numpy take": lambda: numpy_rows.take([array], size),
    }
    return Workload(contenders, [Faster(2)])


def batch_size(size: int, data: Data) -> Workload:
    return _gather(data.table(min(10_000 * size, 262_144)), size)


def fields(count: int, data: Data) -> Workload:
    rows = data.rows(100_000)
    kinds = [((4,), np.float32), ((), np.int64), ((), np.float32), ((3,), np.uint8)] * count
    return _gather([noise(rows, *shape, dtype=dtype) for shape, dtype in kinds[:count]])


def layout(name: str, columns: int, data: Data) -> Workload:
    array = noise(data.rows(2_000_000 // columns), columns, dtype=np.float32)
    pair = with_ids(_LAYOUTS[name](data, array))
    if pair[0].dtype.isnative:
        return _gather(pair)
    # Frameworks take only native byte order, so NumPy must give that too.
    batches = numpy_rows.take(pair, BATCH)
    contenders = {
        OURS: lambda: shuffled(*pair),
        "numpy take": lambda: numpy_rows.mapped(batches, lambda b: (b[0].astype(np.float32), b[1])),
    }
    return Workload(contenders, [Faster(1)])


WORKLOADS = {
    **{f"row bytes {width:,}": partial(row_bytes, width) for width in _ROW_BYTES},
    **{f"rows 1e{power}": partial(row_count, 10**power) for power in range(2, 9)},
    **{f"batch {size:,}": partial(batch_size, size) for size in (1, 2, 8, 32, 512, 4096, 65_536)},
    **{f"fields {count}": partial(fields, count) for count in (1, 2, 5, 20)},
    **{
        f"layout {name}, {columns} floats": partial(layout, name, columns)
        for name in _LAYOUTS
        for columns in (16, 500)
    },
}
