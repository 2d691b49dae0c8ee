"""What 0.1.0 gave, every later release gives. Never edit the record: a failure is a fault."""

import json
from pathlib import Path

import pytest
import released_cases as cases

RECORD = json.loads((Path(__file__).parent / "released" / "0.1.0.json").read_text())


def test_each_order_gives_the_released_batches_and_resumes_from_a_released_state(backend):
    samplers = dict(cases.samplers())
    assert len(samplers) == sum(name.startswith("sampler: ") for name in RECORD)
    for name, sampler in samplers.items():
        released = RECORD[f"sampler: {name}"]
        assert cases.first_epochs(sampler) == released["epochs"], name
        sampler.load_state_dict(released["state"])
        assert sampler.state_dict() == released["state"], name
        assert cases.next_batches(sampler) == released["resumed"], name


@pytest.mark.parametrize("name", cases.SPLITS)
def test_a_seed_gives_the_released_split(name):
    assert cases.record_split(cases.SPLITS[name]) == RECORD[f"split: {name}"]


@pytest.mark.parametrize("name", cases.OPS)
def test_each_op_gives_the_released_pixels_and_masks(backend, name):
    assert cases.record_ops(cases.OPS[name]) == RECORD[f"ops: {name}"]


@pytest.mark.parametrize("name", cases.ORDERS)
def test_flips_alternate_with_the_released_passes(name):
    assert cases.record_flips(cases.ORDERS[name]) == RECORD[f"flips: {name}"]


def test_a_second_augment_gives_the_released_pixels(backend):
    assert cases.record_second_augment() == RECORD["second augment"]
