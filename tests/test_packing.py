import itertools
import json

import numpy as np
import pytest
import sequence_oracle
from helpers import lists, plain

import fastsampler as fs


def documents(count, median=100):
    """Each holds the numbers of its own places, from 1."""
    lengths = np.random.default_rng(0).lognormal(np.log(median), 1, count).astype(int)
    return fs.Ragged(np.arange(1, lengths.sum() + 1), np.append(0, lengths.cumsum()))


def groupings(batches):
    return {frozenset(row[row > 0].tolist()) for batch in batches for row in batch[0]}


def test_segments_count_from_one_and_positions_from_zero():
    batch = fs.Dataset({"x": [[1, 2, 3], [], [4, 5]]}).pack(6, fill=9).batch(1).next_batch()
    assert plain(batch) == {
        "x": [[1, 2, 3, 4, 5, 9]],
        "segment_ids": [[1, 1, 1, 2, 2, 0]],
        "position_ids": [[0, 1, 2, 0, 1, 0]],
    }
    assert (batch["segment_ids"].dtype, batch["position_ids"].dtype) == (np.int32, np.int32)


@pytest.mark.parametrize(("median", "width"), [(2, 700), (40, 64), (40, 300)])
def test_many_sequences_are_packed_as_the_oracle_does(backend, median, width):
    rows = documents(900, median)
    sampler = fs.Dataset(rows).shuffle(seed=3).pack(width, fill=-1).batch(10**6)
    expected = sequence_oracle.packed_order(rows.tolist(), width, -1, seed=3)(5, ())
    assert list(zip(*plain(sampler.epoch(5)[0]), strict=True)) == list(expected)


def test_every_pass_has_every_token_once_in_new_company_and_wastes_little():
    rows = documents(12_000, median=30)
    packs = fs.Dataset(rows).shuffle(seed=0).pack(256, fill=0)
    assert len(packs) * 256 < 1.001 * len(rows.values)
    both = packs.repeat(2).batch(len(packs)).prefetch()
    passes = [*both, *both]
    for tokens, _, _ in passes:
        assert np.array_equal(np.sort(tokens[tokens > 0]), rows.values)
    for one, other in itertools.combinations([groupings([each]) for each in passes], 2):
        assert len(one & other) < 0.3 * len(one)  # a row that one long piece fills stays


def test_native_threads_give_the_same_rows_from_a_mix():
    sources = [fs.Dataset(documents(n)).shuffle(seed=0).pack(512, fill=0) for n in (3000, 500)]
    mixed = (
        fs.mix([each.repeat() for each in sources], [3, 1], seed=0).batch(64).steps_per_epoch(60)
    )
    np.testing.assert_equal(list(mixed.prefetch().epoch(1)), list(mixed.epoch(1)))


def test_a_pack_mixes_with_a_stream_and_with_another_fill():
    packs = fs.Dataset(documents(60, 5)).shuffle(seed=0).pack(16, fill=0)
    row = np.full(16, -1), np.zeros(16, np.int32), np.zeros(16, np.int32)
    for other in fs.Stream(lambda: [row]), fs.Dataset([[-1]]).pack(16, fill=-1):
        mixed = fs.mix([packs.repeat(3), other], seed=0).shuffle(20, seed=0).batch(7)
        tokens = np.concatenate([batch[0] for batch in mixed.epoch(1)])
        assert set(np.bincount(tokens[tokens > 0])[1:]) == {3}
        assert (tokens == -1).sum() == 16


def test_several_fields_stay_aligned_and_have_their_own_fills():
    x = documents(200, 9)
    data = {"x": x, "labels": fs.Ragged(-x.values, x.offsets)}
    data["attention_mask"] = fs.Ragged(np.ones_like(x.values), x.offsets)
    packs = fs.Dataset(data).shuffle(seed=0).pack(32, fill={"x": 7, "labels": 100})
    for batch in packs.batch(8):
        real = batch["segment_ids"] > 0
        assert np.array_equal(batch["labels"], np.where(real, -batch["x"], 100))
        assert np.array_equal(batch["attention_mask"], real)
        assert set(batch["x"][~real]) <= {7}


def test_frames_and_lists_of_one_length_are_packed_too():
    frames = fs.Dataset([np.ones((2, 3)), np.ones((1, 3))]).pack(4, fill=np.nan)[0][0]
    np.testing.assert_equal(frames, [[1] * 3] * 3 + [[np.nan] * 3])
    assert fs.Dataset([[1, 2], [3, 4]]).pack(5, fill=0)[0][0].tolist() == [1, 2, 3, 4, 0]
    assert len(fs.Dataset(fs.Ragged([1], [0, 0, 0])).shuffle(seed=0).pack(5, fill=0)) == 0


ROWS = [[1, 2, 3], [4]]
DATA = fs.Dataset(ROWS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DATA.pack(2, fill=0, long="error"), "got 3 values in row 0"),
        (lambda: DATA.pack(2, fill=0, long="cut"), "long must be one of"),
        (lambda: DATA.pack(0, fill=0), "length must be an integer"),
        (lambda: DATA.pack(2**31, fill=0), "length must be an integer"),
        (lambda: DATA.pack(2, fill=-1, dtype="uint8"), "uint8 can hold"),
        (lambda: list(fs.Dataset([[300], []]).pack(2, fill=0, dtype="uint8")), "must hold every"),
        (lambda: fs.Dataset(ROWS, [0, 1]).pack(4, fill=0), r"one value a row in field \[1\]"),
        (lambda: fs.Dataset(ROWS, ROWS).pack(4, fill=0), "fill must be a dict"),
        (lambda: fs.Dataset(ROWS, np.eye(2)).pack(4, fill={0: 0}), "fill must name each field"),
        (lambda: fs.Dataset(ROWS, ROWS[::-1]).pack(4, fill={0: 0, 1: 0}), "equal lengths.*row 0"),
        (lambda: fs.Dataset({"position_ids": ROWS}).pack(4, fill=0), "has one already"),
        (lambda: DATA.repeat().pack(4, fill=0), "Pack each dataset first"),
        (lambda: DATA.shuffle(5, seed=0).pack(4, fill=0), "no buffer_size"),
        (lambda: fs.Stream(list).pack(4, fill=0), "needs a Dataset"),
        (lambda: DATA.pack(4, fill=0).with_index(), "rows that have an index"),
        (lambda: DATA.pack(4, fill=0).batch(1).as_batch_sampler(), "packed rows"),
    ],
)
def test_what_cannot_be_packed_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_state_is_small_and_knows_the_lengths(shuffled):
    def build(rows, width=256):
        data = fs.Dataset(rows).shuffle(seed=0) if shuffled else fs.Dataset(rows)
        return data.pack(width, fill=0).repeat().batch(4)

    rows = documents(500)
    sampler = build(rows)
    sampler.set_epoch(0, 10**9)
    text = json.dumps(sampler.state_dict())
    assert len(text) < 400
    (resumed := build(rows)).load_state_dict(json.loads(text))
    assert lists([resumed.next_batch()]) == lists([sampler.next_batch()])
    with pytest.raises(ValueError, match="lengths"):
        build(rows[::-1]).load_state_dict(json.loads(text))
