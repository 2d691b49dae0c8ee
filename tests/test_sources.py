import collections
import datetime
import multiprocessing
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import zarr
from helpers import assert_same, flat, joined, lists

import fastsampler as fs

Pair = collections.namedtuple("Pair", "left right")
X = np.arange(120, dtype=np.float32).reshape(20, 6)
ROWS = [7, 3, 3, 19, 0, 8, 9, 10, 11]


def test_batches_have_the_structure_that_was_given():
    a, b = np.arange(2), np.arange(2) + 5
    assert (
        lists(fs.Dataset(a, b).batch(2)) == lists(fs.Dataset((a, b)).batch(2)) == [([0, 1], [5, 6])]
    )
    assert lists(fs.Dataset((a,)).batch(2)) == [([0, 1],)]
    nested = fs.Dataset({"x": (a, {"y": b}), "pair": Pair(a, range(7, 9))})
    batch = nested.batch(2).next_batch()
    assert lists([batch]) == [{"x": ([0, 1], {"y": [5, 6]}), "pair": ([0, 1], [7, 8])}]
    assert batch["pair"].right.tolist() == [7, 8]
    assert nested[1] == list(nested)[1] == {"x": (1, {"y": 6}), "pair": Pair(1, 8)}


def test_arrays_are_not_copied_and_batches_are_independent():
    source = np.arange(1000)
    sampler = fs.Dataset(source).batch(10)
    source += 1
    batches = list(sampler)
    batches[0][:] = -1
    assert flat(batches[1:]) == list(range(11, 1001))
    assert_same(source, np.arange(1, 1001))


@pytest.mark.parametrize(
    "values",
    [
        np.array(["a", "bcd", ""]),
        np.array([b"a", b"bcd", b""]),
        np.array([{}, None, "x"], object),
        np.array([datetime.date(2020, 1, d) for d in (1, 2, 3)], "datetime64[D]"),
        np.array([(1, 2.0), (3, 4.0), (5, 6.0)], [("a", ">i2"), ("b", "<f8")]),
        np.array([(1, "x"), (3, None), (5, ())], [("a", ">i2"), ("b", "O")]),
        np.array([1j, 2, 3], ">c8"),
        np.zeros((3, 0, 2)),
        *([np.array(["a", "b" * 99, ""], "T")] if hasattr(np.dtypes, "StringDType") else []),
    ],
    ids=lambda values: str(values.dtype),
)
def test_every_kind_of_dtype_comes_through_each_kind_of_dataset(values):
    data = fs.Dataset(values)
    batch = data[[2, 0, 2]].batch(3).next_batch()
    assert batch.dtype.isnative
    assert batch.tolist() == values[[2, 0, 2]].tolist()
    assert flat(fs.concat([data, fs.Dataset(values.copy())]).batch(4)) == values.tolist() * 2
    assert flat(data.windows(2).batch(4)) == [values[:2].tolist(), values[1:].tolist()]
    stream = fs.Stream.from_chunks(lambda: [values[:1], values[1:]])
    assert flat(stream.shuffle(2, seed=0).batch(2)) == flat(data.shuffle(2, seed=0).batch(2))


def test_a_list_of_mixed_values_is_not_turned_into_strings():
    assert flat(fs.Dataset([1, "a"]).batch(2)) == [1, "a"]


def test_pandas_rows_go_by_position():
    frame = pd.DataFrame(X, index=np.arange(20)[::-1] * 3)
    x, y, names = fs.Dataset(frame, frame[0], frame[0].astype(str))[ROWS].batch(99).next_batch()
    assert_same(x, X[ROWS])
    assert_same(y, X[ROWS, 0])
    assert names.tolist() == [str(value) for value in y]
    assert flat(fs.Dataset.range(20)[frame[0] < 10].batch(9)) == [0, 1]


def test_a_frame_of_mixed_columns_is_refused_by_name():
    with pytest.raises(TypeError, match=r"'age': int64, 'city'"):
        fs.Dataset(pd.DataFrame({"age": [1], "city": ["Oslo"]}))


def test_pandas_objects_are_never_read_by_label():
    class Prices(pd.Series):
        pass

    prices = Prices([10, 11, 12], index=[2, 0, 1])
    assert flat(fs.Dataset(prices).batch(3)) == [10, 11, 12]
    with pytest.raises(TypeError, match="goes by label"):
        fs.Dataset.from_items(prices)


def test_frames_with_their_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"a": [1], "b": [2]})
    frames = [frame, frame[["b", "a"]]]
    with pytest.raises(ValueError, match="columns in one order"):
        fs.concat(map(fs.Dataset, frames))
    with pytest.raises(ValueError, match="columns in one order"):
        list(fs.Stream.from_chunks(lambda: frames))


@pytest.fixture(params=["h5py", "zarr"])
def stored(request, tmp_path):
    if request.param == "zarr":
        yield zarr.array(X, chunks=(4, 6))
    else:
        with pytest.importorskip("h5py").File(tmp_path / "x.h5", "w") as file:
            yield file.create_dataset("x", data=X.astype(">f4"))


