import numpy as np
import pytest
from helpers import assert_fits, assert_same, flat, joined, lists
from numpy.lib.stride_tricks import sliding_window_view

import fastsampler as fs

R = fs.Dataset.range


def rows_of(data):
    return flat(data.batch(64))


def random_key(rng, length):
    kind = rng.integers(3)
    if kind == 0:
        start, stop = (rng.choice([None, rng.integers(-length - 2, length + 2)]) for _ in "ab")
        return slice(start, stop, rng.choice([None, 2, -1, -3]))
    return rng.random(length) < 0.8 if kind == 1 else rng.integers(-length, length or 1, length)


def test_subsets_and_concatenations_of_each_other_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = rng.integers(1000, size=30)
        data = fs.Dataset(values)
        for _ in range(4):
            key = random_key(rng, len(values))
            data, values = data[key], values[key]
            if rng.random() < 0.3:
                data = fs.concat([data, R(5)[::2], data[::-1]])
                values = np.r_[values, 0, 2, 4, values[::-1]]
        assert len(data) == len(values)
        assert rows_of(data) == values.tolist()
        assert_same(data.column(0), values)


def test_with_index_gives_the_row_in_the_source():
    data = fs.Dataset(np.arange(10) * 10)
    folds = fs.concat([data[7:], data[[4, 1]]])
    assert lists(folds.with_index().batch(9)) == [([70, 80, 90, 40, 10], [7, 8, 9, 4, 1])]
    assert list(folds.batch(9).as_batch_sampler()) == [[7, 8, 9, 4, 1]]
    values, index = data.shuffle(seed=0).with_index().batch(10).next_batch()
    assert_same(values, index * 10)


def test_filter_runs_once():
    calls = []
    data = fs.Dataset(np.arange(10), np.arange(10) % 3)
    kept = data.filter(lambda x, y: calls.append(x) or y == 0)
    assert lists(kept.batch(9)) == lists(data.filter(lambda x, y: y == 0, batched=True).batch(9))
    assert (len(kept), len(calls)) == (4, 10)


@pytest.mark.parametrize("key", [np.s_[:], np.s_[3:25], np.s_[1::2], np.s_[::-3]], ids=str)
@pytest.mark.parametrize(("length", "stride"), [(1, 1), (4, 1), (4, 3), (10, 50)])
@pytest.mark.parametrize("cuts", [[], [12], [2, 3, 3, 20]], ids=str)
def test_windows_agree_with_numpy(key, length, stride, cuts):
    values = np.arange(60).reshape(30, 2)
    data = fs.concat([fs.Dataset(part.copy()) for part in np.split(values, cuts)])
    expected = sliding_window_view(values[key], length, 0)[::stride].swapaxes(1, 2)
    windows, index = data[key].windows(length, stride=stride).with_index().batch(99).next_batch()
    assert_same(windows, expected)
    assert_same(index, expected[:, 0, 0] // 2)


def test_a_split_is_fixed_whatever_is_shuffled_after():
    small, large = R(10).split([4, 6], seed=0)
    sampler = small.shuffle(seed=1).batch(3)
    assert {tuple(sorted(flat(sampler))) for _ in range(5)} == {tuple(rows_of(small))}
    assert sorted(rows_of(small) + rows_of(large)) == list(range(10))


@pytest.mark.parametrize("stratify", [None, np.arange(10), np.arange(10) // 5])
def test_every_row_is_as_likely_as_any_to_fall_in_a_part(stratify):
    parts = [R(10).split([3, 7], seed=seed, stratify=stratify)[0] for seed in range(500)]
    assert_fits(np.bincount([row for part in parts for row in rows_of(part)]))


@pytest.mark.parametrize(
    ("n", "sizes", "expected"),
    [
        (10, [0.7, 0.2, 0.1], [7, 2, 1]),
        (100, [0.29, 0.71], [29, 71]),
        (3, [0.99, 0.01, 0], [2, 1, 0]),
    ],
)
def test_fractions_add_up_to_the_whole_and_leave_no_part_empty(n, sizes, expected):
    assert [len(part) for part in R(n).split(sizes, seed=0)] == expected


def test_a_stratified_split_is_exact_proportional_and_reaches_every_part():
    rng = np.random.default_rng(0)
    for seed in range(200):
        class_sizes = rng.choice([1, 2, 3, 4, 30, 200], rng.integers(1, 8))
        labels = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
        sizes = rng.multinomial(len(labels), rng.dirichlet([2] * rng.integers(1, 5)))
        parts = [rows_of(part) for part in R(len(labels)).split(sizes, seed=seed, stratify=labels)]
        assert list(map(len, parts)) == sizes.tolist()
        assert sorted(row for part in parts for row in part) == list(range(len(labels)))
        large = class_sizes >= np.count_nonzero(sizes)
        for part in parts:
            counts = np.bincount(labels[part], minlength=len(class_sizes))
            assert len(part) < large.sum() or counts[large].all()
            slack = 2 if class_sizes.min() >= 30 else 2 + 4 * len(class_sizes)
            assert (abs(counts - class_sizes * len(part) / len(labels)) < slack).all()


ORDERED = [
    R(6).shuffle(seed=0),
    R(6).repeat(2),
    R(6).resample([1] * 6, seed=0),
    fs.mix([R(3), R(3)], seed=0),
]


@pytest.mark.parametrize("data", ORDERED, ids=repr)
def test_rows_cannot_be_chosen_once_they_are_ordered(data):
    for choose in [
        lambda: data[:2],
        lambda: data[0],
        lambda: data.column(0),
        lambda: data.filter(bool),
        lambda: data.split([0.5, 0.5], seed=0),
        lambda: data.windows(2),
        lambda: data.resample([1] * 6, seed=0),
        lambda: fs.concat([data]),
    ]:
        with pytest.raises(ValueError, match="Choose rows first"):
            choose()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: R(5)[5], r"index must be in -5\.\.4 for 5 rows, got 5"),
        (lambda: R(5)[[0, -6]], "got -6"),
        (lambda: R(5)[np.array([2**64 - 1], np.uint64)], "got 18446744073709551615"),
        (lambda: R(5)[[True]], "a mask must have 5 values"),
        (lambda: R(5)[[1.0]], "index must be"),
        (lambda: R(5)["label"], "index must be .* got 'label'"),
        (lambda: R(5)[:2.5], "a slice of integers"),
        (lambda: R(5).windows(2).filter(lambda row: row > 1), "True or False for a row"),
        (lambda: fs.Dataset.from_items([1], collate=sum).column(0), "with a `collate`"),
        (lambda: R(5)[1, 2], "index must be"),
        (lambda: R(5).column("y"), "field must be"),
        (lambda: R(5).filter(lambda x: x, batched=True), "must return 5 booleans"),
        (lambda: R(5).split([2, 2], seed=0), "counts that add up to 5"),
        (lambda: R(5).split([0.5, 0.4], seed=0), "fractions that add up to 1"),
        (lambda: R(5).split(0.5, seed=0), "sizes must be"),
        (lambda: R(1).split([0.5, 0.5], seed=0), "leave each part a row"),
        (lambda: R(5).split([2, 3], seed=0, stratify=[0]), "stratify must have 5 labels"),
        (lambda: R(5)[[1, 1]].split([1, 1], seed=0), "repeated rows"),
        (lambda: fs.concat([R(1)] * 2).split([1, 1], seed=0), "repeated rows"),
        (lambda: R(5).windows(2)[:2].split([1, 1], seed=0), "overlapping windows"),
        (lambda: R(5)[[0, 3, 4]].windows(2), "Slice first"),
        (lambda: R(5).windows(6), r"length must be at most the 5 rows"),
        (lambda: fs.concat([]), "at least one Dataset"),
        (lambda: fs.concat(R(3)), "datasets must be a list"),
        (lambda: fs.concat([R(1), fs.Dataset([1], [2])]), "one structure"),
        (lambda: fs.concat([R(1), fs.Dataset([1.5])]), "one dtype and row shape"),
    ],
)
def test_bad_choices_of_rows_are_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call()


