import pickle

import numpy as np
import pytest
from helpers import flat, lists

import fastsampler as fs

R = fs.Dataset.range


def test_map_spreads_a_tuple_and_passes_anything_else_whole():
    assert flat(fs.Dataset([1, 2], [3, 4]).batch(2).map(np.add).map(np.negative)) == [-4, -6]
    assert lists(fs.Dataset({"a": [1]}).batch(1).map(lambda batch: batch["a"])) == [[1]]
    assert list(R(2).batch(1).map(lambda batch: None)) == [None, None]


def test_map_gets_this_ranks_share_wherever_distribute_is_written():
    assert list(R(8).batch(4).map(np.sum).distribute(1, 2)) == [5, 13]


def draw(batch, rng):
    return int(rng.integers(2**62))


def test_random_map_is_keyed_by_seed_epoch_step_rank_and_ordinal():
    def drawn(seed, rank):
        sampler = R(8).batch(2).distribute(rank, 2).random_map(draw, seed=seed)
        assert list(sampler.repeat(2).prefetch(threads=3)) == [*sampler.epoch(0), *sampler.epoch(1)]
        return [*sampler, *sampler, *sampler.random_map(draw, seed=seed)]

    values = [value for seed in (0, 1) for rank in (0, 1) for value in drawn(seed, rank)]
    assert len(set(values)) == len(values) == 48


@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.prefetch(threads=2)])
def test_a_stray_stop_iteration_does_not_end_the_epoch_quietly(then):
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(then(R(4).batch(2).map(lambda batch: next(iter([])))))


@pytest.mark.parametrize("data", [R(6), fs.Stream(lambda: range(6))], ids=repr)
@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.prefetch(threads=2)])
def test_a_failed_batch_is_tried_again_and_not_lost(data, then):
    failures = [OSError("the disk hiccuped")]

    def flaky(batch):
        if batch[0] == 2 and failures:
            raise failures.pop()
        return batch

    loop = iter(then(data.batch(2).map(flaky)))
    first = next(loop)
    with pytest.raises(OSError, match="hiccuped"):
        next(loop)
    assert flat([first, *loop]) == list(range(6))


def test_the_generator_of_random_map_is_a_whole_numpy_one():
    def spawned(batch, rng):
        children = [*rng.spawn(2), *rng.spawn(1), pickle.loads(pickle.dumps(rng))]
        return [child.random() for child in children]

    sampler = R(4).batch(2).random_map(spawned, seed=0)
    assert list(sampler.epoch(0)) == list(sampler.epoch(0))
    assert len(np.unique(list(sampler))) == 8
