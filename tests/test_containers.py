"""Each container against awkward values: none is changed, and all batches have one type."""

import collections
import datetime
import decimal
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_same, flat, joined

import fastsampler as fs
from fastsampler._base.casting import cast_exactly

pl = pytest.importorskip("polars")  # which has no wheel for free-threaded Python

BIG = 2**53 + 1
DAYS = [datetime.datetime(2020, 1, day) for day in (1, 2, 3, 4)]

# The values, and whether one array can hold them.
VALUES = {
    "integers": ([1, 2, 3, -4], True),
    "large integers": ([BIG, 2, 3, -BIG], True),
    "a missing integer": ([1, 2, None, 4], True),
    "a missing first": ([None, 2, 3, 4], True),
    "large and missing": ([BIG, 2, None, 4], False),
    "floats": ([0.1, 2.0, float("inf"), 1e300], True),
    "a missing float": ([0.5, 1.0, None, 2.0], True),
    "booleans": ([True, False, True, True], True),
    "a missing boolean": ([True, False, None, True], True),
    "strings": (["a", "", "é" * 50, "b\0"], True),
    "a missing string": (["a", "bc", None, "nan"], True),
    "bytes": ([b"a\0", b"", b"\0b", b"cd"], True),
    "times": (DAYS, True),
    "a missing time": ([*DAYS[:2], None, DAYS[3]], True),
    "decimals": ([decimal.Decimal(text) for text in ("0.1", "0.2", "1.0", "7.7")], True),
    "vectors": ([[1, 2], [3, 4], [5, BIG], [7, 8]], True),
    "a gap in a vector": ([[1, 2], [3, 4], [5, None], [7, BIG]], False),
    "records": ([{"a": BIG, "b": 0.5}] * 4, True),
}


def arrow_backed(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)))


def nullable(values):
    nested = isinstance(values[1], list | dict)
    return pd.Series(values if nested else pd.array(values), index=[3, 2, 1, 0])


def categorical(values):
    if isinstance(values[1], list | dict):
        return pd.Series(values)
    known = list(dict.fromkeys(value for value in values if value is not None))
    return pd.Series(
        pd.Categorical.from_codes([known.index(v) if v in known else -1 for v in values], known)
    )


COLUMNS = {
    "list": list,
    "pandas objects": lambda values: pd.Series(values, dtype=object),
    "pandas nullable": nullable,
    "pandas categories": categorical,
    "pandas on Arrow": arrow_backed,
    "polars": pl.Series,
    "Arrow": pa.array,
    "Arrow, sliced": lambda values: pa.array([*values, *values])[4:],
    "Arrow in chunks": lambda values: pa.chunked_array(
        [pa.array(values)[:1], pa.array(values)[1:]]
    ),
}


class Store:
    """Converts each batch by itself, as a database does."""

    def __init__(self, make, values):
        self.make, self.values, self.shape = make, values, (4,)

    def __getitem__(self, rows):
        return part(self.make(self.values), rows[0], rows[-1] + 1)


def part(column, start, stop):
    return getattr(column, "iloc", column)[start:stop]


WAYS = {
    "Dataset": lambda make, values: fs.Dataset(make(values)),
    "items": lambda make, values: fs.Dataset.from_items(
        [{"x": part(make(values), at, at + 1)} for at in range(4)]
    ),
    "chunks": lambda make, values: fs.Stream.from_chunks(
        lambda: [part(make(values), 0, 2), part(make(values), 2, 4)]
    ),
    "store": lambda make, values: fs.Dataset(Store(make, values)),
}


def meaning(value):
    """Python's own form of a value, which compares exactly across types; None if it is missing."""
    if isinstance(value, np.ndarray | list):
        return [meaning(item) for item in value]
    if isinstance(value, dict):
        return value
    if pd.isna(value):
        return None
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()
    return value.item() if isinstance(value, np.generic) else value


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("container", COLUMNS)
def test_no_value_changes_and_no_type_drifts(container, way):
    for name, (values, fits) in VALUES.items():
        has_gap = "missing" in name or "gap" in name
        try:
            batches = list(WAYS[way](COLUMNS[container], values).batch(2))
        except ValueError as error:
            # Piece by piece, an integer type may be settled before the gap is met.
            assert not fits or (has_gap and way != "Dataset"), (name, error)  # noqa: PT017
            continue
        if way == "items":
            batches = [batch["x"][:, 0] for batch in batches]
        assert len({(batch.dtype, batch.shape) for batch in batches}) == 1, name
        assert [meaning(row) for batch in batches for row in batch] == values, name


@pytest.mark.parametrize("container", COLUMNS)
def test_equal_vectors_become_a_batch_of_numbers(container):
    vectors = [[0.5, 1], [2, 3], [4, 5], [6, 7]]
    column = COLUMNS[container]([list(map(float, vector)) for vector in vectors])
    assert_same(joined(fs.Dataset(column).batch(3)), np.array(vectors))


