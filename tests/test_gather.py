"""The gather kernel on every layout, and the memory that it reads and writes."""

import gc
import sys

import numpy as np
import pytest
from helpers import assert_same, joined

import fastsampler as fs
from fastsampler._sources.containers import as_source

DTYPES = ["u1", "i2", ">i2", "f4", ">f4", "u8", ">u8", "c16", ">c8", "S3", "V7", "S24", "U13"]


def random_array(rng):
    """Random bytes under random dimensions, strides and alignment."""
    dtype = np.dtype(rng.choice(DTYPES))
    shape = [rng.choice([1, 2, 3, 8, 13, 40]) for _ in range(rng.integers(3))]
    shape = np.array([rng.integers(1, 400), *shape])
    steps = rng.choice([1, 1, 1, -1, 2], len(shape))
    axes = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    stored, offset = (shape * abs(steps))[axes], rng.integers(4)
    memory = rng.integers(16, size=offset + stored.prod() * dtype.itemsize, dtype=np.uint8)
    array = np.ndarray(stored, dtype, memory, offset).transpose(axes.argsort())
    array = array[tuple(slice(None, None, step) for step in steps)]
    return np.broadcast_to(array[:1], array.shape) if rng.random() < 0.05 else array


def test_any_layout_gathers_as_numpy_does(backend):
    rng = np.random.default_rng(0)
    for _ in range(250):
        array = random_array(rng)
        cuts = np.sort(rng.integers(len(array) + 1, size=rng.choice([0, 0, 1, 5])))
        data = fs.concat([fs.Dataset(part) for part in np.split(array, cuts)])
        rows = rng.integers(len(array), size=300) if rng.random() < 0.8 else np.arange(len(array))
        batches = list(data[rows].batch(rng.choice([1, 7, 290])))
        expected = array[rows].astype(array.dtype.newbyteorder("="))
        assert b"".join(batch.tobytes() for batch in batches) == expected.tobytes()
        for batch in batches[:3]:
            assert (batch.dtype, batch.shape[1:]) == (expected.dtype, expected.shape[1:])
            assert batch.flags.c_contiguous
            assert batch.flags.writeable


@pytest.mark.parametrize("size", [*range(1, 70), 127, 128, 129, 784, 6144, 6145, 70001])
def test_rows_of_any_size_are_gathered_and_swapped_whole(backend, size):
    rows = np.random.default_rng(size).integers(256, size=(90, size), dtype=np.uint8)
    order = joined(fs.Dataset.range(90).shuffle(40, seed=0).batch(50))
    for data in (fs.Dataset(rows), fs.Stream.from_chunks(lambda: [rows])):
        assert joined(data.shuffle(40, seed=0).batch(50)).tobytes() == rows[order].tobytes()


@pytest.mark.parametrize("edge", [2**31, 2**32, 2**62 - 3])
def test_rows_near_the_limits_of_integers_are_found(backend, edge):
    ones = np.broadcast_to(np.uint8(1), edge + 3)
    data = fs.Dataset(ones, range(edge + 3))[edge - 2 :].shuffle(seed=0)
    values, rows = data.batch(9).next_batch()
    assert (values.sum(), sorted(rows)) == (5, list(range(edge - 2, edge + 3)))


@pytest.mark.skipif(sys.platform == "win32", reason="the file would not be sparse")
def test_bytes_past_4_gb_are_found(backend, tmp_path):
    mapped = np.memmap(tmp_path / "sparse.bin", np.uint8, "w+", shape=(2**22 + 2, 1024))
    rows = [2**21 - 1, 2**21, 2**22, 2**22 + 1]
    mapped[rows] = np.arange(1, 5)[:, None]
    assert joined(fs.Dataset(mapped)[rows].batch(4)).mean(1).tolist() == [1, 2, 3, 4]


def test_a_batch_of_many_slices_is_whole():
    images = (
        np.arange(700, dtype=np.uint16).astype(np.uint8).repeat(256 * 256).reshape(-1, 256, 256)
    )
    sampler = fs.Dataset(images).with_index().shuffle(seed=0).batch(700)
    for each in (sampler, sampler.augment(fs.image.RandomFlip(), seed=0)):
        batch, rows = each.next_batch()
        assert (batch == rows.astype(np.uint8)[:, None, None]).all()


@pytest.mark.parametrize("keep", [lambda b: b, lambda b: b[1:].T[::2], memoryview, np.from_dlpack])
def test_a_batch_is_never_overwritten_while_anything_refers_to_it(keep):
    data = np.arange(4000).reshape(1000, 4)
    kept = [keep(batch) for batch in fs.Dataset(data).batch(5)]
    for step, each in enumerate(kept):
        assert_same(np.asarray(each), np.asarray(keep(data[step * 5 : step * 5 + 5])))


def test_batches_are_aligned_and_their_memory_is_recycled():
    addresses = {batch.ctypes.data for batch in fs.Dataset(np.zeros((999, 7), np.uint8)).batch(3)}
    assert len(addresses) == 2
    assert all(address % 64 == 0 for address in addresses)


def test_what_a_user_does_to_a_batch_does_not_reach_the_next():
    for batch in fs.Dataset(np.zeros((20, 4))).batch(2):
        assert (batch.shape, batch.flags.writeable) == ((2, 4), True)
        for writeable in (False, True, False):
            batch.flags.writeable = writeable


def test_object_rows_keep_right_reference_counts():
    token = object()
    values = np.full(300, token, object)
    before = sys.getrefcount(token)
    stream = fs.Stream.from_chunks(lambda: [values[:100], values[100:]])
    for data in (fs.Dataset(values), fs.mix([stream, fs.Dataset(values)], seed=0)):
        sampler = data.shuffle(50, seed=0).batch(32, remainder="pad")
        assert all(item is token for batch, _ in sampler for item in batch)
        next(iter(sampler))
    del sampler, data
    gc.collect()
    assert sys.getrefcount(token) == before


def test_a_source_cannot_be_resized_or_closed_under_a_dataset(tmp_path):
    owner = np.arange(1000)
    mapped = np.memmap(tmp_path / "x.bin", np.int64, "w+", shape=500)
    sampler = fs.Dataset(owner[500:], mapped).batch(500)
    with pytest.raises(ValueError, match="cannot resize"):
        owner.resize(1, refcheck=False)
    with pytest.raises(BufferError):
        mapped._mmap.close()
    assert_same(sampler.next_batch()[0], np.arange(500, 1000))


def test_indices_and_weights_changed_by_their_owner_change_nothing():
    rows, weights = np.array([3, 1]), np.array([0.0, 1.0])
    sampler = fs.Dataset(np.arange(5))[rows].resample(weights, seed=0).batch(2)
    rows[:], weights[:] = 10**12, np.nan
    assert sampler.next_batch().tolist() == [1, 1]


@pytest.mark.parametrize("row", [-1, 5, 2**62])
def test_the_core_itself_refuses_a_row_outside_its_array(row):
    with pytest.raises(IndexError, match=r"rows must be in 0\.\.4"):
        as_source(np.arange(5), "x").open().take([0, row])
