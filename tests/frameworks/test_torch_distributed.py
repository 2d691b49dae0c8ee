"""The rules for ranks, in a real gloo group of three."""

import pytest
from launching import reports
from orders import ROWS, flat, joined, plain_epochs


@pytest.fixture(scope="module")
def by_rank(tmp_path_factory):
    ranks = reports("in_a_group.py", folder=tmp_path_factory.mktemp("group"), ranks=3)
    assert len(ranks) == 3
    return {case: [rank[case] for rank in ranks] for case in ranks[0]}


def test_a_sampler_built_before_the_group_finds_its_rank(by_rank):
    assert joined(by_rank["built early"]) == plain_epochs()[0]


def test_all_ranks_save_one_state(by_rank):
    assert by_rank["state"] == by_rank["state"][:1] * 3


def test_accuracy_counts_each_row_once_at_any_batch_size(by_rank):
    assert {tuple(counts) for counts in flat(by_rank["counts"])} == {(2, 10)}


def test_a_shuffled_sampler_without_distribute_is_refused_with_the_cure(by_rank):
    for error in by_rank["undistributed"]:
        assert ".distribute()" in error
        assert ".distribute(0, 1)" in error


@pytest.mark.parametrize("case", ["meant", "indices"])
def test_every_rank_gets_whole_batches_where_that_is_meant(by_rank, case):
    assert by_rank[case] == [plain_epochs()[0]] * 3


def test_an_unshuffled_sampler_needs_no_distribute(by_rank):
    assert [flat(batches) for batches in by_rank["in order"]] == [list(range(ROWS))] * 3


def test_a_loop_after_an_abandoned_one_is_refused_with_the_cure(by_rank):
    assert all("set_epoch" in error for error in by_rank["abandoned"])


def test_set_epoch_cures_an_abandoned_loop(by_rank):
    assert joined(by_rank["abandoned, then placed"]) == plain_epochs()[1]


def test_a_validation_loop_after_an_abandoned_one_is_whole(by_rank):
    assert flat(joined(by_rank["abandoned in order"])) == list(range(ROWS))


def test_a_peek_on_one_rank_keeps_the_ranks_together(by_rank):
    assert joined(by_rank["peeked"]) == plain_epochs()[0]
