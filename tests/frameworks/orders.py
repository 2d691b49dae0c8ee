"""The small pipeline that the frameworks are given, and what a plain loop over it yields."""

from itertools import chain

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
