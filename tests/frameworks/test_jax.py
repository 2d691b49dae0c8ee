"""JAX on the CPU. It has a process to itself, since its threads make a later `fork` unsafe."""

import pytest
from launching import reports

pytestmark = pytest.mark.parametrize("case", ["small", "images", "augmented", "stream"])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return reports("jax_transfers.py", folder=tmp_path_factory.mktemp("jax"))[0]


def test_device_put_takes_a_batch_without_a_copy(report, case):
    assert report[case]["shared"] == [True] * 18


def test_a_buffer_is_not_reused_while_jax_holds_it(report, case):
    assert report[case]["rows"] == list(range(46)) * 3
