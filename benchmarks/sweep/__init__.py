"""The sweep: one thing varied at a time, against the best hand-written loop."""

from . import delivery, growth, latency, orders, shapes, stages

PEERS = ("numpy", "torch")

WORKLOADS = {
    name: make
    for module in (shapes, orders, stages, delivery, latency, growth)
    for name, make in module.WORKLOADS.items()
}
