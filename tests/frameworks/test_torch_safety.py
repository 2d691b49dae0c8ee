"""Torch moves tensors, copies objects into workers, and keeps settings for each thread."""

import contextlib
import pickle
import threading
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import fastsampler as fs

VALUES = np.arange(3000 * 32 * 32, dtype=np.float32).reshape(3000, 32, 32)

SOURCES = {
    "tensor": lambda x: fs.Dataset(x),
    "its array": lambda x: fs.Dataset(x.numpy()[::-1])[::-1],
    "concat": lambda x: fs.concat(
        [fs.Dataset(x[:9]), fs.Dataset(VALUES[9:99]), fs.Dataset(x[99:])]
    ),
    "windows": lambda x: fs.Dataset(x).windows(1),
    "items": lambda x: fs.Dataset.from_items(torch.utils.data.TensorDataset(x)),
    "chunk": lambda x: fs.Stream.from_chunks(lambda: [x]),
}


def move(tensor):
    """Shared memory is new memory. The old is freed, and here written over."""
    tensor.share_memory_()
    return [torch.full_like(tensor, -1) for _ in range(2)]


def rows_of(batches):
    return np.concatenate([np.reshape(batch, (-1, 32, 32)) for batch in batches])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.prefetch(threads=2)])
def test_a_tensor_that_moves_in_the_middle_of_a_loop_still_gives_its_rows(source, then):
    x = torch.tensor(VALUES)
    loop = iter(then(SOURCES[source](x).batch(50)))
    before = [next(loop) for _ in range(20)]
    move(x)
    assert np.array_equal(rows_of([*before, *loop]), VALUES)


def test_a_tensor_may_move_on_another_thread_while_images_are_augmented():
    for delay in np.linspace(0, 4e-3, 20):
        x = torch.tensor(VALUES)
        sampler = fs.Dataset(x).batch(50).augment(fs.image.RandomFlip(0), seed=0).prefetch()
        mover = threading.Timer(delay, move, [x])
        mover.start()
        assert np.array_equal(rows_of(sampler), VALUES)
        mover.join()


def test_datasets_and_pickles_made_after_a_move_follow_the_tensor():
    x = torch.tensor(VALUES)
    data, stale = fs.Dataset(x), x.numpy()
    move(x)
    x += 1
    for later in (
        data.windows(1),
        fs.concat([data[:9], data[9:]]),
        pickle.loads(pickle.dumps(data)),
    ):
        assert np.array_equal(rows_of(later.batch(500)), VALUES + 1)
    with pytest.raises(ValueError, match="Pass the tensor itself"):
        fs.Dataset(stale)


class Wrapped(IterableDataset):
    def __init__(self, batches, then=iter):
        self.batches, self.then = batches, then

    def __iter__(self):
        yield from self.then(self.batches)


def assert_refused(loader, message):
    loop = iter(loader)
    with pytest.raises(RuntimeError, match=message):
        list(loop)
    loop._shutdown_workers()  # left to the collector, that takes seconds for each worker


def shuffled():
    return fs.Dataset.range(12).shuffle(seed=0)


@pytest.mark.parametrize("start", ["fork", "forkserver"])
def test_a_sampler_in_an_iterable_dataset_is_refused_in_workers(start):
    wrapped = Wrapped(shuffled().batch(4))
    assert_refused(
        DataLoader(wrapped, None, num_workers=2, multiprocessing_context=start),
        "2 workers would give the same batches",
    )


@pytest.mark.parametrize(
    ("wrapped", "workers"),
    [
        (Wrapped(shuffled().batch(4)), 1),
        (Wrapped(shuffled().batch(4).distribute(0, 1)), 2),
        (Wrapped(shuffled().batch(4), lambda s: s.epoch(1)), 2),
        (Wrapped(shuffled().repeat().batch(4), lambda s: [s.next_batch()]), 2),
        (Wrapped(shuffled(), lambda rows: rows.batch(4)), 2),
        (Wrapped(shuffled()), 2),
        (Wrapped(fs.Stream(lambda: range(9))), 2),
    ],
)
def test_no_other_copy_in_a_worker_repeats_rows_or_orders(wrapped, workers):
    assert_refused(
        DataLoader(wrapped, None, num_workers=workers, multiprocessing_context="fork"),
        "Loop over the sampler itself",
    )