def test_a_series_of_arrays_and_an_arrow_dictionary_keep_their_values():
    rows = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert_same(joined(fs.Dataset(pd.Series(list(rows))).batch(2)), rows)
    words = pa.array(["b", None, "a", "b"]).dictionary_encode()
    assert flat(fs.Dataset(words).batch(3)) == ["b", None, "a", "b"]


NUMBER_TYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c16"]
EDGES = [0, 1, -1, 2, 255, 2049, 0.5, 0.1, 1e300, np.inf, 2**31, BIG, 2**63 - 1, 2**63, -(2**63)]


def as_held(value, dtype):
    """The value as `dtype` holds it exactly, found with Python's own exact comparison."""
    with np.errstate(all="ignore"):
        array = np.array([value], type(value) if abs(value) < 2**63 or value % 1 else float)
        array = (np.array([value], "u8") if value == 2**63 else array).astype(dtype)
    return array if array.item() == value else None


def test_a_cast_is_made_exactly_when_nothing_is_lost():
    for value, given, wanted in itertools.product(EDGES, NUMBER_TYPES, NUMBER_TYPES):
        if (array := as_held(value, given)) is not None:
            cast = cast_exactly(array, np.dtype(wanted))
            assert (cast is None) == (as_held(value, wanted) is None), (value, given, wanted)
            assert cast is None or cast.item() == value


@pytest.mark.parametrize(
    "values",
    [
        [np.int64(BIG), 0.5],
        [[np.uint64(BIG)], [0.5]],
        [BIG, 1j],
        [np.array(BIG), np.array(0.5)],
        pd.DataFrame({"id": pd.array([BIG, 1]), "x": pd.array([0.5, 1])}),
        pl.DataFrame({"id": [BIG, 1], "x": [0.5, 1]}),
    ],
)
def test_integers_are_never_rounded_to_stand_beside_floats(values):
    with pytest.raises(ValueError, match="would be rounded"):
        fs.Dataset(values)


@pytest.mark.parametrize(
    "values",
    [[np.uint64(BIG), np.int8(-1)], [2**63, 1], [2**70, 1], [True, 2], [1, 0.5], ["a", b"a"]],
    ids=str,
)
def test_a_list_of_mixed_types_keeps_its_values(values):
    assert flat(fs.Dataset(values).batch(2)) == [meaning(value) for value in values]


def test_times_in_several_units_do_not_overflow():
    times = [np.datetime64("3000-01-01"), np.datetime64(1, "ns")]
    assert list(fs.Dataset(times).batch(2).next_batch()) == times


