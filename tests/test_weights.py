import itertools
from collections import Counter

import numpy as np
import pytest
from helpers import assert_fits, flat, joined

import fastsampler as fs

R = fs.Dataset.range


def draws(weights, count, **options):
    return R(len(weights)).resample(weights, seed=0, count=count, **options)


def counts_of(data, length):
    return sum(np.bincount(batch, minlength=length) for batch in data.batch(2**16))


@pytest.mark.parametrize("scale", [1, 1e-310, 1e307])
def test_draws_match_their_weights_tiny_ones_included(scale):
    weights = np.array([3, 0, 1e-5, 1, 0, 0.5, 2e-4, 7])
    counts = counts_of(draws(weights * scale, 2 * 10**7), 8)
    assert not counts[weights == 0].any()
    assert_fits(counts[weights > 0], weights[weights > 0])


def test_draws_match_weights_of_any_shape():
    rng = np.random.default_rng(0)
    for length in range(2, 60):
        weights = rng.choice([1, 1, 2, 10, 10 * rng.random() + 0.1], length)
        assert_fits(counts_of(draws(weights, 10**5), length), weights)


def test_more_than_2_to_24_weights_work_and_zero_is_never_drawn():
    weights = np.arange(2**24 + 9, dtype=np.uint8) % 2
    weights[: 2**23] = 0
    rows = joined(draws(weights, 10**6).batch(2**16))
    assert weights[rows].all()
    assert_fits(np.histogram(rows, 16, (2**23, len(weights)))[0])


def test_draws_without_replacement_are_successive_draws_in_a_uniform_order():
    weights = np.array([1, 2, 0, 3, 6]) / 12
    pairs = draws(weights, 2, replace=False).repeat(8000).batch(16000).next_batch().reshape(-1, 2)
    seen = Counter(map(tuple, pairs.tolist()))
    orders = list(itertools.permutations([0, 1, 3, 4], 2))
    assert set(seen) == set(orders)
    shares = [
        weights[a] * weights[b] * (1 / (1 - weights[a]) + 1 / (1 - weights[b])) for a, b in orders
    ]
    assert_fits([seen[order] for order in orders], shares)


def test_all_rows_of_positive_weight_can_be_drawn_however_light():
    assert sorted(flat(draws([1e300, 0, 1e-300, 1], 3, replace=False).batch(2))) == [0, 2, 3]


@pytest.mark.parametrize("replace", [True, False])
def test_draws_differ_by_epoch_and_resume(replace):
    sampler = draws(np.arange(100), 50, replace=replace).batch(8)
    first, second = flat(sampler), flat(sampler)
    assert set(first) != set(second)
    sampler.set_epoch(0, 3)
    assert flat(sampler) == first[24:]


