"""`to_dataloader` gives the same items on any workers, ranks and restarts."""

import copy
import gc
import itertools
import pickle
import random

import numpy as np
import pytest
import torch
from orders import BATCH, ROWS, STEPS, Noisy, as_lists, flat, joined, plain_epochs, shuffled
from torch.utils.data import DataLoader, Subset, TensorDataset, get_worker_info
from torchvision.transforms import v2

import fastsampler as fs

WORKERS = {
    "none": {},
    "two": {"num_workers": 2, "multiprocessing_context": "fork"},
    "persistent": {"num_workers": 3, "multiprocessing_context": "fork", "persistent_workers": True},
}
any_workers = pytest.mark.parametrize("options", WORKERS.values(), ids=WORKERS)


class Pictures:
    images = torch.randint(256, (ROWS, 3, 12, 12), generator=torch.Generator().manual_seed(0))
    transform = v2.Compose([v2.RandomResizedCrop(8), v2.TrivialAugmentWide(), v2.RandomErasing()])

    def __len__(self):
        return ROWS

    def __getitem__(self, row):
        return self.transform(self.images[row].byte())


def epochs(loader, count=3):
    return [as_lists(loader) for _ in range(count)]


@pytest.fixture(scope="module")
def expected():
    result = epochs(shuffled().to_dataloader(Noisy(), seed=0))
    assert [[[item[0] for item in batch] for batch in each] for each in result] == plain_epochs()
    draws = [draw for item in flat(flat(result)) for draw in item[1:]]
    assert len(set(draws)) == len(draws)
    return result


@any_workers
def test_items_do_not_depend_on_workers_or_ranks(expected, options):
    ranks = [shuffled().distribute(r, 2).to_dataloader(Noisy(), seed=0, **options) for r in (0, 1)]
    assert [joined(map(as_lists, ranks)) for _ in expected] == expected


def test_spawned_workers_and_pickled_loaders_give_the_same_items(expected):
    loader = shuffled().to_dataloader(
        Noisy(), seed=0, num_workers=1, multiprocessing_context="spawn"
    )
    assert as_lists(pickle.loads(pickle.dumps(loader))) == expected[0]


def test_torchvisions_transforms_are_the_same_on_any_workers_and_differ_by_seed():
    def first(seed=0, **options):
        return as_lists(shuffled().to_dataloader(Pictures(), seed=seed, **options))

    assert first() == first(**WORKERS["two"]) != first(seed=1)


@any_workers
def test_a_state_saved_at_any_step_resumes_exactly(expected, options):
    loader, states = shuffled().to_dataloader(Noisy(), seed=0, **options), []
    for _ in range(2):
        states += [loader.state_dict() for _ in loader]
    resumed = shuffled().to_dataloader(Noisy(), seed=0, **options)
    for done, state in enumerate(states, 1):
        resumed.load_state_dict(state)
        assert as_lists(resumed) == expected[done // STEPS][done % STEPS :]


@any_workers
def test_nested_and_endless_loops_keep_their_places(expected, options):
    loader = shuffled().to_dataloader(Noisy(), seed=0, **options)
    outer = iter(loader)
    first = next(outer).tolist()
    assert as_lists(loader) == expected[1]
    assert [first, *as_lists(outer)] == expected[0]
    endless = shuffled().repeat().to_dataloader(Noisy(), seed=0, **options)
    assert flat(as_lists(itertools.islice(endless, 9)) for _ in range(2)) == flat(expected)


@any_workers
def test_the_training_processs_generators_are_left_as_they_were(options):
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((torch.get_rng_state().tolist(), numpy_state, random.getstate()))

    before = states()
    list(shuffled().to_dataloader(Noisy(), seed=0, **options))
    assert states() == before


def test_a_generator_that_only_some_items_draw_from_is_seeded_all_the_same():
    class Sometimes(Noisy):
        def __getitem__(self, row):
            return super().__getitem__(row) if row % 9 == 4 else torch.full((4,), row)

    for dataset in (Sometimes(), Subset(Sometimes(), range(ROWS))):
        by_size = [fs.Dataset.range(ROWS).batch(size) for size in (1, 3, ROWS)]
        one, *others = (flat(as_lists(s.to_dataloader(dataset, seed=0))) for s in by_size)
        assert others == [one, one]


def test_collate_is_seeded_by_the_step_and_padding_comes_with_a_mask():
    def collate(items):
        return items, torch.rand(1).item()

    def load(**options):
        return list(
            shuffled("pad").to_dataloader(range(ROWS), seed=0, collate_fn=collate, **options)
        )

    batches = load()
    assert [batch for batch, _ in load(**WORKERS["two"])] == [batch for batch, _ in batches]
    assert len({draw for (_, draw), _ in batches}) == STEPS
    assert [torch.tensor(rows)[valid].tolist() for (rows, _), valid in batches] == plain_epochs()[0]


def test_worker_init_fn_reaches_the_users_dataset():
    class Offset(Noisy):
        offset = 1

        def __getitem__(self, row):
            return row + self.offset

    def start(_):
        get_worker_info().dataset.offset *= 100

    loader = (
        fs.Dataset.range(4)
        .batch(2)
        .to_dataloader(Offset(), seed=0, worker_init_fn=start, **WORKERS["two"])
    )
    assert as_lists(loader) == [[100, 101], [102, 103]]


def test_a_failed_batch_keeps_the_position_and_is_tried_again(expected):
    failures = [OSError("the disk hiccuped"), StopIteration()]

    class Flaky(Noisy):
        def __getitem__(self, row):
            if failures and row == expected[0][2][3][0]:
                raise failures.pop()
            return super().__getitem__(row)

    loader = shuffled().to_dataloader(Flaky(), seed=0)
    loop = iter(loader)
    before = as_lists(itertools.islice(loop, 2))
    for error in (RuntimeError, OSError):
        with pytest.raises(error):
            next(loop)
        assert copy.copy(loader).position == (0, 2)
    assert before + as_lists(loop) == expected[0]


@pytest.mark.parametrize(
    ("sampler", "dataset", "options", "message"),
    [
        (shuffled(), Noisy(), {"shuffle": True}, "leave the order"),
        (shuffled(), Noisy(), {"batch_size": 2}, "leave the order"),
        (shuffled(), Noisy(), {"workers": 2}, "workers"),
        (shuffled(), range(ROWS - 1), {}, "must have the row 45"),
        (shuffled(), iter([1]), {}, "map-style"),
        (shuffled().map(abs), Noisy(), {}, "to_dataloader gives only indices"),
    ],
)
def test_what_it_cannot_load_is_refused_at_once(sampler, dataset, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sampler.to_dataloader(dataset, seed=0, **options)


def test_a_batch_samplers_state_allows_for_the_workers_of_a_plain_dataloader():
    indices = shuffled().as_batch_sampler()
    dataset = TensorDataset(torch.arange(ROWS))
    loader = DataLoader(dataset, batch_sampler=indices, **WORKERS["two"])
    states = [indices.state_dict() for _ in loader]
    gc.collect()
    plain = shuffled()
    assert states == [plain.state_dict() for _ in plain]
    assert len(states) == -(-ROWS // BATCH)


def test_the_seeds_of_items_never_change():
    class Seeds(Noisy):
        def __getitem__(self, row):
            return torch.initial_seed()

    assert next(iter(shuffled().to_dataloader(Seeds(), seed=0)))[:2].tolist() == [
        780243119,
        2274894537,
    ]
