"""`as_batch_sampler` under DataLoader and StatefulDataLoader."""

import io
from itertools import islice

import pytest
import torch
from orders import EPOCHS, ROWS, STEPS, as_lists, flat, plain_epochs, shuffled
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import fastsampler as fs


@pytest.fixture(
    params=[{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}],
    ids=["no workers", "workers", "persistent workers"],
)
def load(request):
    def load(kind, sampler=None):
        indices = (sampler or shuffled()).as_batch_sampler()
        return kind(range(ROWS), batch_sampler=indices, **request.param)

    return load


def resumed(loader, state):
    file = io.BytesIO()
    torch.save(state, file)
    loader.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return loader


def loops(loader, count):
    return [as_lists(loader) for _ in range(count)]


@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
def test_each_loop_is_the_next_epoch(load, kind):
    loader = load(kind)
    assert len(loader) == STEPS
    assert loops(loader, EPOCHS) == plain_epochs()


def test_set_epoch_chooses_the_epoch(load):
    sampler = shuffled()
    loader = load(DataLoader, sampler)
    for epoch in (2, 0, 0):
        sampler.set_epoch(epoch)
        assert as_lists(loader) == plain_epochs()[epoch]


def test_a_loop_after_a_break_is_a_whole_new_epoch(load):
    loader = load(DataLoader)
    next(iter(loader))
    assert as_lists(loader) == plain_epochs()[1]


def test_a_subset_gives_indices_into_the_whole_dataset(load):
    loader = load(DataLoader, fs.Dataset.range(ROWS)[[40, 3, 17]].batch(2))
    assert as_lists(loader) == [[40, 3], [17]]


def test_the_samplers_own_state_resumes_a_plain_loader_between_epochs(load):
    saved = shuffled()
    loops(load(DataLoader, saved), 1)
    loader = load(DataLoader, resumed(shuffled(), saved.state_dict()))
    assert loops(loader, 2) == plain_epochs()[1:]


@pytest.mark.parametrize("epoch", [0, 1])
@pytest.mark.parametrize("steps", [0, 1, STEPS - 1, STEPS])
def test_stateful_loader_saved_inside_a_loop_finishes_that_loop(load, epoch, steps):
    saved, epochs = load(StatefulDataLoader), plain_epochs()
    loops(saved, epoch)
    list(islice(saved, steps))
    loader = resumed(load(StatefulDataLoader), saved.state_dict())
    assert loops(loader, 2) == [epochs[epoch][steps:], epochs[epoch + 1]]


@pytest.mark.parametrize("set_epoch", [False, True])
@pytest.mark.parametrize("done", [0, 1, 2])
def test_stateful_loader_saved_between_loops_starts_the_next_epoch(load, done, set_epoch):
    saved, sampler = load(StatefulDataLoader), shuffled()
    loops(saved, done)
    loader = resumed(load(StatefulDataLoader, sampler), saved.state_dict())
    for epoch in range(done, EPOCHS):
        if set_epoch:
            sampler.set_epoch(epoch)
        assert as_lists(loader) == plain_epochs()[epoch]


def test_stateful_loader_can_be_saved_again_after_a_load(load):
    loader, batches = load(StatefulDataLoader), []
    for steps in (1, 0, 2, None, None):
        batches += as_lists(islice(loader, steps))
        loader = resumed(load(StatefulDataLoader), loader.state_dict())
    assert batches == flat(plain_epochs()[:2])
