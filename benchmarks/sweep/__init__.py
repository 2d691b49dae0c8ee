"""The sweep: one thing varied at a time, against the best hand-written loop."""

from ..workloads.recipes import EACH_OP
from . import delivery, growth, latency, orders, shapes, stages

PEERS = ("numpy", "torch", "opencv")

WORKLOADS = {
    name: make
    for module in (shapes, orders, stages, delivery, latency, growth)
    for name, make in module.WORKLOADS.items()
}
WORKLOADS |= EACH_OP
