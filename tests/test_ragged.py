"""Rows of different sizes: the Ragged itself, and every way into and through a dataset."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_same, lists, measures_memory, plain, run_script

import fastsampler as fs

ROWS = [[5, 6, 2], [], [7, 2], [9]]


def rows_of(sampler):
    return [row for batch in sampler for row in batch.tolist()]


def photographs():
    rng = np.random.default_rng(0)
    return [rng.integers(256, size=(h, w, 3), dtype=np.uint8) for h, w in [(2, 3), (4, 1), (2, 3)]]


def test_a_ragged_has_rows_lengths_and_slices():
    ragged = fs.Ragged(np.array([0, 5, 6, 2, 7, 2, 9, 0], np.uint16), [1, 4, 4, 6, 7])
    assert (len(ragged), ragged.tolist(), ragged.lengths.tolist()) == (4, ROWS, [3, 0, 2, 1])
    assert_same(ragged[-2], np.array([7, 2], np.uint16))
    assert repr(ragged) == "Ragged(uint16[4, None])"
    for key in np.s_[1:3], np.s_[::-2], np.s_[3:1], np.s_[9:]:
        assert ragged[key].tolist() == ROWS[key]
    assert ragged[[3, 0, 3]].tolist() == [[9], [5, 6, 2], [9]]
    assert ragged[ragged.lengths > 1].tolist() == [[5, 6, 2], [7, 2]]
    assert pickle.loads(pickle.dumps(ragged)).tolist() == ROWS
    with pytest.raises(IndexError, match=r"index must be in -4\.\.3, got 4"):
        ragged[4]
    with pytest.raises(TypeError, match="pad_sequences"):
        np.asarray(ragged)


def test_empty_lists_take_the_type_and_the_rank_of_the_other_rows():
    boxes = fs.Ragged.from_rows([[], np.ones((2, 4), np.float32), np.empty(0), []])
    assert (boxes.values.dtype, boxes.shapes.tolist()) == (
        np.float32,
        [[0, 4], [2, 4], [0, 4], [0, 4]],
    )
    assert fs.Ragged.from_rows([[], [2**53 + 1]]).values.tolist() == [2**53 + 1]
    assert len(fs.Ragged.from_rows([])) == 0


def test_rows_that_differ_in_several_axes_are_flat_and_keep_their_shapes():
    pictures = photographs()
    ragged = fs.Ragged.from_rows(pictures)
    assert (ragged.values.ndim, ragged.lengths.tolist()) == (1, [2, 4, 2])
    expected = [pictures[at].tolist() for at in (2, 0, 1)]
    parts = fs.concat([fs.Dataset(pictures[:2]), fs.Dataset(pictures[2:])])
    for data in fs.Dataset(ragged), parts, fs.Dataset.from_items(pictures, ragged=[0]):
        assert rows_of(data[[2, 0, 1]].batch(2).prefetch()) == expected
        assert data.column(0).shapes.tolist() == [list(each.shape) for each in pictures]


@pytest.mark.parametrize(
    ("values", "offsets", "error", "message"),
    [
        (range(5), [0, 3, 2, 5], ValueError, "must not decrease, got 3 and then 2 at index 2"),
        (range(5), np.array([0, 3, 2], np.uint64), ValueError, "must not decrease"),
        (range(5), [0, 6], ValueError, r"in 0\.\.5, the length of values, got 0\.\.6"),
        (range(5), [-1, 2], ValueError, r"got -1\.\.2"),
        (range(5), [], ValueError, "one more than there are rows"),
        (range(5), [[0, 5]], ValueError, "along one axis"),
        (range(5), [0.0, 5.0], TypeError, "must be integers"),
        (5, [0], TypeError, "values must be an array"),
    ],
)
def test_bad_offsets_are_refused(values, offsets, error, message):
    with pytest.raises(error, match=message):
        fs.Ragged(values, offsets)


@pytest.mark.parametrize(
    "rows", [[np.ones(2), np.ones(3, int)], [[1], [[2]]], [1, 2], [[[1], [2, 3]]], "ab", 7]
)
def test_rows_of_several_kinds_or_ranks_are_refused(rows):
    with pytest.raises((TypeError, ValueError), match=r"rows? must be"):
        fs.Ragged.from_rows(rows)


READS = {
    "gather": lambda data: data.batch(4),
    "pad": lambda data: data.batch(4).pad_sequences(0),
    "by length": lambda data: data.batch_by_length(4).prefetch(),
    "pack": lambda data: data.pack(3, fill=0).batch(9),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("changed", [2, 6, 99, -1, 2**40 + 3])
def test_offsets_that_change_later_are_an_error(read, changed):
    offsets = np.array([0, 3, 3, 5, 6])
    sampler = read(fs.Dataset(fs.Ragged(np.arange(6), offsets)))
    list(sampler)
    offsets[1] = changed
    with pytest.raises(ValueError, match="offsets must stay as they were"):
        list(sampler)


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_mapped_offsets_that_change_are_never_read_out_of_bounds(read, tmp_path):
    np.save(path := tmp_path / "offsets.npy", np.array([0, 3, 3, 5, 6], np.int32))
    sampler = read(fs.Dataset(fs.Ragged(np.arange(6), np.load(path, mmap_mode="r"))))
    np.load(path, mmap_mode="r+")[3:] = 2**30
    with pytest.raises(ValueError, match="offsets must stay as they were"):
        list(sampler)


def polars_column():
    return pytest.importorskip("polars").Series(ROWS)


@pytest.mark.parametrize(
    "column",
    [
        lambda: ROWS,
        lambda: [np.array(row, int) for row in ROWS],
        lambda: list(map(tuple, ROWS)),
        lambda: pd.Series(ROWS, index=[9, 8, 7, 6]),
        lambda: pd.Series(ROWS, dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
        lambda: pa.array([[1], *ROWS, [1]])[1:-1],
        lambda: pa.chunked_array([ROWS[:1], ROWS[1:]], pa.large_list(pa.int64())),
        polars_column,
    ],
)
def test_a_list_or_a_column_of_unequal_rows_becomes_ragged(column):
    batch = fs.Dataset(column()).batch(4).next_batch()
    assert (type(batch), batch.dtype, batch.tolist()) == (fs.Ragged, np.int64, ROWS)


def test_a_column_with_a_missing_row_stays_objects():
    for column in pd.Series([[1], None, [2, 3]]), pa.array([[1], None, [2, 3]]):
        assert fs.Dataset(column).batch(3).next_batch().tolist() == [[1], None, [2, 3]]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(36, dtype=">i4").reshape(6, 2, 3),
        np.arange(36.0).reshape(6, 6)[:, ::2],
        np.array(list("abcdef")),
        np.array([*"abc", None, 1, 2.5], object),
        np.arange(6).astype("M8[s]"),
        np.arange(6) * 1j,
        np.zeros((6, 0)),
        np.frombuffer(bytes(range(25)), np.int32, offset=1),
    ],
    ids=lambda values: str(values.dtype),
)
def test_values_of_any_type_and_layout_are_gathered(values):
    data = fs.Dataset(fs.Ragged(values, np.array([0, 3, 3, 5, 6], np.uint8)))[::-1]
    batch = data.batch(4).next_batch()
    assert batch.tolist() == [values[a:b].tolist() for a, b in [(5, 6), (3, 5), (3, 3), (0, 3)]]
    assert batch.values.dtype.isnative
    assert batch.values.flags.c_contiguous


def test_the_verbs_of_a_dataset_take_ragged_rows():
    data = fs.Dataset({"x": ROWS, "y": [0, 1, 0, 1]})
    assert data[2]["x"].tolist() == [7, 2]
    assert data.filter(lambda b: b["x"].lengths > 1, batched=True).column("x").tolist() == ROWS[::2]
    parts = data.split([2, 2], seed=0, stratify=data.column("y"))
    assert sorted(row for part in parts for row in part.column("x").tolist()) == sorted(ROWS)
    drawn = data.resample([0, 0, 1, 0], seed=0).with_index().batch(2).next_batch()
    assert plain(drawn) == {"x": [[7, 2]] * 2, "y": [0, 0], "index": [2, 2]}
    with pytest.raises(TypeError, match="windows need rows of one shape"):
        data.windows(2)
    with pytest.raises(ValueError, match="one dtype and row shape"):
        fs.concat([fs.Dataset(ROWS), fs.Dataset(fs.Ragged(np.ones((3, 2), int), [0, 1, 3]))])


def test_a_mapped_ragged_is_pickled_by_its_paths(tmp_path):
    np.save(tmp_path / "values.npy", np.arange(400_000))
    np.save(tmp_path / "offsets.npy", np.arange(0, 400_001, 4))
    mapped = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in ("values", "offsets")]
    sampler = fs.Dataset(fs.Ragged(*mapped)).shuffle(seed=0).batch(3)
    pickled = pickle.dumps(sampler)
    assert len(pickled) < 10_000
    for other in pickle.loads(pickled), copy.deepcopy(sampler):
        assert plain(other.next_batch()) == plain(sampler.epoch(0)[0])


def one_at_a_time(rows, ragged):
    return [
        fs.Dataset.from_items(rows, ragged=ragged).batch(2),
        fs.Stream(rows.copy, ragged=ragged).batch(2),
        fs.Dataset.range(len(rows)).batch(2).map_rows(rows.__getitem__, ragged=ragged),
    ]


def test_rows_that_come_one_at_a_time_are_ragged_where_that_is_declared():
    rows = [{"x": row, "y": len(row)} for row in [[], *ROWS]]
    expected = lists(fs.Dataset({"x": [[], *ROWS], "y": [0, 3, 0, 2, 1]}).batch(2))
    chunks = fs.Stream.from_chunks(
        lambda: [{"x": [[], ROWS[0]], "y": [0, 3]}, {"x": ROWS[1:], "y": [0, 2, 1]}], ragged=["x"]
    )
    for sampler in *one_at_a_time(rows, ["x"]), chunks.batch(2):
        assert lists(sampler) == expected
        assert {batch["x"].dtype for batch in sampler} == {np.dtype(np.int64)}


def test_unequal_rows_that_were_not_declared_name_the_cure():
    chunks = fs.Stream.from_chunks(lambda: [{"x": ROWS}]).batch(2)
    for sampler in *one_at_a_time([{"x": row} for row in ROWS], ()), chunks:
        with pytest.raises(ValueError, match=r"pass ragged=\['x'\]"):
            list(sampler)


@pytest.mark.parametrize(
    ("rows", "ragged", "message"),
    [
        ([[1], [0.5]], [0], "must keep the type of its first row, int64"),
        ([[1], [[1]]], [0], "of rank 2"),
        ([1, 2], [0], "must be an array"),
        ([{"x": [1]}], ["z"], "each of ragged must be a position or key"),
    ],
)
def test_declared_rows_must_keep_one_type(rows, ragged, message):
    for sampler in one_at_a_time(rows, ragged):
        with pytest.raises(ValueError, match=message):
            list(sampler)
    with pytest.raises(TypeError, match="ragged must be a list or tuple of fields, got 'x'"):
        fs.Stream(list, ragged="x")


def test_a_stream_copies_ragged_rows_as_they_come():
    def reusing():
        buffer = np.zeros(5, int)
        for length in range(1, 6):
            buffer[:] = length
            yield buffer[:length]

    rows = rows_of(fs.Stream(reusing, ragged=[0]).shuffle(9, seed=0).batch(2))
    assert sorted(rows) == [[n] * n for n in range(1, 6)]


@measures_memory
def test_more_than_two_billion_values_and_one_huge_row():
    script = """
        values = np.zeros(2**32 + 9, np.uint8)  # untouched, so it takes no memory
        values[-9:] = np.arange(1, 10)
        for kind in np.int64, np.uint64:
            data = fs.Dataset(fs.Ragged(values, np.array([0, 2**32, 2**32 + 4, 2**32 + 9], kind)))
            assert data[1:].batch(2).pad_sequences(0).next_batch()[0][1, -1] == 9
            assert data.batch_by_length(1).next_batch().tolist() == [[1, 2, 3, 4]]
        packs = fs.Dataset(fs.Ragged(values, [2, 2**32 + 9])).pack(2**20, fill=0)
        print(len(packs), packs[4095][0][-2:], packs[4096][0][:8])
        huge = fs.Dataset(fs.Ragged(values, [2**31, 2**32 + 9])).batch(1).next_batch()
        print(huge.lengths, huge.values[-2:])
    """
    printed = run_script(script).splitlines()
    assert printed == ["4097 [1 2] [3 4 5 6 7 8 9 0]", "[2147483657] [8 9]"]