def test_a_split_is_refused_exactly_when_rows_share_data():
    rng, data = np.random.default_rng(0), R(40)
    refusals = []
    for _ in range(300):
        length = rng.integers(1, 4)
        starts = rng.integers(30, size=rng.integers(1, 4))
        parts = [data[s : s + 8].windows(length, stride=rng.integers(1, 6)) for s in starts]
        both = fs.concat(part.with_index() for part in parts)
        both = both[rng.random(len(both)) < 0.7]
        covered = both.column(0)
        try:
            both.split([len(both)], seed=0)
            refusals.append(False)
        except ValueError:
            refusals.append(True)
        assert refusals[-1] == (len(np.unique(covered)) < covered.size)
    assert 50 < sum(refusals) < 250


def test_windows_that_do_not_overlap_can_be_split():
    parts = R(12).windows(3, stride=3).split([2, 2], seed=0)
    assert sorted(np.concatenate([joined(p.batch(2)) for p in parts]).ravel()) == list(range(12))


@pytest.mark.parametrize("shape", [(), (3,), (2, 0), (2, 40)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtypes", ["i1 u2 i8", "f2 f4 f8", "u1 i4 >i2", "c8 c16 c8", "f4 f4 f4"])
def test_parts_of_unlike_types_and_layouts_read_as_their_concatenation(shape, order, dtypes):
    rng = np.random.default_rng(0)
    parts = [
        rng.integers(-100, 100, (rows, *shape)).astype(dtype, order)
        for rows, dtype in zip((50, 1, 30), dtypes.split(), strict=True)
    ]
    whole = np.concatenate(parts)
    sampler = fs.concat(map(fs.Dataset, parts)).with_index().shuffle(seed=0).batch(16)
    for rows, indices in [*sampler, *sampler.prefetch()]:
        assert_same(rows, whole[indices])


def test_many_parts_of_unlike_strides_read_as_their_concatenation():
    rng = np.random.default_rng(0)
    parts = [np.asfortranarray(rng.random((rows, 9))) for rows in rng.integers(40, size=30)]
    rows = rng.integers(sum(map(len, parts)), size=700)
    sampler = fs.concat(map(fs.Dataset, parts))[rows].batch(300)
    assert_same(joined(sampler.prefetch(threads=2)), np.concatenate(parts)[rows])
