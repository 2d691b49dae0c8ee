import pickle
import sys
import types

import numpy as np
import pytest
from helpers import assert_same, flat, lists

import fastsampler as fs
from fastsampler.image import RandomCrop, RandomFlip

R = fs.Dataset.range


@pytest.fixture(autouse=True)
def no_launcher(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    monkeypatch.delenv("WORLD_SIZE", raising=False)


@pytest.fixture
def group(monkeypatch):
    """Rank 1 of 2, as torch.distributed would tell it. tests/frameworks uses the real one."""
    module = types.ModuleType("torch.distributed")
    module.is_available = module.is_initialized = lambda: True
    module.get_rank, module.get_world_size = lambda: 1, lambda: 2
    monkeypatch.setitem(sys.modules, "torch.distributed", module)


@pytest.mark.parametrize("world_size", range(1, 13))
def test_padded_evaluation_counts_each_row_once(world_size):
    counted = right = 0
    for rank in range(world_size):
        for rows, valid in R(10).batch(4, remainder="pad").distribute(rank, world_size):
            assert len(rows) == -(-4 // world_size)
            counted, right = counted + valid.sum(), right + (valid & (rows < 2)).sum()
    assert (counted, right / counted) == (10, 0.2)


@pytest.mark.parametrize("remainder", ["keep", "drop", "even"])
@pytest.mark.parametrize("size", range(1, 10))
def test_ranks_take_the_same_steps_or_are_refused_exactly_when_one_would_starve(size, remainder):
    whole = R(9).batch(size, remainder=remainder)
    if min(map(len, whole)) < 2:
        with pytest.raises(ValueError, match=r'empty batch: 9 rows.* Use .*"pad"'):
            whole.distribute(0, 2)
    else:
        shares = zip(*(lists(whole.distribute(rank, 2)) for rank in range(2)), strict=True)
        assert [a + b for a, b in shares] == lists(whole)


def test_rows_with_no_len_name_the_remainders_that_work():
    with pytest.raises(ValueError, match='Use "drop" or "pad"'):
        fs.Stream(lambda: range(9)).batch(4).distribute(0, 2)


def test_a_run_saved_on_2_ranks_resumes_on_3():
    def make(rank, world_size):
        return R(24).shuffle(seed=0).batch(6).distribute(rank, world_size)

    saver, resumed = make(1, 2), [make(rank, 3) for rank in range(3)]
    saver.next_batch(), saver.next_batch()
    for sampler in resumed:
        sampler.load_state_dict(saver.state_dict())
    assert [flat(shares) for shares in zip(*resumed, strict=True)] == lists(make(0, 1))[2:]


@pytest.mark.parametrize("buffer", [(), (50,)])
@pytest.mark.parametrize(("size", "world_size"), [(12, 3), (700, 2), (1000, 7)])
def test_shares_join_to_the_global_batch_with_its_augmentation(buffer, size, world_size):
    images = np.random.default_rng(0).integers(256, size=(2500, 6, 6), dtype=np.uint8)
    whole = fs.Dataset(images).shuffle(*buffer, seed=0).batch(size)
    whole = whole.augment(RandomCrop(6, 2), RandomFlip(alternate=True), seed=0)
    shares = zip(
        *(whole.distribute(r, world_size).epoch(1) for r in range(world_size)), strict=True
    )
    for parts, batch in zip(shares, whole.epoch(1), strict=True):
        assert_same(np.concatenate(parts), batch)


def test_ranks_come_from_the_environment_at_first_use(monkeypatch):
    sampler = R(4).batch(4).distribute()
    assert lists(sampler) == [[0, 1, 2, 3]]
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert lists(sampler) == [[1]]
    monkeypatch.setenv("RANK", "2")
    assert lists(sampler) == [[1]]
    assert lists(pickle.loads(pickle.dumps(sampler))) == [[2]]
    with pytest.raises(ValueError, match="empty batch"):
        R(5).batch(4).distribute().next_batch()
    monkeypatch.delenv("RANK")
    with pytest.raises(ValueError, match="RANK and WORLD_SIZE must"):
        R(4).batch(4).distribute().next_batch()


def test_a_shuffled_sampler_in_a_group_must_say_whether_it_is_shared(group):
    shuffled = R(4).shuffle(seed=0).batch(4)
    with pytest.raises(RuntimeError, match=r"Add \.distribute\(\)"):
        shuffled.next_batch()
    (whole,) = lists(shuffled.distribute(0, 1))
    assert lists(shuffled.distribute()) == [whole[2:]]
    assert list(shuffled.as_batch_sampler()) == [whole]
    assert lists(R(4).batch(4)) == [[0, 1, 2, 3]]


def test_a_loop_after_an_abandoned_one_needs_set_epoch_where_epochs_differ():
    plain, shuffled = (d.batch(2).distribute(0, 2) for d in (R(8), R(8).shuffle(seed=0)))
    next(iter(plain)), next(iter(shuffled))
    assert flat(plain) == [0, 2, 4, 6]
    with pytest.raises(RuntimeError, match="set_epoch"):
        list(shuffled)
    shuffled.set_epoch(1)
    assert len(list(shuffled)) == len(list(shuffled)) == 4


@pytest.mark.parametrize("arguments", [(2, 2), (-1, 2), (0, 0), (0, None), (None, 2)])
def test_bad_ranks_are_named(arguments):
    with pytest.raises((TypeError, ValueError), match=r"(rank|world_size) must be"):
        R(4).batch(2).distribute(*arguments)


@pytest.mark.parametrize(
    ("sampler", "reason"),
    [
        (R(4).batch(2, remainder="pad"), "pad"),
        (R(4).batch(2).map(len), "stages map"),
        (fs.mix([R(2), R(2)], seed=0).batch(2), "a mix"),
        (fs.Stream(lambda: [1]).batch(2), "a Stream"),
    ],
)
def test_a_batch_sampler_refuses_what_indices_cannot_carry(sampler, reason):
    with pytest.raises(ValueError, match=reason):
        sampler.as_batch_sampler()


@pytest.mark.parametrize("size", ["SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])
def test_one_of_several_tasks_with_no_group_must_be_given_its_ranks(monkeypatch, size):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    sampler = R(4).batch(4).distribute()
    assert lists(sampler) == [[0, 1, 2, 3]]
    monkeypatch.setenv(size, "4")
    with pytest.raises(RuntimeError, match=r"one of 4 tasks.*distribute\(rank, world_size\)"):
        list(sampler)
    assert len(sampler.epoch(0)[0]) == 4  # a peek may come before the group
    assert lists(R(4).batch(4).distribute(1, 4)) == [[1]]
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert lists(sampler) == [[2]]


@pytest.mark.parametrize(("node", "rows"), [("0", [1]), ("1", [0, 1, 2, 3])])
def test_a_peek_in_a_child_of_lightnings_launcher_gives_a_batch(monkeypatch, node, rows):
    for name, value in {"WORLD_SIZE": "4", "LOCAL_RANK": "1", "NODE_RANK": node}.items():
        monkeypatch.setenv(name, value)
    sampler = R(4).batch(4).distribute()
    assert sampler.epoch(0)[0].tolist() == rows
    monkeypatch.setenv("RANK", "3")
    assert lists(sampler) == [[3]]
