import numpy as np
import pytest
from helpers import flat, lists

import fastsampler as fs

R = fs.Dataset.range


def test_repeat_before_batch_spans_passes_and_after_it_does_not():
    assert lists(R(5).repeat(2).batch(3)) == [[0, 1, 2], [3, 4, 0], [1, 2, 3], [4]]
    assert lists(R(5).batch(3).repeat(2)) == [[0, 1, 2], [3, 4]] * 2
    sampler = R(100).shuffle(100, seed=0).batch(32).repeat(10)
    assert len(sampler) == len(list(sampler)) == 40


@pytest.mark.parametrize(
    ("remainder", "expected"),
    [
        ("keep", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]),
        ("drop", [[0, 1, 2, 3], [4, 5, 6, 7]]),
        ("even", [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]),
    ],
)
def test_remainders_of_10_rows_in_fours(remainder, expected):
    sampler = R(10).batch(4, remainder=remainder)
    assert len(sampler) == len(sampler.prefetch()) == len(expected)
    assert lists(sampler) == lists(sampler.prefetch()) == expected


def test_padding_copies_real_rows_and_masks_them():
    assert lists(R(10).batch(4, remainder="pad"))[2] == ([8, 9, 8, 9], [True, True, False, False])
    assert [valid for _, valid in lists(R(8).batch(4, remainder="pad"))] == [[True] * 4] * 2
    padded = fs.Dataset({"x": [7]}).with_index().batch(2, remainder="pad")
    assert lists(padded) == [{"x": [7, 7], "index": [0, 0], "valid": [True, False]}]


@pytest.mark.parametrize("steps", [None, 60])
def test_validation_is_whole_after_every_training_epoch(steps):
    train = R(500).shuffle(seed=0).batch(64)
    train, validation = train.steps_per_epoch(steps) if steps else train, R(145).batch(64)
    seen = []
    for _ in range(4):
        batches = list(train)
        assert len(batches) == len(train) == (steps or 8)
        seen += flat(batches)
        assert flat(validation) == list(range(145))
    assert (np.sort(np.reshape(seen, (-1, 500))) == np.arange(500)).all()


def test_an_empty_dataset_has_an_empty_epoch_and_no_next_batch():
    sampler = R(0).shuffle(seed=0).batch(4)
    assert (len(sampler), list(sampler), list(sampler.repeat(2)), bool(sampler)) == (
        0,
        [],
        [],
        True,
    )
    with pytest.raises(ValueError, match="0 rows"):
        sampler.next_batch()


def test_a_batch_larger_than_the_data_costs_only_the_data():
    assert (
        lists(R(3).batch(2**62)) == lists(fs.Stream(lambda: range(3)).batch(2**62)) == [[0, 1, 2]]
    )


def test_samplers_read_like_the_calls_that_made_them():
    data = fs.Dataset(np.zeros((9, 2), np.uint8), np.zeros(9))[2:].shuffle(4, seed=1).repeat(2)
    assert repr(data.batch(3, remainder="drop").distribute(0, 1).map(max).prefetch(2)) == (
        "Dataset(uint8[9, 2], float64[9])[2:].shuffle(4, seed=1).repeat(2)"
        ".batch(3, remainder='drop').distribute(0, 1).map(max).prefetch(2)"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: R(3).batch(8, remainder="drop"), "3 rows, batch size 8"),
        (lambda: R(0).repeat(), "got 0 rows"),
        (lambda: R(0).batch(2).repeat(), "got 0 rows"),
        (lambda: R(0).batch(2).steps_per_epoch(3), "got 0 rows"),
        (lambda: R(3).batch(0), r"size must be an integer in 1\.\.2\*\*62, got 0"),
        (lambda: R(3).batch(2.0), "size must be an integer"),
        (lambda: R(3).batch(True), "size must be an integer"),
        (lambda: R(3).batch(2, remainder="wrap"), "remainder must be one of .* got 'wrap'"),
        (lambda: R(3).repeat().batch(2, remainder="even"), "no len"),
        (lambda: R(2**62 + 1), "n must be"),
        (lambda: R(2**62).repeat(2), r"at most 2\*\*62 rows"),
        (lambda: R(3).repeat(0), "count must be"),
        (lambda: R(3).shuffle(seed=-1), "seed must be an integer of at least 0, got -1"),
        (lambda: R(3).shuffle(seed=None), "seed must be"),
        (lambda: R(3).shuffle(0, seed=0), "buffer_size must be"),
        (lambda: R(3).shuffle(seed=0, reshuffle_each_iteration="no"), "True or False"),
        (lambda: R(3).repeat().shuffle(seed=0), "a full shuffle needs rows of known length"),
        (lambda: len(R(3).repeat()), "has no len"),
        (lambda: len(R(3).batch(1).repeat()), "has no len"),
        (lambda: R(3).batch(1).steps_per_epoch(0), "steps must be"),
        (lambda: R(3).batch(1).epoch(-1), "epoch must be"),
        (lambda: R(3).batch(1).map(None), "fn must be a function"),
        (lambda: R(3).batch(1).prefetch(0), "depth must be"),
        (lambda: R(3).batch(1).prefetch(threads=10**6), "threads must be"),
        (lambda: fs.Dataset({"valid": [1]}).batch(1, remainder="pad"), "has one already"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
