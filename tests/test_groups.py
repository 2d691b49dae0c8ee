"""Splits and windows that keep groups of rows apart."""

import itertools

import numpy as np
import pytest
from helpers import assert_fits, flat
from hypothesis import given, settings
from hypothesis import strategies as st

import fastsampler as fs

SETTINGS = settings(deadline=None, derandomize=True, database=None, max_examples=200)


def rows_of(parts):
    return [flat(part.batch(999)) for part in parts]


@SETTINGS
@given(st.lists(st.integers(0, 12), min_size=3, max_size=80), st.data())
def test_no_group_is_in_two_parts_and_no_part_is_empty(groups, data):
    count = data.draw(st.integers(1, min(len(set(groups)), 3)))
    cuts = data.draw(
        st.sets(st.integers(1, len(groups) - 1), min_size=count - 1, max_size=count - 1)
    )
    sizes = np.diff([0, *sorted(cuts), len(groups)]).tolist()
    parts = rows_of(fs.Dataset.range(len(groups)).split(sizes, seed=3, groups=groups))
    assert sorted(itertools.chain(*parts)) == list(range(len(groups)))
    assert all(part and part == sorted(part) for part in parts)
    assert sum(len({groups[row] for row in part}) for part in parts) == len(set(groups))
    largest = np.bincount(groups).max()
    if count < 3 or min(sizes) >= largest:
        assert all(
            abs(len(part) - size) <= largest for part, size in zip(parts, sizes, strict=True)
        )


def test_a_split_by_groups_depends_on_the_seed_and_not_on_their_names():
    groups = np.arange(60) % 10
    rows = fs.Dataset({"row": np.arange(60), "who": [f"p{9 - g}" for g in groups]})
    by_name = [part.column("row").tolist() for part in rows.split([0.8, 0.2], seed=1, groups="who")]
    assert by_name == rows_of(fs.Dataset.range(60).split([0.8, 0.2], seed=1, groups=groups))
    held_out = [rows.split([54, 6], seed=seed, groups=groups)[1][0]["row"] for seed in range(400)]
    assert_fits(np.bincount(held_out))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 0, 0, 0]}, "groups must leave each of 2 parts a group, got 1"),
        ({"groups": [0, 1]}, "groups must have 4 labels"),
        ({"groups": [0, 1, 2, 3], "stratify": [0, 0, 1, 1]}, "stratify must be left out"),
    ],
)
def test_groups_that_cannot_work_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fs.Dataset.range(4).split([2, 2], seed=0, **options)


@SETTINGS
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 9)), min_size=1), st.data())
def test_a_window_spans_no_two_runs(runs, data):
    groups = [group for group, size in runs for _ in range(size)]
    length, stride = data.draw(st.integers(1, len(groups))), data.draw(st.integers(1, 4))
    rows = list(range(0, 2 * len(groups), 2))
    expected = []
    for _, run in itertools.groupby(zip(groups, rows, strict=True), lambda pair: pair[0]):
        run = [row for _, row in run]
        expected += [run[at : at + length] for at in range(0, len(run) - length + 1, stride)]
    source = fs.Dataset(np.arange(2 * len(groups)))[::2]
    assert flat(source.windows(length, stride=stride, groups=groups).batch(7)) == expected


def test_the_parts_of_a_split_by_groups_take_windows():
    rows = fs.Dataset({"t": np.arange(40), "sensor": np.arange(40) // 5 % 4})
    parts = rows.split([0.5, 0.5], seed=0, groups="sensor")
    starts = [flat([part.windows(4, groups="sensor").column("t")[:, 0]]) for part in parts]
    assert sorted(itertools.chain(*starts)) == [t for t in range(40) if t % 5 < 2]


@pytest.mark.parametrize("argument", ["stratify", "groups"])
def test_a_field_of_labels_may_be_given_by_its_position(argument):
    labels = np.arange(40) % 8
    rows = fs.Dataset(np.arange(40), labels)
    by_position, by_values = (rows.split([20, 20], seed=0, **{argument: x}) for x in (1, labels))
    assert by_position[0].column(0).tolist() == by_values[0].column(0).tolist()
