"""Data that is read a chunk at a time: zarr, HDF5, Parquet and memory maps."""

import multiprocessing
import pickle
import warnings

import numpy as np
import pytest
from helpers import flat, joined, linux_only, lists, measures_memory, run_script
from stores import ChunkedStore, in_h5py, in_parquet, in_zarr

import fastsampler as fs
from fastsampler._sources import cached

X = np.arange(900 * 4, dtype=np.float32).reshape(900, 4)
KINDS = ["zarr", "h5py", "parquet", "saved", "shards"]
pytestmark = pytest.mark.filterwarnings("ignore:.* picks single rows")


def stored(kind, folder, array=X, chunk_rows=40):
    """Rows {"x": array}, and the chunk_size that shuffle_chunks needs for them."""
    if kind == "parquet":
        import pyarrow as pa

        column = pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])
        return fs.Dataset.from_parquet(in_parquet({"x": column}, folder / "x.pq", chunk_rows)), None
    if kind == "saved":
        return fs.Dataset({"x": array}).save(folder / "saved"), chunk_rows
    if kind == "shards":
        for number, start in enumerate(range(0, len(array), chunk_rows)):
            np.save(folder / f"{number:03}.npy", array[start : start + chunk_rows])
        maps = [np.load(path, mmap_mode="r") for path in sorted(folder.glob("*.npy"))]
        return fs.concat([fs.Dataset({"x": each}) for each in maps]), None
    return fs.Dataset(
        {"x": {"zarr": in_zarr, "h5py": in_h5py}[kind](array, folder, chunk_rows)}
    ), None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", [cached.MAX_BYTES, 2000])
