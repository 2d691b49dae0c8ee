"""The CIFAR example gives one run, however it is launched, killed and resumed."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from launching import ROOT, run, watched

EXAMPLE = ROOT / "examples" / "train_cifar_torch.py"
# 65 rows in 10s make 7 steps, whose shares are unequal on 2 ranks and on 3.
OPTIONS = "--epochs", 2, "--batch-size", 10, "--save-every", 3
STEPS, SAVED_AT, KILLED_AT, TEST_ROWS = 14, 3, 5, 23


class Run(NamedTuple):
    batches: list
    checkpoint: Path
    output: str

    def saved(self, part):
        return torch.load(self.checkpoint)[part]


def scores(output):
    return [tuple(map(int, score)) for score in re.findall(r"(\d+) of (\d+) test images", output)]


def assert_same_weights(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cifar"), np.random.default_rng(0)
    files = {f"data_batch_{n}.bin": 13 for n in range(1, 6)} | {"test_batch.bin": TEST_ROWS}
    for name, rows in files.items():
        labels, pixels = rng.integers(3, size=(rows, 1)), rng.integers(256, size=(rows, 3072))
        np.hstack([labels, pixels]).astype(np.uint8).tofile(folder / name)
    return folder


@pytest.fixture(scope="module")
def train(data, tmp_path_factory):
    def train(ranks=None, resume=None, killed_at=-1):
        folder = tmp_path_factory.mktemp("run")
        if resume:
            shutil.copy(resume.checkpoint, folder)
        options = "--data", data, *OPTIONS
        batches, output = watched(
            EXAMPLE.stem, *options, folder=folder, ranks=ranks, killed_at=killed_at
        )
        return Run(batches, folder / "cifar.pt", output)

    return train


@pytest.fixture(scope="module")
def unbroken(train):
    return train()


@pytest.fixture(scope="module")
def killed(train):
    return train(ranks=2, killed_at=KILLED_AT)


def test_two_ranks_see_the_batches_of_one_process_until_killed(unbroken, killed):
    assert len(unbroken.batches) == STEPS
    torch.testing.assert_close(killed.batches, unbroken.batches[:KILLED_AT], rtol=0, atol=0)
    assert killed.saved("sampler")["step"] == SAVED_AT


@pytest.mark.parametrize("ranks", [1, 3])
def test_resuming_on_another_world_size_finishes_the_unbroken_run(train, unbroken, killed, ranks):
    resumed = train(ranks, resume=killed)
    torch.testing.assert_close(resumed.batches, unbroken.batches[SAVED_AT:], rtol=0, atol=0)
    assert_same_weights(resumed.saved("network"), unbroken.saved("network"))
    assert resumed.saved("sampler") == unbroken.saved("sampler")
    assert scores(resumed.output) == scores(unbroken.output)


def test_the_steps_after_the_kill_move_the_weights_by_more_than_rounding(unbroken, killed):
    with pytest.raises(AssertionError, match="not close"):
        assert_same_weights(killed.saved("network"), unbroken.saved("network"))


def test_the_score_is_that_of_a_plain_pass_over_the_test_file(data, unbroken, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    from train_cifar_torch import make_network

    network = make_network()
    network.load_state_dict(unbroken.saved("network"))
    records = torch.from_numpy(np.fromfile(data / "test_batch.bin", np.uint8)).view(TEST_ROWS, -1)
    mean, std = torch.tensor([[0.491, 0.482, 0.447], [0.247, 0.243, 0.262]])[..., None, None]
    images = (records[:, 1:].reshape(-1, 3, 32, 32) / 255 - mean) / std
    right = int((network(images).argmax(1) == records[:, 0]).sum())
    assert right > 0
    assert scores(unbroken.output)[-1] == (right, TEST_ROWS)


def test_the_example_learns_real_images(real_data, tmp_path):
    data = real_data.resolve() / "cifar10"
    right, rows = scores(run(EXAMPLE, "--data", data, "--epochs", 2, folder=tmp_path, ranks=2))[-1]
    assert right / rows > 0.3