def test_balanced_weights_give_each_class_equal_mass():
    labels = np.repeat([5, 0, 9], [900, 90, 10])
    data = fs.Dataset(labels).resample(fs.balanced_weights(labels), seed=0, count=30000)
    assert_fits(counts_of(data, 10)[[0, 5, 9]])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], r"must be 3 numbers, one for each row, got shape \(2,\)"),
        ([1, -1, 1], "got -1.0 at index 1"),
        ([1, 1, np.nan], "got nan at index 2"),
        ([np.inf, 1, 1], "got inf at index 0"),
        ([0, 0, 0], "positive one"),
        (["1", "2", "3"], "must be 3 numbers"),
        (None, "must be 3 numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises((TypeError, ValueError), match=message):
        R(3).resample(weights, seed=0)


def test_more_draws_than_rows_need_replacement():
    with pytest.raises(ValueError, match="count must be at most 2"):
        draws([1, 0, 1], 3, replace=False)


def constant(value, length):
    return fs.Dataset(np.full(length, value))


def test_a_mix_matches_its_weights_tiny_ones_included():
    weights = np.array([5, 1e-4, 0, 2])
    data = fs.mix([constant(i, 3 + i).repeat() for i in range(4)], weights, seed=0)
    counts = sum(np.bincount(b, minlength=4) for b in itertools.islice(data.batch(2**16), 60))
    assert counts[2] == 0
    assert_fits(counts[[0, 1, 3]], weights[[0, 1, 3]])


def test_a_mix_is_by_default_in_proportion_to_lengths_with_every_row_once():
    data = fs.mix([constant(0, 9000), constant(1, 0), constant(2, 1000)], seed=0)
    rows = joined(data.batch(77))
    assert (len(data), np.bincount(rows).tolist()) == (10000, [9000, 0, 1000])
    assert_fits(np.bincount(rows[:5000])[[0, 2]], [9, 1])


def test_the_sources_that_are_left_keep_their_proportions():
    sources = [constant(0, 10), constant(1, 500), constant(2, 1).repeat(), constant(3, 1).repeat()]
    rows = fs.mix(sources, [2, 5, 1, 3], seed=0, stop="all").batch(30000).next_batch()
    assert np.bincount(rows)[:2].tolist() == [10, 500]
    assert_fits(np.bincount(rows[200:700])[1:], [5, 1, 3])
    assert_fits(np.bincount(rows[2000:])[2:], [1, 3])


def test_a_mix_of_many_sources_is_one_order_for_datasets_and_streams_at_any_batch_size():
    rng = np.random.default_rng(0)
    parts = np.split(np.arange(5000), np.sort(rng.integers(5000, size=39)))
    weights = rng.random(40) ** 8
    orders = [
        flat(fs.mix(map(make, parts), weights, seed=0, stop="all").batch(size))
        for make in (fs.Dataset, lambda part: fs.Stream(part.copy))
        for size in (1, 7, 3000)
    ]
    assert sorted(orders[0]) == list(range(5000))
    assert all(order == orders[0] for order in orders)


def test_joined_epochs_go_on_past_an_empty_one():
    sampler = fs.mix([R(3), R(0)], [1, 1], seed=0, stop="first").batch(2)
    epochs = [flat(sampler.epoch(epoch)) for epoch in range(30)]
    assert [] in epochs[:-1]
    assert flat(sampler.repeat(30)) == [row for rows in epochs for row in rows]


def test_sources_of_a_mix_with_one_seed_are_shuffled_apart():
    data = fs.mix([R(200)[i : i + 100].shuffle(seed=0) for i in (0, 100)], seed=0)
    rows = joined(data.batch(64))
    assert (rows[rows < 100] != rows[rows >= 100] - 100).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fs.mix([R(2), R(2).repeat()], [1, 1], seed=0), "stop must be"),
        (lambda: fs.mix([R(2**62).repeat()] * 2, seed=0), "rows together"),
        (lambda: fs.mix([R(2)], seed=0, stop="last"), "stop must be one of"),
        (lambda: fs.mix([R(2), R(2)], [1], seed=0, stop="all"), "weights must be 2 numbers"),
        (lambda: len(fs.mix([R(2), R(2)], seed=0, stop="first")), "has no len"),
        (lambda: fs.mix([R(2), R(2).batch(1)], seed=0), "got a Sampler"),
        (lambda: fs.mix([R(2), fs.Dataset({"x": [1]})], seed=0), "one structure"),
        (lambda: list(fs.mix([R(2), fs.Stream(lambda: [0.5])], seed=0)), "must keep the type"),
    ],
)
def test_bad_mixes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_mix_of_finite_and_endless_sources_asks_for_stop():
    with pytest.raises(ValueError, match='stop must be "first" or "all" when some sources'):
        fs.mix([fs.Dataset.range(3), fs.Dataset.range(5).repeat()], seed=0)


@pytest.mark.parametrize("other", [fs.Dataset.range(9), fs.Stream(lambda: range(9))], ids=repr)
def test_an_epoch_that_is_by_chance_too_short_is_empty_and_the_next_one_runs(other):
    mixed = fs.mix([fs.Dataset.range(2), other.repeat()], seed=0, stop="first")
    lengths = [len(flat(mixed.batch(99).epoch(epoch))) for epoch in range(30)]
    assert min(lengths) < 5 <= max(lengths)
    sampler = mixed.batch(5, remainder="drop")
    epochs = [flat(sampler) for _ in lengths]
    assert [len(rows) for rows in epochs] == [length // 5 * 5 for length in lengths]
    rows = [row for each in epochs for row in each]
    for run in (mixed.batch(5, remainder="drop"), sampler.repeat(), sampler.steps_per_epoch(2)):
        assert flat(run.next_batch() for _ in range(len(rows) // 5)) == rows
    with pytest.raises(ValueError, match="leaves no batch"):
        mixed.batch(500, remainder="drop").next_batch()


def _sources_to_mix(endless):
    rows = [fs.Dataset(np.arange(size) + 10**6 * at) for at, size in enumerate((30_000, 9000, 40))]
    ordered = [rows[0].shuffle(seed=0), rows[1].shuffle(100, seed=0), rows[2]]
    return [
        each.repeat() if repeats else each for each, repeats in zip(ordered, endless, strict=True)
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: fs.mix(_sources_to_mix([1, 1, 1]), [3, 2, 1], seed=0),
        lambda: fs.mix(_sources_to_mix([1, 1, 1]), {0: [3, 0, 1], 20_001: [0, 1, 1]}, seed=0),
        lambda: fs.mix(_sources_to_mix([0, 0, 0]), seed=0),
        lambda: fs.mix(_sources_to_mix([0, 0, 0]), [1, 1, 1], seed=0, stop="all"),
        lambda: fs.mix(_sources_to_mix([1, 0, 0]), [5, 2, 1], seed=0, stop="all"),
        lambda: fs.mix([fs.mix(_sources_to_mix([1, 1, 1]), seed=1)] * 2, seed=0),
    ],
)
def test_jumping_into_a_mix_gives_the_rows_that_reading_up_to_there_does(make):
    sampler = make().batch(13)
    read = [sampler.next_batch().tolist() for _ in range(3003)]
    for step in 2900, 3002, 1, 1700, 1702, 1538:
        sampler.set_epoch(0, step)
        assert sampler.next_batch().tolist() == read[step]
