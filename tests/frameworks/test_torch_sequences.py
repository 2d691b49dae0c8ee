import numpy as np
import pytest
import scipy.sparse
import torch

import fastsampler as fs


def test_a_ragged_becomes_a_list_of_tensors():
    boxes = [np.ones((2, 4), np.float32), np.ones((0, 4), np.float32), np.eye(4, dtype=np.float32)]
    photos = [np.full((h, w, 3), h, np.uint8) for h, w in [(2, 3), (1, 1), (3, 2)]]
    words = [["a"], [], ["b", "cd"]]
    batch = fs.Dataset(boxes, photos, words).batch(3).prefetch().to_torch("cpu").next_batch()
    torch.testing.assert_close(batch[:2], [list(map(torch.from_numpy, x)) for x in (boxes, photos)])
    assert batch[2] == words
    window = fs.Ragged(np.arange(6), np.array([1, 3, 4], np.uint8))
    rows = fs.Dataset.range(1).batch(1).map(lambda _: window).to_torch().next_batch()
    assert [row.tolist() for row in rows] == [[1, 2], [3]]


def test_a_ragged_of_tensors_survives_their_moving():
    values, offsets = torch.arange(100_000), torch.tensor([0, 99_998, 100_000])
    datasets = [
        fs.Dataset(fs.Ragged(values, offsets)),
        fs.Dataset(fs.Ragged(values.numpy(), offsets.numpy())),
    ]
    values.share_memory_(), offsets.share_memory_()
    assert [data[1].tolist() for data in datasets] == [[99_998, 99_999]] * 2


def test_padding_is_torchs_own():
    rows = [torch.randn(n, 3) for n in (4, 1, 7)]
    for side in "left", "right":
        padded, _ = fs.Dataset(rows).batch(3).pad_sequences(-1, side=side).to_torch().next_batch()
        assert torch.equal(padded, torch.nn.utils.rnn.pad_sequence(rows, True, -1, side))
    with pytest.raises(ValueError, match="must come before to_torch"):
        fs.Dataset(rows).batch(3).to_torch().pad_sequences(0)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
@pytest.mark.parametrize("device", [None, "cpu"])
def test_sparse_rows_become_valid_sparse_tensors(device):
    x = scipy.sparse.csr_array(([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 3, 4]), (3, 3))
    for rows in [2, 1], [0, 2]:  # the first row is neither sorted nor free of repeats
        batch = fs.Dataset(x)[rows].batch(2).to_torch(device).next_batch()
        parts = batch.crow_indices(), batch.col_indices(), batch.values()
        torch.sparse_csr_tensor(*parts, batch.shape, check_invariants=True)
        assert (batch @ torch.eye(3, dtype=torch.float64)).tolist() == x.toarray()[rows].tolist()


def test_batches_by_length_drive_a_dataloader():
    rows = [[n] * (n % 9 + 1) for n in range(40)]
    sampler = fs.Dataset(rows).shuffle(seed=0).batch_by_length(max_tokens=30).distribute(1, 2)
    expected = [batch.tolist() for batch in sampler.epoch(0)]
    assert list(sampler.to_dataloader(rows, seed=0, collate_fn=list)) == expected
