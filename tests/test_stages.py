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


def test_map_rows_spreads_each_row_and_stacks_the_results():
    data = fs.Dataset([1, 2, 3], ["a", "bc", ""])
    sampler = data.batch(2).map_rows(lambda n, text: {"twice": [n, n], "text": str(text) * int(n)})
    assert lists(sampler) == [
        {"twice": [[1, 1], [2, 2]], "text": ["a", "bcbc"]},
        {"twice": [[3, 3]], "text": [""]},
    ]


def draw_for(row, *rest, rng):
    return int(rng.integers(2**62))


@pytest.mark.parametrize("data", [R(23), fs.Stream(lambda: range(23))], ids=repr)
def test_map_rows_draws_by_epoch_and_place_on_any_batch_size_ranks_and_threads(data):
    def drawn(size, world_size, epoch, seed=0):
        whole = data.batch(size, remainder="pad").map_rows(draw_for, seed=seed)
        ranks = [
            whole.distribute(rank, world_size).prefetch(threads=2) for rank in range(world_size)
        ]
        steps = zip(*(rank.epoch(epoch) for rank in ranks), strict=True)
        return list(dict.fromkeys(value for shares in steps for value in flat(shares)))

    assert drawn(6, 1, 0) == drawn(6, 3, 0) == drawn(5, 4, 0)
    again = flat(data.batch(9).map_rows(draw_for, seed=0).map_rows(draw_for, seed=0))
    assert len({*drawn(6, 1, 0), *drawn(6, 1, 1), *drawn(6, 1, 0, seed=1), *again}) == 4 * 23


@pytest.mark.parametrize(
    ("then", "message"),
    [
        (lambda s: s.map_rows(lambda row: 0.5 if row < 2 else 1), "must keep the type"),
        (lambda s: s.map_rows(lambda row: [0] * row), "differ in shape"),
        (lambda s: s.map(lambda rows: rows[:1]).map_rows(abs), "one row for each"),
    ],
)
def test_map_rows_refuses_results_that_would_depend_on_the_rank(then, message):
    with pytest.raises(ValueError, match=message):
        list(then(R(4).batch(2)))
