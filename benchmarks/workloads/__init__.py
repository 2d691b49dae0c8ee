"""The main table: the workloads that have a stated target."""

from . import arrays, files, images, indices, ranks, sources, streams, training

WORKLOADS = {
    name: make
    for module in (indices, arrays, images, sources, streams, ranks, files, training)
    for name, make in module.WORKLOADS.items()
}
