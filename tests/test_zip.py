import itertools
import json
import pickle

import numpy as np
import pytest
from helpers import lists, plain

import fastsampler as fs
from fastsampler.image import Normalize, RandomCrop, RandomFlip

R = fs.Dataset.range
IMAGES = np.random.default_rng(0).integers(256, size=(600, 32, 32, 3), dtype=np.uint8)


def random_member(rng):
    rows, seed = int(rng.integers(9, 60)), int(rng.integers(99))
    makers = [
        lambda: R(rows).shuffle(seed=seed).batch(6, remainder="drop"),
        lambda: R(rows).shuffle(5, seed=seed).batch(9, remainder="drop").map(np.negative),
        lambda: R(rows).shuffle(seed=seed).repeat().batch(3),
        lambda: fs.Stream(lambda: range(rows)).shuffle(7, seed=seed).repeat().batch(3),
        lambda: fs.mix([R(rows).repeat(), R(5).repeat()], seed=seed).batch(6).steps_per_epoch(4),
        lambda: R(rows).batch(3, remainder="drop").map_rows(lambda _, rng: rng.random(), seed=seed),
    ]
    return makers[rng.integers(len(makers))]


@pytest.mark.parametrize("seed", range(40))
def test_a_zip_is_its_members_runs_side_by_side_on_any_ranks_threads_and_restarts(seed):
    rng = np.random.default_rng(seed)
    makers = [random_member(rng) for _ in range(rng.integers(1, 4))]

    def zipped():
        return fs.zip([make() for make in makers])

    members = [make() for make in makers]
    expected = [tuple(each.next_batch().tolist() for each in members) for _ in range(50)]
    steps = max((each._compiled.steps or 0 for each in members), default=0) or None
    sampler = zipped()
    if steps:
        assert len(sampler) == steps
        assert lists([*sampler, *sampler]) == expected[: 2 * steps]

    sampler, stop = zipped().prefetch(threads=2 if seed % 2 else None), rng.integers(30)
    assert lists(sampler.next_batch() for _ in range(stop)) == expected[:stop]
    ranks = [pickle.loads(pickle.dumps(state)) for state in [sampler.state_dict()] * 3]
    shares = [zipped().distribute(rank, 3) for rank in range(3)]
    for share, state in zip(shares, ranks, strict=True):
        share.load_state_dict(json.loads(json.dumps(state)))
    for batch in expected[stop:]:
        parts = zip(*(share.next_batch() for share in shares), strict=True)
        assert tuple(np.concatenate(part).tolist() for part in parts) == batch


def test_a_dict_of_members_gives_dicts_and_zips_nest():
    inner = fs.zip((R(2).batch(1), fs.Dataset({"x": [7]}).batch(1)))
    sampler = fs.zip({"pair": inner, "long": R(3).batch(1)})
    assert plain(sampler.epoch(1)[0]) == {"pair": ([1], {"x": [7]}), "long": [0]}
    assert plain(pickle.loads(pickle.dumps(sampler)).next_batch())["long"] == [0]
    assert sampler.batch_size is None


def test_members_are_augmented_natively_or_through_the_zip_by_their_own_places():
    ops = RandomCrop(32, 4), RandomFlip(), Normalize(0.5, 0.2)
    small, large = (fs.Dataset(x, x[:, 0, 0]).shuffle(seed=0) for x in (IMAGES[:90], IMAGES))
    each = fs.zip([small.batch(32).augment(*ops, seed=0), large.batch(48)])
    after = fs.zip([small.batch(32), large.batch(48)]).augment(*ops, seed=0, field=(0, 0))
    for epoch in range(3):
        expected = [batch[0][0].tobytes() for batch in each.epoch(epoch)]
        for other in (each.prefetch(), after, after.prefetch(threads=2)):
            assert [batch[0][0].tobytes() for batch in other.epoch(epoch)] == expected


def test_one_seed_on_a_member_and_on_the_zip_draws_twice():
    member = fs.Dataset(IMAGES).batch(600).augment(RandomFlip(), seed=0)
    (images,) = fs.zip([member]).augment(RandomFlip(), seed=0).next_batch()
    assert 250 < (images == IMAGES).all((1, 2, 3)).sum() < 350


def test_a_state_of_other_members_is_refused():
    def zipped(size=2, seed=0, rows=slice(None)):
        return fs.zip([R(20).batch(2), R(9)[rows].shuffle(seed=seed).batch(size)])

    for other in (zipped(size=3), zipped(seed=1), zipped(rows=slice(None, None, -1))):
        with pytest.raises(ValueError, match="same pipeline"):
            other.load_state_dict(zipped().state_dict())


def moved(sampler):
    sampler.next_batch()
    return sampler


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fs.zip([]), "at least one Sampler"),
        (lambda: fs.zip(R(4).batch(2).repeat()), "at least one Sampler"),
        (lambda: fs.zip([R(4)]), "got a Dataset in it"),
        (lambda: fs.zip([moved(R(4).batch(2))]), "must be new"),
        (lambda: fs.zip([R(4).batch(2).distribute()]), r"distribute\(\) on the zip"),
        (lambda: fs.zip([fs.Stream(itertools.count).batch(2)]), "steps_per_epoch"),
        (lambda: fs.zip([R(0).batch(2), R(3).batch(2)]), "len above 0"),
        (lambda: fs.zip([R(8).batch(4), R(5).batch(4)]).distribute(0, 2), "empty batch"),
        (lambda: fs.zip([R(4).batch(2)]).as_batch_sampler(), "a zip"),
        (lambda: fs.zip([R(4).batch(2)]).map_rows(abs), "on the members"),
    ],
)
def test_what_cannot_be_zipped_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_star_import_leaves_the_builtin_alone():
    names = {}
    exec("from fastsampler import *", names)
    assert "zip" not in names