def test_stored_arrays_take_unsorted_and_repeated_rows(stored):
    data = fs.Dataset(stored)
    assert_same(joined(data[ROWS].batch(5).prefetch()), X[ROWS])
    assert_same(data[:0].column(0), X[:0])
    assert_same(joined(fs.concat([data, fs.Dataset(X)])[15:25].batch(7)), X[np.r_[15:20, :5]])
    assert_same(joined(data.windows(3)[[4, 3]].batch(2)), X[[[4, 5, 6], [3, 4, 5]]])


def test_sparse_picks_from_a_stored_array_agree_with_dense_ones(tmp_path):
    values = np.arange(2 * 10**5).reshape(-1, 1000)
    with pytest.importorskip("h5py").File(tmp_path / "x.h5", "w") as file:
        stored = file.create_dataset("x", data=values)
        sampler = fs.Dataset(stored)[[150, 3, 150, 90]].batch(4)
        assert_same(sampler.next_batch(), values[[150, 3, 150, 90]])
    with pytest.raises(ValueError, match="file was closed"):
        sampler.next_batch()
    with pytest.raises(ValueError, match="file was closed"):
        fs.Dataset(stored)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
def test_sparse_batches_keep_their_type(kind):
    data = fs.concat([fs.Dataset(kind(X[:5])), fs.Dataset(kind(X[5:]))])
    for source in (data, fs.Dataset(kind(X))):
        batch = source[ROWS].batch(99).next_batch()
        assert type(batch) is kind
        assert_same(batch.toarray(), X[ROWS])
        assert_same(source[3].toarray().ravel(), X[3])


def test_a_masked_array_keeps_its_mask():
    batch = fs.Dataset(np.ma.masked_equal([1, 2, 3], 2))[::-1].batch(3).next_batch()
    assert batch.tolist() == [3, None, 1]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[5000:9000], np.s_[::-3, 10:20]], ids=str)
def test_a_memory_map_travels_by_path(tmp_path, view):
    values = np.arange(10**6).reshape(-1, 100)
    np.save(tmp_path / "x.npy", values)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")[view]
    sampler = fs.Dataset(mapped).windows(2, stride=2).batch(64)
    assert len(pickle.dumps(sampler)) < 3000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(joined, [sampler]).ravel(), values[view].ravel())


@pytest.mark.parametrize("content", [b"", b"ab", b"ab" * 100])
def test_a_mapped_file_that_has_changed_is_named(tmp_path, content):
    path = tmp_path / "tokens.bin"
    np.arange(100, dtype=np.uint16).tofile(path)
    saved = pickle.dumps(fs.Dataset(np.memmap(path, np.uint16, "r")))
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"tokens\.bin must still hold"):
        pickle.loads(saved)


class Items:
    """Reuses its array, as readers often do."""

    def __init__(self):
        self.pixels, self.asked = np.zeros(2), []

    def __len__(self):
        return 6

    def __getitem__(self, row):
        self.asked.append(row)
        self.pixels[:] = row
        return {"pixels": self.pixels, "meta": (row % 2, "x" * row)}


def test_items_are_stacked_field_by_field_and_only_when_needed():
    items = Items()
    sampler = fs.Dataset.from_items(items)[[4, 1]].with_index().batch(3, remainder="pad")
    assert not items.asked
    assert lists(sampler) == [
        {
            "pixels": [[4, 4], [1, 1], [4, 4]],
            "meta": ([0, 1, 0], ["xxxx", "x", "xxxx"]),
            "index": [4, 1, 4],
            "valid": [True, True, False],
        }
    ]
    assert fs.Dataset.from_items(items).column(("meta", 0)).tolist() == [0, 1] * 3


def test_collate_takes_rows_that_cannot_be_stacked():
    items = [[1], [2, 3], [4]]
    with pytest.raises(ValueError, match=r"must keep the type of its first row.*\(1,\).*\(2,\)"):
        fs.Dataset.from_items(items).batch(2).next_batch()
    data = fs.Dataset.from_items(items, collate=lambda rows: sum(map(len, rows)))
    assert list(data.batch(2)) == [3, 1]
    assert list(data) == items


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((), "at least one array"),
        (({},), "at least one array"),
        ((np.zeros(3), np.zeros(4)), r"same number of rows, got 3 in field \[0\] and 4"),
        (({"a": 5},), r"field \['a'\] must be an array"),
        ((np.float32(1),), "must be an array"),
        (("data.npy",), "must be an array"),
        ((range(2**63 - 2, 2**63 + 2),), "a range within"),
        (([2**63 + 1, -5],), "would be rounded"),
        ((pd.DataFrame({"id": [2**53 + 1], "x": [0.5]}),), "'id' that would be rounded"),
        (([np.ones(2), np.ones(2, int)],), "arrays of one kind"),
        ((iter([1]),), "Stream"),
        (([[1], [[2, 3]]],), "one dtype and rank"),
    ],
)
def test_what_is_no_source_is_refused(arrays, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fs.Dataset(*arrays)
