"""`to_torch`, and states in torch's checkpoints."""

import pickle
from collections import namedtuple

import numpy as np
import pytest
import torch
from orders import as_lists, flat, plain_epochs, shuffled
from torch.testing import assert_close

import fastsampler as fs

X = np.arange(24, dtype=np.float32).reshape(6, 4)
Pair = namedtuple("Pair", "left right")


def converted(value, device=None):
    """What `to_torch` makes of something that a `map` gives."""
    return fs.Dataset.range(1).batch(1).map(lambda _: value).to_torch(device).next_batch()


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("beside", [X, np.array(["a"])], ids=["numbers", "strings"])
def test_tensors_share_the_memory_of_the_batch(device, beside):
    assert converted((X, beside), device)[0].data_ptr() == X.ctypes.data


@pytest.mark.parametrize("prefetch", [False, True])
@pytest.mark.parametrize("width", [4, 40_000])
def test_a_buffer_is_not_reused_while_a_view_of_its_tensor_lives(prefetch, width):
    x = np.repeat(np.arange(96, dtype=np.float32)[:, None], width, axis=1)
    sampler = fs.Dataset(x).batch(4)
    sampler = (sampler.prefetch(threads=2) if prefetch else sampler).to_torch()
    kept = [batch[:, -1].detach() for _ in range(3) for batch in sampler]
    del sampler
    assert torch.cat(kept).tolist() == list(range(96)) * 3


def test_writing_to_a_tensor_leaves_the_source_alone():
    sampler = fs.Dataset(X.copy()).batch(6).to_torch()
    sampler.next_batch().zero_()
    assert sampler.next_batch().tolist() == X.tolist()


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLqQefdFD", ">i4", ">f8"])
def test_every_numeric_dtype_keeps_its_values_and_width(dtype):
    x = X.astype(dtype)
    tensor = fs.Dataset(x).batch(6).to_torch().next_batch()
    assert (tensor.tolist(), tensor.element_size()) == (x.tolist(), x.itemsize)


def test_nested_batches_keep_their_structure():
    data = {"pair": Pair(X, {"deep": X[:, 0]}), "more": (X,)}
    batch = fs.Dataset(data).batch(8, remainder="pad").to_torch().next_batch()
    assert list(batch) == ["pair", "more", "valid"]
    assert_close(batch["valid"], torch.arange(8) < 6)
    assert_close(batch["pair"].right["deep"][:6], torch.tensor(X[:, 0]))
    assert_close(batch["more"][0][:6], torch.tensor(X))


@pytest.mark.parametrize("dtype", ["U", "S", "T", object])
def test_strings_pass_through_as_lists(dtype):
    names = np.array(["a", "bc", "def"], dtype)
    _, batch = fs.Dataset(X[:3], names).batch(3).to_torch().next_batch()
    assert batch == ([b"a", b"bc", b"def"] if dtype == "S" else ["a", "bc", "def"])


@pytest.mark.parametrize("dtype", ["datetime64[s]", "timedelta64[s]", "i4,f4", np.longdouble])
def test_a_dtype_that_torch_lacks_is_refused_by_name_when_built(dtype):
    sampler = fs.Dataset({"x": X, "extra": (X, np.zeros(6, dtype))}).batch(2)
    with pytest.raises(TypeError, match=r"field \['extra'\]\[1\] must be numbers or strings"):
        sampler.to_torch()


@pytest.mark.parametrize(
    "value",
    [object(), np.array(["a", None]), np.ma.masked_less(X, 3), 2**70],
    ids=["object", "objects", "masked", "huge"],
)
def test_a_value_that_cannot_be_a_tensor_is_refused_by_name(value):
    with pytest.raises(TypeError, match=r"field \['odd'\]\[0\] must be numbers or strings"):
        converted({"x": X, "odd": [value]})


ODD_ARRAYS = {
    "reversed": X[::-1],
    "one row reversed": X[:1][::-1],
    "one channel reversed": X[..., None][..., ::-1],
    "transposed": X.T,
    "broadcast": np.broadcast_to(X[0], (3, 4)),
    "read-only": np.frombuffer(X.tobytes(), np.float32),
    "misaligned": np.frombuffer(bytearray(b"\0" + X.tobytes()), np.float32, offset=1),
    "big-endian": X.astype(">f4"),
    "field of one record": np.ones(1, "f4,u1")["f0"],
    "empty": X[:0],
    "no axes": np.array(2.5),
    "NumPy scalar": np.float32(2.5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD_ARRAYS)
def test_any_array_from_map_becomes_an_equal_tensor(name):
    array = ODD_ARRAYS[name]
    tensor = converted(array)
    assert (tensor.shape, tensor.tolist()) == (array.shape, array.tolist())


def test_other_values_from_map_are_converted_or_left_as_they_are():
    tensor = torch.ones(2, requires_grad=True)
    batch = converted((tensor, None, "text", [X[:1], X[:2]], 3, 0.5, True))
    assert batch[0] is tensor
    assert batch[1:3] == (None, "text")
    assert_close(batch[3], [torch.tensor(X[:1]), torch.tensor(X[:2])])
    assert [number.item() for number in batch[4:]] == [3, 0.5, True]


def test_a_map_after_to_torch_gets_tensors_under_prefetch():
    sampler = shuffled().to_torch().map(torch.clone).prefetch(threads=2)
    assert as_lists(sampler) == plain_epochs()[0]


def test_every_tensor_goes_to_the_device():
    batch = converted({"x": X, "more": (torch.ones(2), [1.5]), "name": np.array(["a"])}, "meta")
    tensors = batch["x"], batch["more"][0], batch["more"][1][0]
    assert [(each.is_meta, each.shape) for each in tensors] == [
        (True, s) for s in [(6, 4), (2,), ()]
    ]
    assert batch["name"] == ["a"]
    assert fs.Dataset(X).batch(2).prefetch().to_torch(torch.device("meta")).next_batch().is_meta


@pytest.mark.parametrize("device", ["gpu", 1.5, *["cuda"] * (not torch.cuda.is_available())])
def test_a_device_that_torch_cannot_use_is_refused_when_built(device):
    with pytest.raises(ValueError, match=f"device must be .*{device}"):
        shuffled().to_torch(device)


def test_to_torch_shares_its_position_and_pickles_with_it():
    arrays = shuffled()
    tensors = arrays.to_torch()
    tensors.next_batch()
    assert arrays.position == (0, 1)
    assert pickle.loads(pickle.dumps(tensors)).next_batch().tolist() == plain_epochs()[0][1]


PIPELINES = {
    "shuffle": lambda rows, n: rows.shuffle(seed=n(3)),
    "buffer": lambda rows, n: rows.shuffle(n(4), seed=n(3)).repeat(n(2)),
    "subset": lambda rows, n: rows.split([n(9), n(3)], seed=n(3))[0],
    "weights": lambda rows, n: rows.resample(np.arange(12), seed=n(3), count=n(9)),
    "mix": lambda rows, n: fs.mix([rows, fs.Stream(lambda: range(5))], seed=n(3)),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_state_built_from_numpy_integers_passes_a_default_torch_load(name, tmp_path):
    saved, loaded, unbroken = (
        PIPELINES[name](fs.Dataset.range(12), n).batch(n(2)) for n in (np.int64, int, int)
    )
    saved.set_epoch(np.int64(1), np.int32(2))
    torch.save(saved.state_dict(), tmp_path / "state.pt")
    loaded.load_state_dict(torch.load(tmp_path / "state.pt"))
    assert flat(loaded) == flat(unbroken.epoch(1))[4:]
