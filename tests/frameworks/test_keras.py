"""Keras on each backend, against gradient descent by hand."""

import numpy as np
import pytest
from launching import reports
from orders import EPOCHS, ROWS

import fastsampler as fs

X = np.arange(ROWS) / ROWS
Y = 3 * X**2


@pytest.fixture(scope="module", params=["jax", "torch", "tensorflow"])
def report(request, tmp_path_factory):
    return reports("keras_fits.py", request.param, folder=tmp_path_factory.mktemp("keras"))[0]


def by_hand(size):
    weights, steps = np.zeros(2), []
    for x, y in fs.Dataset(X, Y).shuffle(seed=3).batch(size).repeat(EPOCHS):
        errors = weights[0] * x + weights[1] - y
        weights = weights - 0.3 * 2 * np.array([(errors * x).mean(), errors.mean()])
        steps.append(weights)
    return steps


@pytest.mark.parametrize("size", [8, 23, 46])
def test_fit_takes_the_steps_of_a_plain_loop_from_any_epoch(report, size):
    expected = by_hand(size)
    for start, steps in report[str(size)].items():
        done = int(start[0]) * len(expected) // EPOCHS
        np.testing.assert_allclose(steps, expected[done:], atol=1e-5, err_msg=start)


def test_a_generator_still_trains(report):
    np.testing.assert_allclose(report["generator"], by_hand(8), atol=1e-5)


def test_every_evaluation_is_the_true_figure_and_predictions_are_in_order(report):
    np.testing.assert_allclose(report["validation"], [[(Y**2).mean(), Y.mean()]] * 4, 1e-5)
    np.testing.assert_allclose(np.ravel(report["predictions"]), X, 1e-6)


def test_what_keras_would_misread_is_refused_with_the_cure(report):
    assert [(cure, text) for cure, text in report["refusals"].items() if cure not in text] == []
