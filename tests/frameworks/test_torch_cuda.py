"""The paths that need a GPU."""

import numpy as np
import pytest
import torch
from orders import BATCH, ROWS, as_lists, flat, plain_epochs

import fastsampler as fs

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
