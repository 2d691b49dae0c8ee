"""Making a batch of a torch dataset's items, with the global generators seeded for each.

This runs in a DataLoader's workers, or in the training process if there are none.
"""

import random
import struct
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import torch

from fastsampler._core import random_words
from fastsampler._sources.items import reads_in_bulk

_ITEM, _STEP = range(2)


class Request(NamedTuple):
    """One batch, with all that its seeds come from, since workers may outlive an epoch."""

    rows: list[int]
    places: list[int]
    epoch: int
    step: int


class _Generator(NamedTuple):
    seed: Callable[[int], object]
    state: Callable[[], Any]
    restore: Callable[[Any], object]
    comparable: Callable[[Any], object]


def _plain(state: Any) -> object:
    if isinstance(state, dict):
        return list(map(_plain, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else state


_TORCH, _ALL = 0, range(3)  # places in _GENERATORS
_GENERATORS = (
    _Generator(
        torch.default_generator.manual_seed,
        torch.default_generator.get_state,
        torch.default_generator.set_state,
        lambda state: state.numpy().tobytes(),
    ),
    _Generator(
        np.random.seed,
        lambda: np.random.get_state(legacy=False),  # noqa: NPY002
        np.random.set_state,
        _plain,
    ),
    _Generator(random.seed, random.getstate, random.setstate, lambda state: state),
)


def _states() -> list[Any]:
    return [generator.state() for generator in _GENERATORS]


def _moved_since(states: Sequence[Any], among: Sequence[int]) -> set[int]:
    generators = [(at, _GENERATORS[at]) for at in among]
    return {at for at, g in generators if g.comparable(g.state()) != g.comparable(states[at])}


class _Batches:
    """Seeding costs as much as a cheap item, so only generators that items draw from are seeded.

    The first batch seeds all. If a later one moves another, it is made again with that one too.
    """

    drawn_from: set[int] | None = None

    def __init__(self, dataset: Any, collate: Callable[[list[Any]], Any], key: int) -> None:
        self.dataset, self.collate, self.key = dataset, collate, key
        self.in_bulk = reads_in_bulk(type(dataset))

    def make(self, request: Request) -> Any:
        before, touched = _states(), set(_ALL)
        is_first = self.drawn_from is None
        try:
            items = self._items(request, before)
            if self.collate is not torch.utils.data.default_collate:  # which draws nothing
                _seed_all(self._seeds(_STEP, request.epoch, [request.step]))
            elif not is_first:
                touched = {_TORCH, *(self.drawn_from or ())}
            return self.collate(items)
        finally:
            if torch.utils.data.get_worker_info() is None:
                for at in touched:
                    _GENERATORS[at].restore(before[at])

    def _items(self, request: Request, before: list[Any]) -> Any:
        seeds = self._seeds(_ITEM, request.epoch, request.places)
        if self.drawn_from is None:
            items = self._one_by_one(request.rows[:-1], seeds, _ALL)
            _seed_all(seeds)
            before = _states()
            items.append(self.dataset[request.rows[-1]])
            self.drawn_from = _moved_since(before, _ALL)
            return items
        while True:
            in_bulk = self.in_bulk and not self.drawn_from
            # torch's is cheap, and some datasets read its seed without drawing from it.
            seeded = [] if in_bulk else sorted({_TORCH, *self.drawn_from})
            if in_bulk:
                items = self.dataset.__getitems__(request.rows)
            else:
                items = self._one_by_one(request.rows, seeds, seeded)
            if not (moved := _moved_since(before, [at for at in _ALL if at not in seeded])):
                return items
            self.drawn_from |= moved

    def _one_by_one(self, rows: list[int], seeds: Any, seeded: Sequence[int]) -> list[Any]:
        dataset, items = self.dataset, []
        seeders = [(_GENERATORS[at].seed, iter(seeds[at])) for at in seeded]
        for row in rows:
            for seed, numbers in seeders:
                seed(next(numbers))
            items.append(dataset[row])
        return items

    def _seeds(self, purpose: int, epoch: int, numbers: list[int]) -> list[list[int]]:
        """For each generator, a seed for each number. They differ, as all three are of one kind."""
        digest = blake2b(struct.pack("<3Q", self.key, purpose, epoch), digest_size=24).digest()
        return [random_words(key, numbers) for key in struct.unpack("<3Q", digest)]


def _seed_all(seeds: list[list[int]]) -> None:
    for generator, numbers in zip(_GENERATORS, seeds, strict=True):
        generator.seed(numbers[-1])


class SeededDataset:
    """Gives a batch for each Request. Its other attributes are those of the user's dataset, which
    a `worker_init_fn` expects to find in `get_worker_info().dataset`."""

    _batches: _Batches

    def __init__(self, dataset: Any, collate: Callable[[list[Any]], Any], key: int) -> None:
        vars(self)["_batches"] = _Batches(dataset, collate, key)

    def __reduce__(self) -> tuple[Any, ...]:
        return SeededDataset, (self._batches.dataset, self._batches.collate, self._batches.key)

    def __getitem__(self, request: Request) -> Any:
        return self._batches.make(request)

    def __len__(self) -> int:
        return len(self._batches.dataset)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches.dataset, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._batches.dataset, name, value)
