"""Lightning's `fit`, `validate` and `predict`, on one process and under its own DDP launcher."""

import functools

import numpy as np
import pytest
from launching import reports
from orders import (
    BATCH,
    CHECKPOINTS,
    EPOCHS,
    ROWS,
    STEPS,
    Noisy,
    as_lists,
    flat,
    joined,
    plain_epochs,
    shuffled,
    two_lengths,
)

STARTS = {"unbroken": 0, **CHECKPOINTS}
any_devices = pytest.mark.parametrize("devices", [1, 2])


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    @functools.cache
    def on(devices):
        return reports("lightning_fits.py", devices, folder=tmp_path_factory.mktemp("fits"))

    return on


def plain_run(loader):
    if loader == "workers":
        noisy = shuffled().to_dataloader(Noisy(), seed=0)
        return flat(as_lists(noisy) for _ in range(EPOCHS))
    if loader == "zip":
        pair = two_lengths()
        return [np.stack([s.next_batch() for s in pair], 1).tolist() for _ in range(EPOCHS * STEPS)]
    return flat(plain_epochs())


@any_devices
@pytest.mark.parametrize(
    "loader", ["sampler", "endless", "zip", "workers", "stateful", "stateful with workers"]
)
def test_fit_trains_on_the_batches_of_a_plain_loop_from_any_checkpoint(ranks, devices, loader):
    assert len(ranks(devices)) == devices
    for start, done in STARTS.items():
        runs = [rank[loader][start] for rank in ranks(devices)]
        assert [run.get("error") for run in runs] == [None] * devices, start
        assert joined(run["train"] for run in runs) == plain_run(loader)[done:], start


@any_devices
def test_validation_is_whole_after_the_sanity_check_abandons_it(ranks, devices):
    runs = [rank["sampler"]["unbroken"] for rank in ranks(devices)]
    assert flat(joined(run["sanity"] for run in runs)) == list(range(2 * BATCH))
    assert flat(joined(run["validation"] for run in runs)) == list(range(ROWS)) * EPOCHS


@any_devices
def test_validate_gives_the_true_figure_and_predict_every_row_once(ranks, devices):
    for rank in ranks(devices):
        assert rank["validate"] == pytest.approx([np.arange(ROWS).mean()] * 2)
        assert rank["peek"] > 0
    for loader in ranks(devices)[0]["predict"]:
        shares = (rank["predict"][loader] for rank in ranks(devices))
        assert flat(joined(shares)) == list(range(3, ROWS)), loader


@pytest.mark.parametrize(
    ("mistake", "cure"),
    [
        ("two loaders", "fastsampler.zip"),
        ("no len", "steps_per_epoch"),
        ("stream", "steps_per_epoch"),
        ("early workers", "to_dataloader"),
        ("early stateful workers", "to_dataloader"),
        ("no state", "to_dataloader"),
    ],
)
def test_any_other_plain_way_is_exact_or_refused_before_a_wrong_batch(ranks, mistake, cure):
    runs = ranks(1)[0][mistake]
    assert any("error" in run for run in runs.values())
    for start, run in runs.items():
        expected = flat(plain_epochs())[STARTS[start] :]
        if "error" in run:
            assert cure in run["error"]
            expected = expected[: len(run["train"])]
        assert run["train"] == expected, start
