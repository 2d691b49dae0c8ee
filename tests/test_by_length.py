import json

import numpy as np
import pytest
from helpers import assert_fits, lists, measures_memory, run_script

import fastsampler as fs


def with_lengths(lengths):
    offsets = np.append(0, np.cumsum(lengths, dtype=int))
    return fs.Dataset(fs.Ragged(np.ones(offsets[-1], np.uint8), offsets)).with_index()


def groups(batches):
    return [frozenset(batch[1].tolist()) for batch in batches]


def sentences(count):
    return np.random.default_rng(0).lognormal(4, 0.8, count).astype(int).clip(0, 512)


@pytest.mark.parametrize("multiple", [1, 8, 64])
def test_every_row_comes_once_within_the_budget_at_one_len(multiple):
    data, steps = with_lengths(sentences(30_000)), set()
    for seed in range(2):
        by_length = data.shuffle(seed=seed).batch_by_length(max_tokens=4096)
        sampler = by_length.pad_sequences(0, multiple=multiple)
        for _ in range(2):
            batches = list(sampler)
            steps |= {len(batches), len(sampler), len(sampler.distribute(1, 3))}
            assert sorted(row for group in groups(batches) for row in group) == list(range(30_000))
            assert all(x.size <= 4096 and not x.shape[1] % multiple for x, _, _ in batches)
    assert len(steps) == 1
    if multiple == 1:
        tokens = sum(int(mask.sum()) for _, _, mask in batches)
        assert tokens > 0.97 * sum(mask.size for _, _, mask in batches)
        assert tokens > 0.95 * 4096 * len(batches)


@pytest.mark.parametrize("limit", [{"size": 8}, {"max_tokens": 2000}])
def test_who_shares_a_batch_changes_even_where_all_lengths_differ(limit):
    sampler = with_lengths(range(1, 201)).shuffle(seed=0).batch_by_length(**limit)
    first, second = groups(sampler), groups(sampler)
    assert len(set(first) & set(second)) <= 1
    assert [min(each) for each in first] != sorted(min(each) for each in first)


def test_rows_of_a_small_class_pair_up_evenly():
    sampler = with_lengths([3] * 6).shuffle(seed=0).batch_by_length(2)
    partners = [max(g) for _ in range(1500) for g in groups(sampler) if 0 in g]
    assert_fits(np.bincount(partners)[1:])


def test_unshuffled_it_goes_by_length_and_the_last_two_are_evened():
    sampler = with_lengths([9, 1, 8, 2, 7, 3, 6, 4, 5]).batch_by_length(4)
    assert [rows.lengths.tolist() for rows, _ in sampler] == [[1, 2, 3, 4], [5, 6, 7], [8, 9]]
    assert sampler.batch_size is None
    assert list(with_lengths([]).batch_by_length(max_tokens=4)) == []


def test_a_few_long_rows_do_not_widen_the_batches_of_many_short_ones():
    sampler = with_lengths([10] * 1000 + [500] * 8).shuffle(seed=0).batch_by_length(16)
    assert sum(rows.lengths.max() == 500 for rows, _ in sampler) <= 3


def test_ranks_take_equal_steps_or_are_told_to_pad():
    data = with_lengths([8, 2, 8, 2, 8, 2]).shuffle(seed=0)
    shares = [groups(data.batch_by_length(max_tokens=16).distribute(rank, 2)) for rank in range(2)]
    assert len(shares[0]) == len(shares[1])
    assert sorted(row for share in shares for group in share for row in group) == list(range(6))
    with pytest.raises(ValueError, match='Use "pad"'):
        data.batch_by_length(max_tokens=16).distribute(0, 3)
    sampler = data.batch_by_length(max_tokens=16, remainder="pad")
    shares = [list(sampler.distribute(rank, 3)) for rank in range(3)]
    assert len(shares[0]) == len(shares[2]) == len(sampler)
    real = [row for share in shares for _, rows, valid in share for row in rows[valid]]
    assert sorted(real) == list(range(6))


