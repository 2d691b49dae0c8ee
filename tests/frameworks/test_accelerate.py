"""accelerate and the Hugging Face Trainer on two processes: no row is lost or repeated."""

import numpy as np
import pytest
from launching import reports
from orders import ROWS, STEPS, Noisy, as_lists, flat, joined, plain_epochs, shuffled


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return reports("accelerate_loops.py", folder=tmp_path_factory.mktemp("loops"), ranks=2)


def by_epoch(ranks, case):
    """For each epoch, the batches of rank 0 and of rank 1."""
    return list(zip(ranks[0][case], ranks[1][case], strict=True))


def dealt(batches):
    return batches[0::2], batches[1::2]


@pytest.mark.parametrize("case", ["sampler", "to_dataloader", "unprepared", "split"])
def test_shares_join_to_the_batches_of_a_plain_loop(ranks, case):
    assert list(map(joined, by_epoch(ranks, case))) == plain_epochs()


@pytest.mark.parametrize(
    ("case", "remainder"), [("dealt", "keep"), ("dealt to workers", "keep"), ("dealt even", "even")]
)
def test_a_prepared_loader_deals_each_batch_to_one_rank(ranks, case, remainder):
    assert by_epoch(ranks, case) == [dealt(batches) for batches in plain_epochs(remainder)]


def test_a_prepared_loader_starts_where_it_was_set_or_loaded(ranks):
    _, second, third = plain_epochs()
    assert by_epoch(ranks, "set_epoch") == [dealt(third)]
    assert by_epoch(ranks, "loaded") == [dealt(second[2:]), dealt(third)]
    assert by_epoch(ranks, "loaded at an end") == [dealt(second), dealt(third)]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("shared out twice", "share out again"),
        ("filled with repeats", "would repeat rows"),
        ("never shared out", "Add .distribute()"),
        ("saved ahead", "reads ahead"),
    ],
)
def test_a_way_that_would_lose_or_repeat_rows_is_refused(ranks, case, message):
    assert all(message in rank[case] for rank in ranks)


def test_gather_for_metrics_counts_each_row_once(ranks):
    assert [flat(rank["gathered"][0]) for rank in ranks] == [list(range(ROWS))] * 2


def test_accumulation_and_the_scheduler_step_once_a_group_and_at_each_epochs_end(ranks):
    weight, momentum, rate, expected = 0, 0, 0.01, []
    for epoch in plain_epochs():
        for group in (epoch[:4], epoch[4:]):
            expected += [(weight, rate)] * (len(group) - 1)
            momentum = 0.5 * momentum + sum(map(np.mean, group)) / 4
            weight, rate = weight - rate * momentum, rate / 2
            expected.append((weight, rate))
    for rank in ranks:
        np.testing.assert_allclose([(w, lr) for _, w, (lr,) in rank["unbroken"]], expected, 1e-5)


def test_a_run_from_any_saved_state_is_the_unbroken_one(ranks):
    noisy = shuffled().to_dataloader(Noisy(), seed=0)
    batches = joined([step[0] for step in rank["unbroken"]] for rank in ranks)
    assert batches == flat(as_lists(noisy) for _ in range(3))
    for rank in ranks:
        assert len(rank["resumed"]) == 5
        for done, steps in rank["resumed"].items():
            assert steps == rank["unbroken"][int(done) :]


@pytest.mark.parametrize("processes", [None, 2])
def test_the_trainer_resumes_at_any_step_and_evaluates_every_row(tmp_path, processes):
    runs = reports("trainer_fits.py", folder=tmp_path, ranks=processes)
    for accumulation, steps in ((1, range(2 * STEPS + 1)), (4, [0, 4, 6, 10, 12])):
        for number, done in enumerate(steps):
            shares = (run[f"{accumulation} {number}"] for run in runs)
            assert joined(shares) == flat(plain_epochs())[done:], (accumulation, done)
    for run in runs:
        assert run["loss"] == pytest.approx(np.arange(ROWS).mean())
        assert "to_dataloader" in run["plain DataLoader"]
