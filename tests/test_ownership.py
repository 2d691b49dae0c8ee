"""Memory that users own may be replaced, cut short or closed. That never crashes or misleads."""

import copy
import os
import pickle
import time
from multiprocessing import shared_memory

import numpy as np
import pytest
from helpers import assert_same, flat, joined, linux_only, run_script

import fastsampler as fs

VALUES = np.arange(10**5)


def replace(path, values):
    np.save(path.with_name("new.npy"), values)
    os.replace(path.with_name("new.npy"), path)


@linux_only
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_copy_keeps_the_rows_of_a_replaced_file_and_a_pickle_refuses(tmp_path, mode):
    np.save(path := tmp_path / "x.npy", VALUES)
    data = fs.Dataset(np.load(path, mmap_mode=mode))
    replace(path, np.where(VALUES == 54321, -1, VALUES))
    for sampler in (data.batch(999), data.windows(1).batch(999)):
        assert_same(joined(copy.deepcopy(sampler)).ravel(), VALUES)
        with pytest.raises(ValueError, match=r"x\.npy must still hold"):
            pickle.loads(pickle.dumps(sampler))


@linux_only
def test_a_mapped_file_that_was_deleted_travels_by_value(tmp_path):
    np.save(path := tmp_path / "x.npy", VALUES)
    mapped = np.load(path, mmap_mode="r")
    path.unlink()
    assert_same(joined(pickle.loads(pickle.dumps(fs.Dataset(mapped).batch(999)))), VALUES)


def test_a_deep_copy_of_an_array_in_memory_is_independent():
    values = np.arange(3)
    sampler = copy.deepcopy(fs.Dataset(values).batch(3))
    values[:] = 0
    assert flat(sampler) == [0, 1, 2]


@linux_only
@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.augment(dtype="float32")])
def test_a_mapped_file_that_is_cut_short_is_an_error_and_not_a_crash(tmp_path, then):
    np.save(path := tmp_path / "x.npy", np.ones((900, 28, 28), np.uint8))
    sampler = then(fs.Dataset(np.load(path, mmap_mode="r")).shuffle(seed=0).batch(9))
    sampler.next_batch()
    np.save(path, np.ones(3))
    time.sleep(1e-3)
    for action in (sampler.next_batch, lambda: pickle.dumps(sampler)):
        with pytest.raises(ValueError, match=r"x\.npy must keep its 705,728 bytes"):
            action()


def test_shared_memory_cannot_be_closed_under_a_dataset_or_a_chunk():
    memory = shared_memory.SharedMemory(create=True, size=800)
    try:
        values = np.ndarray(100, np.int64, memory.buf)
        values[:] = range(100)
        for make in (fs.Dataset, lambda chunk: fs.Stream.from_chunks(lambda: [chunk])):
            loop = iter(make(values).batch(10))
            next(loop)
            with pytest.raises(BufferError):
                memory.close()
            assert flat(loop) == list(range(10, 100))
    finally:
        del loop, values
        memory.unlink()


@linux_only
def test_the_guides_ways_with_more_shards_than_open_files_work(tmp_path):
    script = """
        import pathlib, resource
        paths = [pathlib.Path(sys.argv[1], f"{n}.npy") for n in range(300)]
        for n, path in enumerate(paths):
            np.save(path, [n])
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, most))
        stream = fs.Stream.from_chunks(lambda: (np.load(path, mmap_mode="r") for path in paths))
        print(sum(stream.shuffle(50, seed=0)))
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        print(sum(fs.concat([fs.Dataset(np.load(path, mmap_mode="r")) for path in paths])))
    """
    assert run_script(script, tmp_path).split() == ["44850"] * 2