def test_padding_that_shrinks_the_batches_is_checked_against_the_ranks():
    shared = with_lengths([5] * 12).batch_by_length(max_tokens=20).distribute(0, 4)
    with pytest.raises(ValueError, match='Use "pad"'):
        shared.pad_sequences(0, multiple=8)


def test_a_stage_cannot_pass_the_budget_in_silence():
    sampler = fs.Dataset([[1] * 4] * 4 + [[1]]).batch_by_length(max_tokens=8)
    longer = sampler.map_rows(lambda row: np.append(row, 0), ragged=[0]).pad_sequences(0)
    with pytest.raises(ValueError, match="within max_tokens=8, got 2 rows of 5"):
        list(longer)


def test_the_field_chooses_the_lengths():
    data = fs.Dataset({"y": [0, 1, 2], "a": [[1], [1, 1], [1] * 3], "b": [[1] * 3, [1, 1], [1]]})
    assert [b["y"][0] for b in data.batch_by_length(1)] == [0, 1, 2]
    assert [b["y"][0] for b in data.batch_by_length(1, field="b")] == [2, 1, 0]
    assert list(data.batch_by_length(1, field="b").as_batch_sampler()) == [[2], [1], [0]]
    with pytest.raises(ValueError, match="field must be one whose rows have a length, got 'y'"):
        data.batch_by_length(1, field="y")


DATA = with_lengths([3, 9, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DATA.batch_by_length(), "either size or max_tokens"),
        (lambda: DATA.batch_by_length(2, max_tokens=9), "either size or max_tokens"),
        (lambda: DATA.batch_by_length(max_tokens=8), r"got 8 and 9 values in row 1 of field \[0\]"),
        (lambda: DATA.batch_by_length(max_tokens=9).pad_sequences(0, multiple=4), "padded to 12"),
        (lambda: DATA.batch_by_length(2, remainder="drop"), "lose the longest rows"),
        (lambda: DATA.resample([1, 1, 1], seed=0).batch_by_length(2), "each row once"),
        (lambda: DATA.shuffle(2, seed=0).batch_by_length(2), "no buffer_size"),
        (lambda: DATA.repeat(2).batch_by_length(2), r"repeat\(\) after it"),
        (lambda: fs.mix([DATA, DATA], seed=0).batch_by_length(2), "each row once"),
        (lambda: fs.Stream(list).batch_by_length(2), "needs a Dataset"),
        (lambda: fs.Dataset.range(3).batch_by_length(2), "rows have a length"),
    ],
)
def test_what_cannot_keep_the_promises_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_state_is_small_and_knows_the_lengths():
    def build(lengths):
        return with_lengths(lengths).shuffle(seed=0).batch_by_length(max_tokens=1024)

    lengths = sentences(5000)
    sampler = build(lengths)
    sampler.set_epoch(3, 70)
    text = json.dumps(sampler.state_dict())
    assert len(text) < 400
    (resumed := build(lengths)).load_state_dict(json.loads(text))
    assert lists(resumed) == lists(sampler.epoch(3))[70:]
    with pytest.raises(ValueError, match="lengths"):
        build(lengths[::-1]).load_state_dict(json.loads(text))


@measures_memory
@pytest.mark.parametrize(
    "plan", ["batch_by_length(max_tokens=9000)", "pack(2048, fill=0).batch(8)"]
)
def test_planning_takes_under_24_bytes_a_row(plan):
    script = f"""
        from helpers import memory_mb
        offsets = np.append(0, np.random.default_rng(0).integers(4000, size=4_000_000).cumsum())
        data = fs.Dataset(fs.Ragged(np.zeros((offsets[-1], 0)), offsets)).shuffle(seed=0)
        before = memory_mb("VmRSS")
        open("/proc/self/clear_refs", "w").write("5")
        data.{plan}.epoch(0)[-1]
        print((memory_mb() - before) * 2**20 / len(data))
    """
    assert float(run_script(script)) < 24
