import itertools
import math
from collections import Counter

import numpy as np
import oracle
import pytest
from helpers import assert_fits
from scipy.stats import chi2, chisquare

import fastsampler as fs
from fastsampler import _core
from fastsampler._batching.fixed import FixedSize
from fastsampler._engine.loaders import Loader
from fastsampler._orders.shuffles import InOrder
from fastsampler._sources.blocks import Schema
from fastsampler._sources.readers import RangeReader


def test_all_orders_of_4_rows_are_equally_likely_over_seeds():
    data = fs.Dataset.range(4)
    seen = Counter(tuple(data.shuffle(seed=seed).batch(4).next_batch()) for seed in range(2400))
    assert len(seen) == 24
    assert_fits(list(seen.values()))


def epoch_counts(data, epochs):
    orders = data.repeat(epochs).batch(epochs * len(data)).next_batch().reshape(epochs, -1)
    return Counter(map(tuple, orders.tolist()))


@pytest.mark.parametrize("n", [2, 3, 5, 6])
def test_all_orders_are_equally_likely_over_epochs(n):
    seen = epoch_counts(fs.Dataset.range(n).shuffle(seed=0), 40000)
    assert len(seen) == math.factorial(n)
    assert_fits(list(seen.values()))


def test_the_buffer_has_the_distribution_of_the_plain_procedure():
    exact = Counter(
        tuple(oracle.buffer_shuffle(range(6), 3, lambda place, fill, slots=slots: slots[place]))
        for slots in itertools.product(*map(range, [3, 3, 3, 3, 2, 1]))
    )
    seen = epoch_counts(fs.Dataset.range(6).shuffle(3, seed=0), 40000)
    assert set(seen) == set(exact)
    assert_fits([seen[order] for order in exact], list(exact.values()))


def cipher_rows(n, key, epoch, rounds):
    """The first rows of a permutation whose cipher may be weakened."""
    cursor = _core.PermutationCursor(_core.InOrderCursor(Schema(), n), key, True, 1, *rounds)
    planner = FixedSize(2**16, "keep").open(InOrder(n), cursor, None, (0, 1), whole=False)
    loader = Loader(planner, RangeReader([range(n)]), (), ())
    return loader.make(planner.plan(epoch, 0)).batch


def least_p_value(n, rounds=()):
    """Of tests for dependence between places and between epochs, in high, middle and low bits."""
    low_radix = 2 ** ((n - 1).bit_length() // 2)
    views = [
        lambda rows: rows // -(-n // 16),
        lambda rows: rows % 16,
        lambda rows: rows // low_radix % 16,
        lambda rows: rows % low_radix // (low_radix // 16),
    ]
    least = 1
    for key in range(2):
        rows, next_epoch = (cipher_rows(n, key, epoch, rounds) for epoch in (0, 1))
        pairs = [(rows, next_epoch), (rows[:-3:2], rows[3::2])]
        pairs += [rows.reshape(-1, 2, 2**k).swapaxes(0, 1).reshape(2, -1) for k in range(16)]
        pairs += [(np.arange(2**16) % min(n, low_radix * 16), rows)]
        for (a, b), view in itertools.product(pairs, views):
            table = np.bincount(view(a) * 16 + view(b), minlength=256).reshape(16, 16)
            table = table[table.any(1)]
            expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
            statistic = ((table - expected) ** 2 / expected).sum()
            if len(table) > 1:
                least = min(least, chi2.sf(statistic, (len(table) - 1) * 15))
    return least


SIZES = [2**16 + 1, 2**17, 1_281_167, 2**30, 2**30 + 1, 10**10, 2**62]


@pytest.mark.parametrize("n", SIZES)
def test_the_large_permutation_shows_no_dependence(n):
    assert least_p_value(n) > 1e-7


@pytest.mark.parametrize("n", SIZES)
def test_those_tests_catch_a_weakened_cipher(n):
    assert least_p_value(n, rounds=[2]) < 1e-12


def test_a_place_holds_any_row_equally_often_over_epochs():
    n = 2**16 + 1
    sampler = fs.Dataset.range(n).shuffle(seed=0).batch(2)
    first, second = np.array([sampler.epoch(epoch)[77] for epoch in range(8000)]).T
    assert_fits(np.bincount(first * 64 // n))
    assert_fits(np.bincount((first - second) % 64))


def least_p_value_of_differences(rounds):
    """Feistel networks that are too short leak the difference between two places."""
    least = 1
    for key in range(8):
        rows = cipher_rows(2**20, key, 0, rounds)
        for distance in (1, 2**9, 2**10, 2**15):
            a, b = rows.reshape(-1, 2, distance).swapaxes(0, 1).reshape(2, -1)
            for gaps in (a - b, a // 1024 - b // 1024):
                least = min(least, chisquare(np.bincount(gaps % 1024, minlength=1024)).pvalue)
    return least


def test_differences_between_places_vanish_but_not_under_four_rounds():
    assert least_p_value_of_differences(()) > 1e-7
    assert least_p_value_of_differences([4]) < 1e-12