def test_frames_of_several_number_types_give_their_values():
    dummies = pd.get_dummies(pd.DataFrame({"age": [30.5, 41], "city": ["Oslo", "Rome"]}))
    assert_same(joined(fs.Dataset(dummies).batch(2)), np.array([[30.5, 1, 0], [41, 0, 1]]))
    for frame in (
        pd.DataFrame({"a": [1, 2], "b": [0.5, None]}).convert_dtypes(),
        pl.DataFrame({"a": [1, 2], "b": [0.5, None]}),
    ):
        assert_same(joined(fs.Dataset(frame).batch(1)), np.array([[1, 0.5], [2, np.nan]]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("other", [{"b": [2], "a": [1]}, {"a": [1], "c": [2]}])
@pytest.mark.parametrize(
    "join",
    [
        lambda one, two: fs.concat([fs.Dataset(one), fs.Dataset(two)]),
        lambda one, two: fs.mix([fs.Dataset(one), fs.Stream.from_chunks(lambda: [two])], seed=0),
        lambda one, two: fs.Stream.from_chunks(lambda: [one, two]),
        lambda one, two: fs.Stream(lambda: [one, two]),
        lambda one, two: fs.Dataset.from_items([one, two]),
        lambda one, two: fs.Dataset([one, two]),
    ],
)
def test_columns_are_never_matched_by_position_against_their_names(frame, other, join):
    with pytest.raises(ValueError, match="same columns in one order"):
        list(join(frame({"a": [1], "b": [2]}), frame(other)).batch(1))


def test_rows_with_names_in_another_order_are_matched_or_refused():
    assert fs.Dataset.from_items([{"a": 1, "b": 2}, {"b": 2, "a": 1}]).column("a").tolist() == [
        1,
        1,
    ]
    one, two = collections.namedtuple("one", "a b"), collections.namedtuple("two", "b a")
    series = [pd.Series({"a": 1, "b": 2}), pd.Series({"b": 2, "a": 1})]
    batches = [pa.record_batch({"a": [1], "b": [2]}), pa.record_batch({"b": [2], "a": [1]})]
    for rows in ([one(1, 2), two(2, 1)], series, batches):
        with pytest.raises(ValueError, match=r"structure of the first|columns in one order"):
            list(fs.Dataset.from_items(rows).batch(1))


@pytest.mark.parametrize("table", [pa.table({"a": [1]}), pl.DataFrame({"a": [1]})])
def test_a_table_is_never_read_by_its_columns(table):
    with pytest.raises(TypeError, match="from_table"):
        fs.Dataset.from_items(table)
    for stream in (fs.Stream, fs.Stream.from_chunks):
        with pytest.raises(TypeError, match="iterable of rows or chunks"):
            list(stream(lambda: table))


def test_an_arrow_table_is_refused_at_once_with_a_cure_that_works():
    table = pa.table({"a": [1], "b": ["x"]})
    with pytest.raises(TypeError, match="from_table"):
        fs.Dataset(table)
    assert fs.Dataset.from_table(table)[0] == {"a": 1, "b": "x"}


@pytest.mark.parametrize(
    "drifting", [[0, 1, 0.5, 0.25], [[0], [1], [2, 3], [4, 5]], [0, 1, {}, {}]]
)
def test_items_that_drift_are_an_error_on_every_rank_and_after_a_resume(drifting):
    for data in (
        fs.Dataset.from_items(drifting),
        fs.concat([fs.Dataset.from_items(drifting[at : at + 2]) for at in (0, 2)]),
    ):
        for sampler, step in ((data.batch(2), 1), (data.batch(4).distribute(1, 2), 0)):
            with pytest.raises(ValueError, match=r"first row|of the first"):
                sampler.epoch(0)[step]


def test_items_take_the_types_of_the_first_row_that_was_chosen():
    data = fs.Dataset.from_items([None, 0.5, 1, 2, True]).filter(lambda row: row is not None)
    assert_same(data.batch(2).epoch(0)[1], np.array([2.0, 1.0]))


def test_a_store_that_masks_values_gives_nan_for_them():
    masked = np.ma.masked_equal([0.5, -999, 2, 3], -999)
    assert_same(joined(fs.Dataset(Store(lambda _: masked, None)).batch(2)), masked.filled(np.nan))


def test_parts_widen_within_a_kind_of_number_and_never_across():
    def joining(*dtypes):
        return fs.concat([fs.Dataset(np.ones(1, dtype)) for dtype in dtypes])

    assert_same(joined(joining("u1", "i4", "i2").batch(3)), np.ones(3, "i4"))
    assert_same(joining("f4", "f8").batch(1).next_batch(), np.ones(1))
    for dtypes in [("u1", "f4"), ("i8", "u8"), ("M8[s]", "M8[ns]"), ("i8", "U1")]:
        with pytest.raises(ValueError, match="one dtype and row shape"):
            joining(*dtypes)


@pytest.mark.parametrize("letter", [b"x", "x"])
def test_one_long_string_does_not_widen_all_the_others(letter):
    values = [letter * 100] * 999 + [letter * 100_000]
    tracemalloc.start()
    try:
        assert flat(fs.Dataset(values).batch(64)) == values
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


class InBulk(list):
    def __getitem__(self, row):
        raise AssertionError

    def __getitems__(self, rows):
        return [list.__getitem__(self, row) for row in rows]


def test_items_are_fetched_in_bulk_unless_that_would_bypass_a_subclass():
    class Doubled(InBulk):
        def __getitem__(self, row):
            return 2 * list.__getitem__(self, row)

    assert flat(fs.Dataset.from_items(InBulk([5, 6, 7]))[::-1].batch(2)) == [7, 6, 5]
    assert list(fs.Dataset.from_items(InBulk([5, 6, 7]), collate=sum).batch(2)) == [11, 7]
    assert flat(fs.Dataset.from_items(Doubled([5, 6, 7])).batch(2)) == [10, 12, 14]


def test_labels_may_be_a_column_or_one_hot():
    labels = np.arange(30) % 4 // 3
    for form in (labels[:, None], np.eye(2)[labels], pd.get_dummies(labels), pl.Series(labels)):
        assert_same(fs.balanced_weights(form), fs.balanced_weights(labels))
        parts = [fs.Dataset.range(30).split([20, 10], seed=0, stratify=y) for y in (form, labels)]
        assert list(parts[0][1]) == list(parts[1][1])
    with pytest.raises(ValueError, match="or one-hot rows"):
        fs.balanced_weights([[1, 1], [0, 0]])


def test_missing_labels_are_a_class_or_an_error_and_never_miscounted():
    labels = np.random.default_rng(0).permutation(
        np.array([False] * 900 + [True] * 90 + [np.nan] * 10, object)
    )
    with pytest.raises(TypeError, match="none missing"):
        fs.balanced_weights(labels)
    weights = fs.balanced_weights(pd.Series(labels))
    masses = [weights[labels.astype(str) == name].sum() for name in ("False", "True", "nan")]
    np.testing.assert_allclose(masses, 1 / 3)
