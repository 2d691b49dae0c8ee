"""The main table: the workloads that have a stated target."""

from . import (
    arrays,
    cuda,
    files,
    images,
    indices,
    loaders,
    pictures,
    ranks,
    recipes,
    sequences,
    sources,
    stores,
    streams,
    training,
)

WORKLOADS = {
    name: make
    for module in (
        indices,
        arrays,
        images,
        recipes,
        sequences,
        sources,
        stores,
        pictures,
        streams,
        ranks,
        loaders,
        files,
        training,
        cuda,
    )
    for name, make in module.WORKLOADS.items()
}
