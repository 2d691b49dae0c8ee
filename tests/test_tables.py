"""`from_table` and `from_parquet` give each column's values, in its own type."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import assert_same, lists, plain, run_script
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import in_parquet

import fastsampler as fs


@pytest.fixture(params=["table", "chunks", "parquet"])
def read(request, tmp_path):
    def rows(data, *arguments, **options):
        table = pa.table(data)
        if request.param == "parquet":
            path = in_parquet(table, tmp_path / "table.parquet", 2)
            return fs.Dataset.from_parquet(path, *arguments, **options)
        if request.param == "chunks":
            table = pa.Table.from_batches(table.to_batches(2), table.schema)
        return fs.Dataset.from_table(table, *arguments, **options)

    return rows


def whole(rows):
    return rows.batch(1000).next_batch()


@pytest.mark.parametrize(
    "values",
    [
        *[np.array([1, 0, 2], dtype) for dtype in ("?", "i1", "u2", "i4", "u8", "f2", "f4", "f8")],
        np.array([2**53 + 1, -(2**63), 0]),
        np.array(["2020-01-01T12:00", "1999-05-05", "2030-01-01"], "M8[us]"),
        np.array(["2020-01-01", "1999-05-05", "2030-01-01"], "M8[D]"),
        np.array([1, 2, 3], "m8[ms]"),
    ],
    ids=lambda values: str(values.dtype),
)
def test_a_column_keeps_its_type(read, values):
    batch = whole(read({name: values for name in "abcde"}))
    assert list(batch) == list("abcde")
    assert all(x.dtype == values.dtype and (x == values).all() for x in batch.values())


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        *[(["", "né\0", "猫"], k) for k in (pa.string(), pa.large_string())],
        ([b"\0", b"", b"\xff\0"], pa.binary()),
        ([b"ab", b"cd", b"e\0"], pa.binary(2)),
        (
            [decimal.Decimal("1.10"), decimal.Decimal("2.25"), decimal.Decimal(3)],
            pa.decimal128(5, 2),
        ),
        ([datetime.time(1), datetime.time(2), datetime.time(3)], pa.time64("us")),
        ([[("a", 1)], [], [("b", 2)]], pa.map_(pa.string(), pa.int8())),
    ],
)
def test_text_and_other_objects_come_as_pythons(read, values, kind):
    batch = whole(read({"x": pa.array(values, kind)}))["x"]
    assert (batch.dtype, batch.tolist()) == (object, values)


@pytest.mark.parametrize(
    ("values", "kind", "dtype", "value_shape"),
    [
        ([[1, 2], [], [3]], pa.list_(pa.int16()), "i2", ()),
        ([[1, 2], [3, 4], [5, 6]], pa.large_list(pa.float32()), "f4", ()),
        ([[True], [], [False, True]], pa.list_(pa.bool_()), "?", ()),
        ([["a"], ["b", "c"], []], pa.list_(pa.string()), "O", ()),
        ([[[1, 2]], [], [[3, 4], [5, 6]]], pa.list_(pa.list_(pa.int64())), "i8", (2,)),
        ([[[1], [2, 3]], [], [[4]]], pa.list_(pa.list_(pa.int64())), "O", ()),
    ],
)
def test_lists_are_ragged(read, values, kind, dtype, value_shape):
    rows = read({"x": pa.array(values, kind)})
    batch = whole(rows[::-1])["x"]
    assert isinstance(batch, fs.Ragged)
    assert (batch.dtype, batch.values.shape[1:], batch.tolist()) == (
        dtype,
        value_shape,
        values[::-1],
    )


def test_fixed_lists_and_tensors_have_axes(read):
    x = np.arange(72, dtype=np.float32).reshape(3, 2, 3, 4)
    columns = {
        "list": pa.FixedSizeListArray.from_arrays(x.ravel(), 24),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(x),
        "turned": pa.FixedShapeTensorArray.from_numpy_ndarray(x.swapaxes(1, 3)),
    }
    expected = {
        "list": x.reshape(3, 24),
        "tensor": x,
        "turned": x.swapaxes(1, 3),
    }
    assert plain(whole(read(columns))) == plain(expected)


def test_structs_are_dicts_and_lists_of_them_are_dicts_of_raggeds(read):
    objects = [[{"id": 1, "box": [0.5, 1]}], [], [{"id": 2, "box": [2, 3]}] * 2]
    batch = whole(read({"meta": [{"a": n, "b": {"c": str(n)}} for n in range(3)], "all": objects}))
    assert plain(batch) == {
        "meta": {"a": [0, 1, 2], "b": {"c": ["0", "1", "2"]}},
        "all": {"id": [[1], [], [2, 2]], "box": [[[0.5, 1]], [], [[2, 3], [2, 3]]]},
    }


@settings(deadline=None, derandomize=True, database=None, max_examples=100)
@given(st.data())
def test_any_slices_of_a_table_give_the_rows_that_they_show(data):
    row = st.fixed_dictionaries(
        {"n": st.integers(0, 9), "text": st.text(max_size=3), "ids": st.lists(st.integers(0, 9))}
    )
    schema = pa.schema({"n": pa.int8(), "text": pa.string(), "ids": pa.list_(pa.int32())})
    table = pa.Table.from_pylist(data.draw(st.lists(row, min_size=1, max_size=12)), schema)
    bounds = st.tuples(st.integers(0, 12), st.integers(0, 12))
    table = pa.concat_tables([table[a:b] for a, b in data.draw(st.lists(bounds, min_size=1))])
    rows = fs.Dataset.from_table(table)
    assert {name: rows.column(name).tolist() for name in schema.names} == table.to_pydict()


def test_a_missing_float_is_nan_and_can_be_filled(read):
    columns = {
        "x": [1.5, None, float("nan")],
        "v": pa.array([[1], [2], [None]], pa.list_(pa.float32())),
    }
    batch = whole(read(columns))
    assert np.isnan(batch["x"]).tolist() == [False, True, True]
    assert np.isnan(batch["v"].values).tolist() == [False, False, True]
    assert whole(read(columns, fill={"x": 0}))["x"].tolist() == [1.5, 0, 0]


@pytest.mark.parametrize(
    ("values", "fill", "expected"),
    [
        ([2**53 + 1, 2, None], -1, [2**53 + 1, 2, -1]),
        ([True, True, None], False, [True, True, False]),
        (["a", "b", None], "", ["a", "b", ""]),
        ([[1], [2], None], [], [[1], [2], []]),
        ([[1], [2], [3, None]], 0, [[1], [2], [3, 0]]),
        ([datetime.date(2020, 1, 1)] * 2 + [None], datetime.date(2020, 1, 1), None),
        ([datetime.datetime(2020, 1, 1)] * 2 + [None], np.datetime64("2020-01-01", "s"), None),
        ([{"a": 1}, {"a": 2}, None], {"a": 7}, {"a": [1, 2, 7]}),
        (pa.nulls(3), 4, [4, 4, 4]),
    ],
)
def test_any_other_missing_value_is_an_error_unless_it_is_filled(read, values, fill, expected):
    with pytest.raises(ValueError, match=r"column 'x.*' must have no missing value.*fill=\{'x'"):
        whole(read({"x": values}))
    assert plain(whole(read({"x": values}, fill={"x": fill}))["x"]) == (expected or [fill] * 3)


@pytest.mark.parametrize("fill", [0.5, 300, "a"])
def test_a_fill_that_the_column_cannot_hold_is_refused(read, fill):
    with pytest.raises(ValueError, match="fill must be a value of int8 for column 'x'"):
        whole(read({"x": pa.array([1, None], pa.int8())}, fill={"x": fill}))


def sizes(values, categories):
    return pd.DataFrame({"size": pd.Categorical(values, categories)})


def test_categories_keep_their_declared_order(read):
    rows = read(pa.Table.from_pandas(sizes(["L", "S", "L"], ["S", "M", "L"])))
    assert rows.categories == {"size": ["S", "M", "L"]}
    assert rows[1:].shuffle_chunks(4, seed=0, chunk_size=2).categories == rows.categories
    assert (whole(rows)["size"].dtype, whole(rows)["size"].tolist()) == (np.int64, [2, 0, 2])


def test_parts_that_disagree_get_the_sorted_union(tmp_path):
    frames = sizes(["S", "M"], ["S", "M"]), sizes(["L", "S"], ["S", "L"])
    for number, frame in enumerate(frames):
        frame.to_parquet(tmp_path / f"{number}.parquet")
    table = pa.concat_tables(map(pa.Table.from_pandas, frames))
    for rows in (fs.Dataset.from_parquet(tmp_path), fs.Dataset.from_table(table)):
        assert (rows.classes, whole(rows)["size"].tolist()) == (["L", "M", "S"], [2, 1, 0, 2])
    with pytest.raises(ValueError, match=r"same categories.*`categories=`"):
        fs.concat(map(fs.Dataset.from_table, frames))


def test_categories_carry_over_to_another_dataset(read):
    train = fs.Dataset.from_table(sizes(["S", None], ["S", "M"]), fill={"size": "?"})
    assert (train.classes, whole(train)["size"].tolist()) == (["S", "M", "?"], [0, 2])
    test = read({"size": ["M", None, "S"]}, categories=train.categories, fill={"size": "?"})
    assert whole(fs.concat([train, test]))["size"].tolist() == [0, 2, 1, 2, 0]
    assert (
        whole(read({"size": ["M", None]}, categories=train.categories, fill={"size": -1}))["size"][
            1
        ]
        == -1
    )
    with pytest.raises(ValueError, match="only its 3 categories, got 'XL'"):
        whole(read({"size": ["S", "XL"]}, categories=train.categories))


def test_pandas_columns_keep_their_names_and_types_and_the_index_is_not_one(tmp_path):
    frame = pd.DataFrame(
        {"a": pd.array([1, 2], "Int16"), "b": ["x", "y"]}, pd.Index([7, 9], name="id")
    )
    frame.to_parquet(tmp_path / "frame.parquet")
    tables = fs.Dataset.from_table(frame), fs.Dataset.from_table(pa.Table.from_pandas(frame))
    for rows in (*tables, fs.Dataset.from_parquet(tmp_path)):
        assert plain(whole(rows)) == {"a": [1, 2], "b": ["x", "y"]}
        assert whole(rows)["a"].dtype == np.int16
    odd = pd.DataFrame({0: [1j, 2j], 1: [np.eye(2), np.eye(2)], 2: [3, 4]})
    assert plain(whole(fs.Dataset.from_table(odd))) == {
        0: [1j, 2j],
        1: [np.eye(2).tolist()] * 2,
        2: [3, 4],
    }


def test_polars_frames_and_the_files_that_polars_writes(tmp_path):
    pl = pytest.importorskip("polars")
    columns = {"n": [1, 2], "s": ["a", "b"], "l": [[1], []], "v": [[1, 2], [3, 4]], "e": ["y", "z"]}
    types = {"v": pl.Array(pl.Int8, 2), "e": pl.Enum(["z", "x", "y"])}
    frame = pl.DataFrame(columns, schema_overrides=types)
    frame.write_parquet(tmp_path / "frame.parquet")
    for rows in (fs.Dataset.from_table(frame), fs.Dataset.from_parquet(tmp_path)):
        assert plain(whole(rows)) == columns | {"e": [2, 0]}
        assert rows.categories == {"e": ["z", "x", "y"]}


def test_columns_are_chosen_and_matched_by_name(read, tmp_path):
    assert list(whole(read({"a": [1], "b": [None], "c": [3]}, ["c", "a"]))) == ["c", "a"]
    in_parquet({"a": [1], "b": ["x"]}, tmp_path / "parts/0.parquet")
    in_parquet({"b": pa.array(["y"], pa.large_string()), "a": [2]}, tmp_path / "parts/1.parquet")
    in_parquet({"b": pa.nulls(1), "a": [3]}, tmp_path / "parts/2.parquet")
    rows = fs.Dataset.from_parquet(tmp_path / "parts", fill={"b": ""})
    assert plain(whole(rows)) == {"a": [1, 2, 3], "b": ["x", "y", ""]}


@pytest.mark.filterwarnings("ignore:.* picks single rows")
def test_sequences_are_padded_packed_and_batched_by_length(read):
    tokens = [list(range(1, 2 + n % 7)) for n in range(40)]
    rows, same = read({"ids": tokens}), fs.Dataset({"ids": tokens})
    for make in (
        lambda ds: ds.batch(6).distribute(1, 2).pad_sequences(0).prefetch(),
        lambda ds: ds.shuffle(seed=0).batch_by_length(max_tokens=20).pad_sequences(0),
        lambda ds: ds.shuffle(seed=0).pack(16, fill=0).batch(2),
    ):
        assert lists(pickle.loads(pickle.dumps(make(rows)))) == lists(make(same))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"columns": "a"}, TypeError, "columns must be a list of names"),
        ({"columns": ["z"]}, ValueError, r"each of columns must be one of \['a'\], got 'z'"),
        ({"columns": []}, ValueError, "at least one column"),
        ({"columns": ["a", "a"]}, ValueError, "got 'a' more than once"),
        ({"fill": 0}, TypeError, "fill must be a dict by column"),
        ({"fill": {"z": 0}}, ValueError, "each key of fill"),
        ({"categories": {"a": {1, 2}}}, TypeError, "categories of column 'a' must be a list"),
    ],
)
def test_bad_options_are_named(read, options, error, message):
    with pytest.raises(error, match=message):
        read({"a": [1]}, **options)


def test_what_is_no_table_is_refused():
    with pytest.raises(TypeError, match=r"table must be a pandas or polars DataFrame.*got a list"):
        fs.Dataset.from_table([1])
    with pytest.raises(TypeError, match="column 'a' must have values of one type"):
        fs.Dataset.from_table(pd.DataFrame({"a": [1, "b"]}))


def test_a_missing_extra_names_the_install_command(tmp_path):
    script = """
    sys.modules.update(pyarrow=None, PIL=None, tqdm=None)
    for call in (fs.Dataset.from_table, fs.Dataset.from_parquet, fs.datasets.image_folder):
        try:
            call(".")
        except ImportError as error:
            print(error)
    print(len(fs.Dataset.range(3).save(sys.argv[1])))
    """
    *errors, saved = run_script(script, tmp_path).splitlines()
    assert [e.split("Run ")[1].rstrip(".") for e in errors] == [
        *["pip install pyarrow"] * 2,
        "pip install pillow",
    ]
    assert saved == "3"


def numbers(path, *values):
    return in_parquet({"n": pa.array(values, pa.int64())}, path, 2)


def test_files_are_sorted_and_markers_are_skipped(tmp_path):
    paths = [numbers(tmp_path / name, n) for n, name in enumerate(["a.parquet", "b/000_0", "c.PQ"])]
    numbers(tmp_path / "empty.parquet")
    numbers(tmp_path / "_temporary/x.parquet", 9)
    for name in ("_SUCCESS", ".a.parquet.crc", "README.md", "._a.parquet"):
        (tmp_path / name).write_text("no rows")
    for given_paths in (tmp_path, str(tmp_path), paths[::-1], iter(paths), tmp_path / "[abc]*"):
        assert whole(fs.Dataset.from_parquet(given_paths))["n"].tolist() == [0, 1, 2]
    assert fs.Dataset.from_parquet(tmp_path / "empty.parquet").column("n").dtype == np.int64


def test_the_columns_in_the_names_of_partitions_are_kept(tmp_path):
    table = pa.table({"x": [1, 2, 3], "year": [2021, 2020, 2020], "kind": ["a b", "c", "a b"]})
    pq.write_to_dataset(table, tmp_path, ["year", "kind"])
    expected = {"x": [3, 2, 1], "year": [2020, 2020, 2021], "kind": ["a b", "c", "a b"]}
    assert plain(whole(fs.Dataset.from_parquet(tmp_path))) == expected
    assert fs.Dataset.from_parquet(tmp_path, ["year"]).column("year").tolist() == expected["year"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"m": [1]}, r"b.parquet must have the column 'n'"),
        ({"n": [1], "m": [1]}, r"a.parquet must have the column 'm'"),
        ({"n": [1.5]}, r"b.parquet must have int64 in the column 'n'.*got double"),
        (b"", r"cannot read .*b.parquet"),
        (None, r"cannot read .*b.parquet.*magic"),
    ],
)
def test_a_file_that_does_not_fit_is_named_at_once(tmp_path, second, message):
    first = numbers(tmp_path / "a.parquet", 1).read_bytes()
    if isinstance(second, dict):
        in_parquet(second, tmp_path / "b.parquet")
    else:
        (tmp_path / "b.parquet").write_bytes(first[:-9] if second is None else second)
    with pytest.raises(ValueError, match=message):
        fs.Dataset.from_parquet(tmp_path)


def test_a_missing_value_or_a_changed_file_is_named_when_its_batch_is_due(tmp_path):
    path = numbers(tmp_path / "a.parquet", 1, 2, 3, 4, None)
    sampler, got = fs.Dataset.from_parquet(path).batch(2).prefetch(), []
    with pytest.raises(ValueError, match=r"row group 2 of .*a.parquet: column 'n' must have no"):
        got.extend(sampler)
    assert (len(got), sampler.position) == (2, (0, 2))
    numbers(path, 1, 2, 3)
    with pytest.raises(ValueError, match=r"a.parquet: its rows or columns have changed"):
        sampler.next_batch()
    path.unlink()
    with pytest.raises(FileNotFoundError, match=r"a.parquet"):
        sampler.next_batch()


@pytest.mark.parametrize(
    ("paths", "error"), [("absent", FileNotFoundError), ([], ValueError), (3, TypeError)]
)
def test_paths_that_lead_nowhere_are_refused(paths, error):
    with pytest.raises(error, match="paths must"):
        fs.Dataset.from_parquet(paths)


def test_row_groups_of_very_different_sizes_are_shared_evenly(tmp_path):
    path = in_parquet({"n": np.arange(220)}, tmp_path / "a.parquet", [100, 10, 100, 10])
    sampler = fs.Dataset.from_parquet(path).shuffle_chunks(200, seed=0).batch(20)
    ranks = [sampler.distribute(rank, 2) for rank in range(2)]
    epochs = [[[n for batch in rank for n in batch["n"]] for rank in ranks] for _ in range(2)]
    assert all(len(one) == 110 and sorted(one + other) == list(range(220)) for one, other in epochs)
    assert set(epochs[0][0]) != set(epochs[1][0])


@pytest.mark.parametrize("rows", [1, 131, 1024])
def test_many_columns_of_all_sizes_stay_together_when_shuffled(backend, rows, tmp_path):
    rng, dtypes = np.random.default_rng(0), ["f4", "i1", "f8", "i4", "u2", "?"] * 3 + ["M8[ms]"]
    columns = {f"{at}": rng.integers(99, size=rows).astype(each) for at, each in enumerate(dtypes)}
    columns["row"] = np.arange(rows)
    path = in_parquet(columns, tmp_path / "a.parquet", 132)
    for data in (fs.Dataset.from_parquet(path), fs.Dataset.from_table(pa.table(columns))):
        for batch in data.shuffle_chunks(400, seed=0, chunk_size=132).batch(260):
            for name, column in columns.items():
                assert_same(batch[name], column[batch["row"]])


def test_the_bins_of_pandas_cut_are_categories():
    rows = fs.Dataset.from_table(pd.DataFrame({"age": pd.cut([70, 5], [0, 18, 99])}))
    assert (rows.classes, whole(rows)["age"].tolist()) == (["(0, 18]", "(18, 99]"], [1, 0])


def test_string_views_are_text():
    table = pa.table({"x": pa.array(["a", None, "longer than twelve bytes"], pa.string_view())})
    rows = fs.Dataset.from_table(table[1:], fill={"x": ""})
    assert rows.column("x").tolist() == ["", "longer than twelve bytes"]