def test_a_store_gives_what_its_array_gives_in_every_order(kind, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(cached, "MAX_BYTES", limit)
    (rows, _), array = stored(kind, tmp_path), fs.Dataset({"x": X})
    picks = np.random.default_rng(0).permutation(900)[:200]
    for make in (
        lambda ds: ds.batch(16),
        lambda ds: ds.batch(500).prefetch(),
        lambda ds: ds[::-3].batch(16, remainder="pad").distribute(1, 2).prefetch(),
        lambda ds: ds[picks].with_index().batch(64),
        lambda ds: ds.shuffle(seed=0).batch(300),
        lambda ds: ds.shuffle(30, seed=0).batch(64).prefetch(threads=2),
        lambda ds: ds[:200].windows(3).batch(32),
        lambda ds: ds.filter(lambda row: row["x"][:, 0] % 3 == 0, batched=True).batch(64),
        lambda ds: fs.concat([ds[:70], array[:9], ds[800:]]).batch(32).prefetch(),
        lambda ds: fs.mix([ds[:100], ds[700:]], seed=0).batch(32),
    ):
        assert lists(make(rows)) == lists(make(array))
    assert (rows.column("x") == X).all()
    assert rows[-1]["x"].tolist() == X[-1].tolist()
    assert rows[:0].column("x").shape == (0, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_shuffle_chunks_gives_one_order_for_every_kind_of_store(kind, tmp_path):
    rows, chunk_size = stored(kind, tmp_path)
    expected = fs.Dataset({"x": X}).shuffle_chunks(200, seed=0, chunk_size=40)
    shuffled = rows.shuffle_chunks(200, seed=0, chunk_size=chunk_size)
    assert lists(shuffled) == lists(expected)
    assert lists(shuffled.batch(32).prefetch()) == lists(expected.batch(32))
    scaled = [each.batch(32).map(lambda row: -row["x"]).prefetch() for each in (shuffled, expected)]
    assert lists(scaled[0]) == lists(scaled[1])


def test_a_batch_is_its_own_once_its_chunk_has_gone(tmp_path):
    batches = list(stored("zarr", tmp_path)[0].batch(20))
    batches[0]["x"][:] = -1
    assert (joined(batch["x"] for batch in batches[1:]) == X[20:]).all()


def test_reading_in_order_decodes_each_chunk_once_and_sees_changes_between_loops():
    x = ChunkedStore(np.arange(500), 100)
    sampler = fs.Dataset(x).batch(7)
    assert flat(sampler) == list(range(500))
    assert x.reads == [0, 1, 2, 3, 4]
    x.array += 1
    assert flat(sampler) == list(range(1, 501))


def test_chunks_of_objects_and_of_sizes_that_vary():
    words = ChunkedStore(np.array([str(n) for n in range(100)], object), 10)
    words.chunks = ((5, 45, 20, 30),)
    words.__class__ = type("Lazy", (ChunkedStore,), {"__getitem__": lambda s, rows: s.array[rows]})
    assert sorted(flat(fs.Dataset(words).shuffle_chunks(70, seed=0).batch(8))) == sorted(
        words.array
    )


@pytest.mark.parametrize("kind", ["zarr", "h5py", "parquet"])
def test_a_full_shuffle_warns_once_and_names_the_cures(kind, tmp_path):
    rows, _ = stored(kind, tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(rows.shuffle_chunks(200, seed=0).batch(300))
        list(rows.shuffle(50, seed=0).batch(300))
        assert not caught
        sampler = rows.shuffle(seed=0).batch(300)
        list(sampler), list(sampler)
    (warning,) = caught
    assert warning.filename == __file__
    assert "shuffle_chunks" in str(warning.message)
    assert "save" in str(warning.message)


@pytest.mark.parametrize("kind", ["zarr", "h5py", "parquet"])
@pytest.mark.parametrize("ahead", [False, True])
def test_a_damaged_chunk_names_its_file_after_the_earlier_batches(kind, ahead, tmp_path):
    rows, _ = stored(kind, tmp_path)
    if kind == "zarr":
        path, start, name = tmp_path / "rows.zarr/c/5/0", 0, "rows.zarr"
    elif kind == "h5py":
        path, name = tmp_path / "rows.h5", "rows.h5"
        start = rows._table.sources.leaves[0].data.id.get_chunk_info(5).byte_offset
    else:
        import pyarrow.parquet as pq

        path, name = tmp_path / "x.pq", "row group 5 of .*x.pq"
        start = pq.read_metadata(path).row_group(5).column(0).dictionary_page_offset
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 30)
    sampler, got = rows.batch(20).prefetch() if ahead else rows.batch(20), []
    with pytest.raises((OSError, ValueError), match=f"cannot read .*{name}"):
        got.extend(sampler)
    assert (len(got), sampler.position) == (10, (0, 10))


def rest_of_epoch(sampler, results):
    results.put(lists(sampler.next_batch() for _ in range(len(sampler) - 3)))


@linux_only
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("kind", ["zarr", "h5py", "parquet", "saved"])
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_store_that_is_being_read_survives_a_new_process(kind, method, tmp_path):
    rows, chunk_size = stored(kind, tmp_path)
    sampler = rows.shuffle_chunks(200, seed=0, chunk_size=chunk_size).batch(32).prefetch()
    expected = lists(sampler.epoch(0))
    assert lists(sampler.next_batch() for _ in range(3)) == expected[:3]
    context = multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=rest_of_epoch, args=(sampler, results), daemon=True)
    child.start()
    assert lists(sampler.next_batch() for _ in expected[3:]) == expected[3:]
    assert results.get(timeout=120) == expected[3:]
    child.join()


def test_an_h5py_file_in_memory_says_why_it_cannot_be_sent():
    h5py = pytest.importorskip("h5py")

    with h5py.File("unwritten", "w", driver="core", backing_store=False) as file:
        rows = fs.Dataset(file.create_dataset("x", data=X))
        with pytest.raises(TypeError, match="must be in a file on disk"):
            pickle.dumps(rows)


@measures_memory
@pytest.mark.parametrize("ahead", ["", ".prefetch()"])
def test_memory_stays_under_twice_the_buffer(ahead):
    script = f"""
    from helpers import memory_mb

    class Store:  # of 800 MB, in chunks of 1 MB
        shape, dtype, chunks = (800 * 256, 1024), np.dtype("f4"), (256, 1024)

        def __getitem__(self, rows):
            return np.ones((len(rows), 1024), "f4")

    sampler = fs.Dataset(Store()).shuffle_chunks(40 * 256, seed=0).batch(64){ahead}
    before = memory_mb()
    assert sum(map(len, sampler)) == 800 * 256
    print(memory_mb() - before)
    """
    assert 35 < float(run_script(script)) < 80


@pytest.mark.filterwarnings("ignore:this sampler was built anew")
@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.parametrize("other_is_stored", [False, True])
@pytest.mark.parametrize("ahead", [False, True])
def test_mixes_and_joins_of_stored_sequences_and_text(saves, other_is_stored, ahead, tmp_path):
    def part(name, first, is_stored):
        numbers = range(first, first + 90)
        columns = {"ids": [[n] * (n % 5 + 1) for n in numbers], "text": list(map(str, numbers))}
        if not is_stored:
            return fs.Dataset(columns)
        rows = fs.Dataset.from_parquet(in_parquet(columns, tmp_path / f"{name}.parquet", 10))
        return rows.save(tmp_path / name) if saves else rows

    def batches(one, other):
        shuffled = [each.shuffle_chunks(30, seed=0, chunk_size=10) for each in (one, other)]
        for rows in (
            fs.concat([one, other]),
            fs.concat([one, other]).shuffle_chunks(40, seed=0, chunk_size=10),
            fs.mix(shuffled, seed=0),
            fs.mix([shuffled[0], fs.Stream(lambda: other[:], ragged=["ids"])], seed=0),
        ):
            share = rows.batch(16, remainder="pad").distribute(1, 2)
            for sampler in (rows.batch(16), share.pad_sequences(0)):
                yield lists(sampler.prefetch() if ahead else sampler)

    def pair(*stored):
        return part("a", 0, stored[0]), part("b", 100, stored[1])

    got, expected = list(batches(*pair(True, other_is_stored))), list(batches(*pair(False, False)))
    assert got == expected
