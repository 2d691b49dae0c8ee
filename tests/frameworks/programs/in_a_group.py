"""Uses and misuses of `distribute` in a real process group."""

import numpy as np
import torch
import torch.distributed as dist
from orders import BATCH, ROWS, as_lists, shuffled
from reporting import finish

import fastsampler as fs


def outcome(batches):
    try:
        return as_lists(batches)
    except RuntimeError as error:
        return str(error)


def abandoned(sampler):
    next(iter(sampler))
    return sampler


def counts(rows, size):
    """Right and all predictions over the group, when only rows 0 and 1 are predicted right."""
    total = torch.zeros(2, dtype=torch.int64)
    sampler = fs.Dataset(np.arange(rows) < 2).batch(size, remainder="pad").distribute()
    for right, valid in sampler.to_torch():
        step = torch.stack([right[valid].sum(), valid.sum()])
        dist.all_reduce(step)  # a rank that took fewer steps would strand the others here
        total += step
    return total.tolist()


built_early = shuffled().distribute()
dist.init_process_group("gloo")
rank = dist.get_rank()

placed, peeked = abandoned(shuffled().distribute()), shuffled().distribute()
placed.set_epoch(1)
if rank == 0:
    peeked.epoch(0)[0]
in_order = fs.Dataset.range(ROWS).batch(BATCH)
report = {
    "built early": outcome(built_early),
    "state": built_early.state_dict(),
    "undistributed": outcome(shuffled()),
    "meant": outcome(shuffled().distribute(0, 1)),
    "in order": outcome(in_order),
    "indices": list(shuffled().as_batch_sampler()),
    "abandoned": outcome(abandoned(shuffled().distribute())),
    "abandoned, then placed": outcome(placed),
    "abandoned in order": outcome(abandoned(in_order.distribute())),
    "peeked": outcome(peeked),
    "counts": [counts(10, size) for size in (1, 2, 3, 4, 9, 10, 64)],
}
finish(report)
