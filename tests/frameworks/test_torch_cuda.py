"""The paths that need a GPU."""

import numpy as np
import pytest
import scipy.sparse
import torch
from orders import BATCH, ROWS, as_lists, flat, plain_epochs

import fastsampler as fs
from fastsampler.image import RandomFlip

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("own_stream", [False, True])
def test_no_copy_is_corrupted_when_the_host_runs_ahead_of_the_device(own_stream):
    x = np.broadcast_to(np.arange(ROWS, dtype=np.float32)[:, None], (ROWS, 1 << 18))
    sampler = fs.Dataset(x).shuffle(seed=3).batch(BATCH).prefetch().to_torch("cuda")
    expected, ranges = flat(flat(plain_epochs())), []
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        busy = torch.ones(4096, 4096, device="cuda")
        for _ in range(len(flat(plain_epochs()))):
            batch = sampler.next_batch()
            busy @ busy
            ranges.append(torch.stack(batch.aminmax(dim=1)))
        assert batch.is_cuda
        assert torch.cat(ranges, dim=1).tolist() == [expected, expected]


def test_a_cuda_tensor_is_gathered_on_the_device():
    rows = fs.Dataset(torch.arange(ROWS, device="cuda"))
    batches = list(rows.shuffle(seed=3).batch(BATCH).prefetch())
    assert all(batch.is_cuda for batch in batches)
    assert as_lists(batches) == plain_epochs()[0]


def test_batches_reach_a_map_on_the_loops_stream_under_a_default_device():
    def where(batch):
        return batch.tolist(), batch.device, torch.cuda.current_stream()

    sampler = fs.Dataset.range(ROWS).batch(BATCH).to_torch("cuda").map(where)
    with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        assert list(sampler.prefetch(threads=2)) == list(sampler.epoch(0))


@pytest.mark.parametrize("ahead", [False, True])
def test_every_kind_of_field_reaches_the_device_with_its_values(ahead):
    rng = np.random.default_rng(0)
    fields = {
        "image": rng.integers(256, size=(50, 8, 8, 3), dtype=np.uint8),
        "flag": rng.random(50) < 0.5,
        "half": rng.random((50, 3)).astype(np.float16),
        "complex": rng.random(50) * 1j,
        "empty": np.empty((50, 0)),
        "boxes": [rng.random((n % 4, 4)) for n in range(50)],
        "photo": [rng.random((1 + n % 3, 1 + n % 5)) for n in range(50)],
        "sparse": scipy.sparse.random(50, 9, 0.3, "csr", rng=rng),
        "name": [str(n) for n in range(50)],
    }
    sampler = fs.Dataset(fields).shuffle(seed=0).batch(7).augment(RandomFlip(), seed=0)
    expected = list(sampler.to_torch().epoch(0))
    found = list((sampler.prefetch(threads=2) if ahead else sampler).to_torch("cuda"))
    for batch, wanted in zip(found, expected, strict=True):
        assert batch.pop("name") == wanted.pop("name")
        assert all(x.is_cuda for x in [*batch["boxes"], batch["sparse"], batch["image"]])
        torch.testing.assert_close(batch, wanted, check_device=False, rtol=0, atol=0)


def test_cuda_tensors_take_subsets_joins_windows_and_padding():
    x = np.arange(60, dtype=np.float32).reshape(30, 2)

    def batches(array):
        rows = fs.Dataset(array, np.arange(30))
        joined = fs.concat([rows[[3, 1, 20]], fs.Dataset(array[:9], np.arange(9))])
        samplers = joined.shuffle(seed=1).batch(5, remainder="pad"), rows.windows(3).batch(4)
        return [batch for sampler in samplers for batch in sampler.to_torch("cuda")]

    torch.testing.assert_close(batches(torch.from_numpy(x).cuda()), batches(x), rtol=0, atol=0)
