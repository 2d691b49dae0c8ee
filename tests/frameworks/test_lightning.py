"""Lightning's `fit`, with its sanity check, on one process and under its own DDP launcher."""

import pytest
from launching import reports
from orders import BATCH, EPOCHS, ROWS, STEPS, flat, joined, plain_epochs

LOADERS = ["sampler", "endless", "data loader", "data loader with workers"]
STEPS_DONE = {
    "unbroken": 0,
    "mid first epoch": 2,
    "mid later epoch": STEPS + 4,
    "last batch": STEPS,
    "validation end": STEPS,
    "epoch end": STEPS,
}


@pytest.fixture(scope="module", params=[1, 2], ids=["one process", "ddp"])
def seen(request, tmp_path_factory):
    ranks = reports("lightning_fits.py", request.param, folder=tmp_path_factory.mktemp("fits"))
    assert len(ranks) == request.param
    return lambda loader, start, stage: joined(rank[loader][start][stage] for rank in ranks)


@pytest.mark.parametrize("start", STEPS_DONE)
@pytest.mark.parametrize("loader", LOADERS)
def test_fit_trains_on_the_batches_of_a_plain_loop_from_any_checkpoint(seen, loader, start):
    assert seen(loader, start, "train") == flat(plain_epochs())[STEPS_DONE[start] :]


def test_validation_is_whole_after_the_sanity_check_abandons_it(seen):
    assert flat(seen("sampler", "unbroken", "sanity")) == list(range(2 * BATCH))
    assert flat(seen("sampler", "unbroken", "validation")) == list(range(ROWS)) * EPOCHS
