"""accelerate on two processes: no row lost or repeated, and a new order each epoch."""

import pytest
from launching import reports
from orders import ROWS, flat, joined, plain_epochs


@pytest.fixture(scope="module")
def epochs(tmp_path_factory):
    """For each case and epoch, the batches of rank 0 and of rank 1."""
    one, two = reports("accelerate_loops.py", folder=tmp_path_factory.mktemp("loops"), ranks=2)
    return {case: list(zip(one[case], two[case], strict=True)) for case in one}


def dealt(batches):
    return batches[0::2], batches[1::2]


@pytest.mark.parametrize("case", ["sampler", "unprepared", "split"])
def test_shares_join_to_the_batches_of_a_plain_loop(epochs, case):
    assert [joined(ranks) for ranks in epochs[case]] == plain_epochs()


@pytest.mark.parametrize(
    ("case", "remainder"), [("dealt", "keep"), ("dealt to workers", "keep"), ("dealt even", "even")]
)
def test_a_prepared_loader_deals_each_batch_to_one_rank(epochs, case, remainder):
    assert epochs[case] == [dealt(batches) for batches in plain_epochs(remainder)]


def test_set_epoch_of_a_prepared_loader_reaches_the_sampler(epochs):
    assert epochs["set_epoch"] == [dealt(plain_epochs()[2])]


def test_accelerate_by_default_fills_the_last_step_with_repeats_as_the_recipes_warn(epochs):
    rows = flat(plain_epochs()[0])
    assert flat(joined(epochs["default"][0])) == rows + rows[:2]


def test_preparing_a_distributed_loader_loses_rows_as_the_recipes_warn(epochs):
    assert len(set(flat(flat(epochs["shared out twice"][0])))) < ROWS


def test_gather_for_metrics_counts_each_row_once(epochs):
    assert [flat(batches) for batches in epochs["gathered"][0]] == [flat(plain_epochs()[0])] * 2
