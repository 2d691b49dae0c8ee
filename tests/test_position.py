import copy
import itertools
import pickle

import numpy as np
import pytest
from helpers import flat, lists

import fastsampler as fs


@pytest.fixture
def sampler():
    return fs.Dataset.range(10).shuffle(seed=0).batch(4)


def test_evaluating_an_epoch_leaves_training_alone():
    sampler = fs.Dataset.range(55000).shuffle(seed=0).batch(128)
    expected, loop = lists(sampler.epoch(0)), iter(sampler)
    seen = [next(loop)]
    assert [sum(map(len, sampler.epoch(0))) for _ in range(2)] == [55000, 55000]
    assert sampler.position == (0, 1)
    assert lists([*seen, *loop]) == expected


def test_an_epoch_is_a_sequence(sampler):
    epoch = sampler.epoch(2)
    batches = lists(epoch)
    assert lists([epoch[2], epoch[-3]]) == [batches[2], batches[0]]
    assert lists(reversed(epoch)) == lists(epoch[::-1]) == batches[::-1]
    assert lists(pickle.loads(pickle.dumps(epoch))) == batches
    with pytest.raises(IndexError, match=r"step must be in -3\.\.2, got 3"):
        epoch[3]


def test_iter_alone_does_nothing(sampler):
    iter(sampler)
    loop = iter(sampler)
    sampler.set_epoch(5)
    assert lists(loop) == lists(sampler.epoch(5))


def test_the_position_moves_on_without_stop_iteration(sampler):
    list(itertools.islice(sampler, 3))
    assert (sampler.position.epoch, sampler.position.step) == (1, 0)
    assert lists(sampler) == lists(sampler.epoch(1))


def test_a_nested_loop_takes_nothing_from_the_outer_one(sampler):
    outer = []
    for batch in sampler:
        outer.append(batch)
        assert sorted(flat(sampler)) == list(range(10))
    assert lists(outer) == lists(sampler.epoch(0))


def test_loops_on_an_endless_sampler_draw_from_the_position():
    sampler = fs.Dataset.range(5).repeat().batch(2)
    one, other = iter(sampler), iter(sampler)
    assert flat([next(one), next(other), sampler.next_batch(), next(one)]) == [
        0,
        1,
        2,
        3,
        4,
        0,
        1,
        2,
    ]


def test_delivery_calls_share_the_position_and_the_others_start_anew(sampler):
    sampler.prefetch().next_batch()
    next(iter(sampler.as_batch_sampler()))
    assert sampler.position == (1, 1)
    assert sampler.map(len).position == (0, 0)
    assert sampler.repeat(1) is sampler


@pytest.mark.parametrize(
    "call",
    [
        lambda s: s.map(len),
        lambda s: s.random_map(len, seed=0),
        lambda s: s.repeat(2),
        lambda s: s.steps_per_epoch(2),
        lambda s: s.distribute(0, 1),
    ],
)
@pytest.mark.parametrize(
    "place", [lambda s: s.set_epoch(1), lambda s: s.load_state_dict(s.state_dict())]
)
def test_a_new_pipeline_cannot_silently_lose_a_set_position(sampler, call, place):
    place(sampler)
    with pytest.raises(ValueError, match="Build the whole pipeline first"):
        call(sampler.prefetch())


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_copies_keep_the_position_and_are_independent(sampler, clone):
    sampler = sampler.prefetch()
    sampler.next_batch()
    other = clone(sampler)
    batch = other.next_batch()
    assert (sampler.position, other.position) == ((0, 1), (0, 2))
    assert lists([batch]) == lists([sampler.next_batch()])


@pytest.mark.parametrize("arguments", [(-1,), (1.0,), (0, 4), (0, -1), (2**63,)])
def test_a_bad_set_epoch_leaves_the_sampler_as_it_was(sampler, arguments):
    sampler.next_batch()
    with pytest.raises((TypeError, ValueError), match="must be an integer"):
        sampler.set_epoch(*arguments)
    assert sampler.position == (0, 1)


def test_a_stage_cannot_move_its_own_sampler():
    sampler = fs.Dataset.range(4).batch(2).map(lambda batch: sampler.next_batch())
    with pytest.raises(RuntimeError, match="from within"):
        sampler.next_batch()


@pytest.mark.parametrize(
    "derive",
    [lambda rows, s: s.map(np.copy), lambda rows, s: rows.repeat(2).batch(3).prefetch()],
)
def test_a_sampler_that_is_built_anew_each_epoch_warns_once(derive):
    rows = fs.Dataset.range(9).shuffle(seed=0)
    sampler = rows.batch(3)
    with pytest.warns(UserWarning, match="set_epoch") as caught:
        epochs = [[row for batch in derive(rows, sampler) for row in batch] for _ in range(4)]
    assert [warning.filename for warning in caught] == [__file__]
    assert epochs[0] == epochs[3]


@pytest.mark.filterwarnings("error")
def test_samplers_that_are_meant_to_start_at_the_top_do_not_warn():
    sampler, plain = fs.Dataset.range(9).shuffle(seed=0).batch(3), fs.Dataset.range(9).batch(3)
    siblings = [sampler.map(fn) for fn in (np.sum, np.max)]
    assert [len(list(each)) for each in siblings] == [3, 3]
    orders = []
    for number in range(3):
        placed = sampler.map(np.copy)
        placed.set_epoch(number)
        orders.append(np.concatenate(list(placed)).tolist())
        run = sampler.map(np.copy)  # a whole training run for each setting of a sweep
        assert len([*run, *run, *plain.map(np.copy), *sampler.distribute(number, 3)]) == 12
        next(iter(sampler.map(np.copy)))
    assert orders[0] != orders[1] != orders[2]


def test_a_step_that_was_set_survives_set_epoch_of_its_epoch_until_a_batch_is_taken():
    sampler = fs.Dataset.range(20).batch(2)
    sampler.set_epoch(3, 5)
    sampler.set_epoch(3)
    assert sampler.position == (3, 5)
    assert len(list(sampler)) == 5
    for then in ((3, 0), (4,)):
        sampler.set_epoch(3, 5)
        sampler.set_epoch(*then)
        assert sampler.position == (then[0], 0)
    sampler.set_epoch(3, 5)
    sampler.next_batch()
    sampler.set_epoch(3)
    assert sampler.position == (3, 0)