def test_a_map_style_dataset_may_take_batches_by_step_but_not_from_a_copied_position():
    class Batches(list):
        def __getitem__(self, step):
            return list.__getitem__(self, step)()

    def loader(takes):
        return DataLoader(Batches(takes), None, num_workers=2, multiprocessing_context="fork")

    sampler = shuffled().batch(4)
    by_step = [lambda step=step: sampler.epoch(0)[step] for step in range(3)]
    assert sorted(torch.cat(list(loader(by_step))).tolist()) == list(range(12))
    assert_refused(loader([sampler.next_batch] * 3), "same batches")


def test_the_way_that_the_error_names_gives_each_row_once():
    def share(sampler):
        own = sampler.distribute(get_worker_info().id, get_worker_info().num_workers)
        own.set_epoch(3)
        return own

    sampler = shuffled().batch(4)
    loader = DataLoader(
        Wrapped(sampler, share), None, num_workers=2, multiprocessing_context="fork"
    )
    assert torch.cat(list(loader)).tolist() == np.concatenate(list(sampler.epoch(3))).tolist()


@pytest.mark.parametrize(
    "context",
    [
        contextlib.nullcontext,
        torch.no_grad,
        torch.inference_mode,
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch.device("meta"),
    ],
)
@pytest.mark.parametrize("threads", [None, 2])
def test_a_map_gives_the_same_under_torchs_settings_with_and_without_prefetch(context, threads):
    layer = torch.nn.Linear(4, 2)

    def features(x):
        time.sleep(1e-3)
        y = layer(x)
        return y.tolist(), y.dtype, y.requires_grad, y.is_inference(), torch.empty(1).device

    sampler = fs.Dataset(torch.randn(40, 4)).batch(2).to_torch().map(features)
    with context():
        assert list(sampler.prefetch(threads=threads)) == list(sampler.epoch(0))


def test_threads_use_the_loops_cuda_device_and_stream_and_pin_ahead(monkeypatch):
    """With a stand-in for CUDA, which keeps a device and a stream for each thread as CUDA does."""
    current, pins, empty = threading.local(), [], torch.empty

    def setter(name):
        @contextlib.contextmanager
        def manager(value):
            setattr(current, name, value)
            yield

        return manager

    def pinning(shape, *, dtype, device, pin_memory):
        pins.append((threading.get_ident(), device, current.device, current.stream))
        return empty(shape, dtype=dtype)

    sampler = fs.Dataset.range(20).batch(2)
    monkeypatch.setattr(torch, "empty", pinning)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, setter(name))
        monkeypatch.setattr(torch.cuda, f"current_{name}", lambda name=name: getattr(current, name))
    monkeypatch.setattr("fastsampler._transforms.tensors.ToDevice._moved", lambda _, __, x: x)
    current.device, current.stream = 3, "the loop's"
    for each in (
        sampler.prefetch(threads=2).to_torch("cuda"),
        sampler.to_torch("cuda").prefetch(threads=2),
    ):
        assert torch.cat(list(each)).tolist() == list(range(20))
    assert {pin[1:] for pin in pins} == {("cpu", 3, "the loop's")}
    assert threading.get_ident() not in {pin[0] for pin in pins}


def test_a_torch_dtype_for_augment_is_refused_with_the_name_to_use():
    with pytest.raises(ValueError, match=r"NumPy dtype or its name.*'float16'.*got torch.float16"):
        fs.Dataset(VALUES).batch(2).augment(dtype=torch.float16)
