"""Tensors and torch Datasets as the data."""

import numpy as np
import pytest
import torch
from orders import BATCH, ROWS, plain_epochs
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close
from torch.utils.data import DataLoader, StackDataset, Subset, TensorDataset, default_collate

import fastsampler as fs

X, Y = torch.arange(ROWS * 4.0).reshape(ROWS, 4), torch.arange(ROWS)
TENSORS = {
    "plain": X,
    "requires_grad": X.clone().requires_grad_(),
    "computed with grad": X.clone().requires_grad_() * 2,
    "bfloat16": X.bfloat16(),
    "bfloat16 with grad": X.bfloat16().requires_grad_(),
    "float16": X.half(),
    "bool": X % 3 == 0,
    "transposed": X.T.contiguous().T,
    "strided": X[:, ::2],
    "expanded": X[:, :1].expand(ROWS, 3),
    "conjugated": (X * 1j).conj(),
}


def epoch_of(dataset):
    return list(dataset.shuffle(seed=3).batch(BATCH).to_torch())


@pytest.mark.parametrize("tensor", TENSORS.values(), ids=TENSORS)
def test_a_tensor_gives_its_rows_in_its_dtype_without_gradients(tensor):
    batches = epoch_of(fs.Dataset(tensor))
    assert_close(batches, [tensor[rows] for rows in plain_epochs()[0]], rtol=0, atol=0)
    assert not any(batch.requires_grad for batch in batches)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_tensor_is_not_copied(dtype):
    tensor = torch.zeros(4, 2, dtype=dtype)
    sampler = fs.Dataset(tensor.T).batch(2).to_torch()
    tensor += 1
    assert sampler.next_batch().tolist() == [[1] * 4] * 2


def test_batches_of_a_tensor_are_arrays_unless_numpy_lacks_its_dtype():
    floats, bfloats = fs.Dataset(X, X.bfloat16()).batch(2).next_batch()
    assert (type(floats), type(bfloats)) == (np.ndarray, torch.Tensor)


def test_bfloat16_works_with_subsets_concat_windows_and_padding():
    tensor = X.bfloat16()
    windows = fs.Dataset(tensor)[:4].windows(2)
    assert_close(windows.batch(3).next_batch(), tensor[torch.tensor([[0, 1], [1, 2], [2, 3]])])
    both = fs.concat([fs.Dataset(tensor)[[5, 2]], fs.Dataset(-tensor)[:1]])
    batch, valid = both.batch(4, remainder="pad").to_torch().next_batch()
    assert_close(batch[valid], torch.stack([tensor[5], tensor[2], -tensor[0]]))


def test_tensors_serve_as_indices_and_masks():
    rows = fs.Dataset.range(4)
    assert list(rows[torch.tensor([3, 1])]) == [3, 1]
    assert list(rows[torch.arange(4) > 1]) == [2, 3]


def test_weights_may_be_a_tensor_with_gradients():
    losses = torch.tensor([0.0, 0, 1, 0], requires_grad=True)
    assert list(fs.Dataset.range(4).resample(losses, seed=0)) == [2] * 4


class Records(torch.utils.data.Dataset):
    def __len__(self):
        return ROWS

    def __getitem__(self, row):
        return {"x": X[row], "extra": {"label": row, "weight": row / 2, "odd": row % 2 == 1}}


@pytest.mark.parametrize(
    "items",
    [TensorDataset(X, Y), Subset(TensorDataset(X, Y), range(ROWS)[::-1]), Records()],
    ids=lambda items: type(items).__name__,
)
def test_from_items_gives_the_batches_of_a_data_loader(items):
    theirs = list(DataLoader(items, batch_sampler=plain_epochs()[0]))
    assert_close(epoch_of(fs.Dataset.from_items(items)), theirs, rtol=0, atol=0)


def test_from_items_takes_torch_collate_functions():
    stacked = fs.Dataset.from_items(TensorDataset(X, Y), collate=default_collate)
    assert_close(stacked.batch(2).to_torch().next_batch(), [X[:2], Y[:2]])
    ragged = fs.Dataset.from_items([Y[1:2], Y[1:4]], lambda rows: pad_sequence(rows, True))
    assert ragged.batch(2).to_torch().next_batch().tolist() == [[1, 0, 0], [1, 2, 3]]


ROW_BY_ROW = {
    "items": lambda tensor: fs.Dataset.from_items(StackDataset(tensor, Y)),
    "stream": lambda tensor: fs.Stream(lambda: zip(tensor, Y, strict=True)),
    "chunks": lambda tensor: fs.Stream.from_chunks(
        lambda: zip(tensor.split(5), Y.split(5), strict=True)
    ),
}


@pytest.mark.parametrize("kind", ROW_BY_ROW)
@pytest.mark.parametrize("name", [name for name in TENSORS if "bfloat16" not in name])
def test_yielded_tensors_are_batched_like_arrays(kind, name):
    ours = ROW_BY_ROW[kind](TENSORS[name]).shuffle(7, seed=0).batch(BATCH).to_torch()
    order = fs.Dataset.range(ROWS).shuffle(7, seed=0).batch(BATCH)
    assert_close(list(ours), [(TENSORS[name][rows], Y[rows]) for rows in order], rtol=0, atol=0)


@pytest.mark.parametrize("kind", ROW_BY_ROW)
def test_yielded_bfloat16_is_refused_and_never_cast(kind):
    with pytest.raises(TypeError, match=r"(?i)bfloat16"):
        ROW_BY_ROW[kind](X.bfloat16()).batch(BATCH).next_batch()


def test_a_stream_may_reuse_its_tensor():
    def rows():
        row = torch.zeros(1)
        for _ in range(5):
            yield row.add_(1)

    assert fs.Stream(rows).batch(5).next_batch().tolist() == [[1], [2], [3], [4], [5]]
