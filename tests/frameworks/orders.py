"""The small pipeline that the frameworks are given, and what a plain loop over it yields."""

import random
from itertools import chain

import numpy as np

import fastsampler as fs

ROWS, BATCH, STEPS, EPOCHS = 46, 8, 6, 3


def shuffled(remainder="keep"):
    return fs.Dataset.range(ROWS).shuffle(seed=3).batch(BATCH, remainder=remainder)


def flat(lists):
    return list(chain.from_iterable(lists))


def as_lists(batches):
    return [batch.tolist() for batch in batches]


def plain_epochs(remainder="keep"):
    sampler = shuffled(remainder)
    epochs = [as_lists(sampler) for _ in range(EPOCHS)]
    assert all(sorted(flat(epoch)) == list(range(ROWS)) for epoch in epochs)
    assert len({tuple(flat(epoch)) for epoch in epochs}) == EPOCHS
    return epochs


def joined(shares_by_rank):
    """The global batches. All ranks must have taken the same number of steps."""
    return [flat(shares) for shares in zip(*shares_by_rank, strict=True)]


class Noisy:
    """A torch-style dataset. Each item is its row, and a draw from each global generator."""

    def __len__(self):
        return ROWS

    def __getitem__(self, row):
        import torch

        draws = torch.randint(10**9, ()).item(), np.random.randint(10**9), random.randrange(10**9)  # noqa: NPY002
        return torch.tensor([row, *draws])


def two_lengths():
    """Samplers of STEPS and of 4 steps, whose batches are all of one size."""
    return [fs.Dataset.range(n * BATCH).shuffle(seed=n).batch(BATCH) for n in (STEPS, 4)]


# The names of Lightning's checkpoints, and the steps that were done before each.
CHECKPOINTS = {f"step={step}": step for step in range(1, 2 * STEPS + 1)}
CHECKPOINTS |= {f"{kind}epoch={e}": (e + 1) * STEPS for e in (0, 1) for kind in ("", "validated-")}
