"""Work and memory grow no faster than the job needs. Work is counted, never timed."""

import itertools
import pickle
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
from helpers import assert_same, flat, joined

import fastsampler as fs
from fastsampler._sources import selection

R = fs.Dataset.range


def calls_in(work):
    count = itertools.count()
    sys.setprofile(lambda *_: next(count))
    try:
        work()
    finally:
        sys.setprofile(None)
    return next(count)


def peak_mb(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


SHARDS = {
    "arrays": lambda n: fs.Dataset(np.array([n, n])),
    "subsets": lambda n: fs.Dataset(np.array([n, 0, n]))[[2, 0]],
    "objects": lambda n: fs.Dataset(np.array([n, n], object)),
    "items": lambda n: fs.Dataset.from_items([n, n]),
}


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("step", [1, -1])
def test_a_concat_folded_pair_by_pair_is_linear_and_never_too_deep(shard, step):
    def fold(count):
        data = SHARDS[shard](0)
        for number in range(1, count):
            data = fs.concat([data, SHARDS[shard](number)][::step])
        copied = pickle.loads(pickle.dumps(data.batch(count)))
        assert flat(copied) == np.arange(count).repeat(2).tolist()[::step]
        assert len(repr(data)) <= 500

    assert calls_in(lambda: fold(1500)) < 11 * calls_in(lambda: fold(150))


def test_a_stratified_split_with_one_large_class_does_no_more_steps_when_larger():
    def split(rows):
        labels = np.minimum(np.arange(rows) // 2, rows // 4)
        assert len(R(rows).split([0.7, 0.3], seed=0, stratify=labels)[0]) == rows * 7 // 10

    split(40)
    assert calls_in(lambda: split(40_000)) < 2 * calls_in(lambda: split(4000))


def test_a_split_into_many_parts_is_small():
    assert peak_mb(lambda: R(20_000).split([2] * 10_000, seed=0)) < 20


def test_errors_stay_short_for_many_shards():
    many = fs.concat([R(9)[n % 3 :: 2] for n in range(10_000)])
    state = many[1:].batch(2).state_dict()
    for mistake in (lambda: many.shuffle(seed=0)[0], lambda: many.batch(2).load_state_dict(state)):
        with pytest.raises(ValueError, match="must|needs") as caught:  # noqa: RUF043
            mistake()
        assert len(str(caught.value)) < 1000


def test_huge_windows_join_a_small_subset_without_being_listed():
    def run():
        small = R(99).windows(4)[[5, 3, 77]]
        parts = [R(10**9).windows(4), small]
        sampler = fs.mix([part.repeat() for part in parts], [1, 1], seed=0).batch(64)
        assert {5, 3, 77} < set(sampler.next_batch()[:, 0].tolist())
        sampler.load_state_dict(sampler.state_dict())
        assert fs.concat(parts)[10**6 :][-2].tolist() == [3, 4, 5, 6]

    assert peak_mb(run) < 4


def test_selections_in_pieces_give_the_rows_and_open_the_states_of_listed_ones(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(selection, "MAX_LISTED", 3)
    rows, whole = np.arange(60), R(60)
    for _ in range(300):
        keys = [
            rng.permutation(60)[:5],
            *(slice(*rng.integers(-60, 60, 2), rng.choice([1, 3, -2])) for _ in range(2)),
        ]
        keys = [keys[at] for at in rng.permutation(3)]
        cut = slice(rng.choice([None, 2, -3]), rng.choice([None, 11]), rng.choice([1, 2, -1, -7]))
        expected = np.concatenate([rows[key] for key in keys])[cut]
        data = fs.concat([whole[key] for key in keys])[cut]
        assert flat(data.batch(7)) == expected.tolist()
        if len(expected) > 1 and (np.diff(expected) != 1).any():
            sampler = data.batch(7)
            state = sampler.state_dict()
            state["pipeline"]["subset"] = f"crc32 {zlib.crc32(expected.astype('<i8').data):08x}"
            sampler.load_state_dict(state | {"epoch": 3})
            assert sampler.position == (3, 0)


def test_a_concat_inside_a_concat_keeps_the_indices_of_subsets():
    one, other = fs.Dataset(np.arange(5)), fs.Dataset(np.arange(3))
    nested = fs.concat([fs.concat([one[:2], other]), one[2:4]])
    assert nested.with_index().column(1).tolist() == [0, 1, 5, 6, 7, 2, 3]
    windows = fs.concat([one[:2].windows(2), one[2:].windows(2)])
    assert windows.with_index().column(1).tolist() == [0, 2, 3]


@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.prefetch(2, threads=1)])
def test_views_of_cut_epochs_in_turn_read_a_stream_once(then):
    opened = []
    stream = fs.Stream(lambda: opened.append(1) or itertools.count())
    sampler = then(stream.batch(2).steps_per_epoch(5))
    assert [row for epoch in range(20) for row in flat(sampler.epoch(epoch))] == list(range(200))
    assert len(opened) == 1
    assert_same(joined(sampler.epoch(1)), np.arange(10, 20))


@pytest.mark.parametrize("how", ["finished", "broken", "prefetched", "streamed"])
def test_a_loop_that_has_ended_keeps_no_large_buffer(how):
    rows = np.broadcast_to(np.uint8(1), (200, 1 << 20))
    data = fs.Stream(lambda: rows).shuffle(50, seed=0) if how == "streamed" else fs.Dataset(rows)
    sampler = data.batch(40).prefetch() if how == "prefetched" else data.batch(40)
    tracemalloc.start()
    try:
        for _ in range(2):
            assert sum(map(len, itertools.islice(sampler, 3 if how == "broken" else 9))) >= 120
            assert tracemalloc.get_traced_memory()[0] < 2e6
    finally:
        tracemalloc.stop()
