"""The tables of workloads. To add one, add a row to its topic's `WORKLOADS`."""

from . import arrays, cuda, images, sequences, stores, sweep, ways

SUITES = {
    "main": [row for topic in (arrays, images, sequences, stores, cuda) for row in topic.WORKLOADS],
    "sweep": sweep.WORKLOADS,
    "ways": ways.WORKLOADS,
}
