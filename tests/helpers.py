import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import fastsampler as fs

ROOT = Path(__file__).parent.parent

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")
measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="reads /proc, and a sanitizer would hold on to freed memory",
)


def plain(batch):
    """A batch as lists, so that == compares it."""
    if isinstance(batch, tuple):
        return tuple(map(plain, batch))
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    return batch.tolist()


def lists(batches):
    return [plain(batch) for batch in batches]


def flat(batches):
    return [row for batch in batches for row in batch.tolist()]


def joined(batches):
    return np.concatenate(list(batches))


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got, expected)


def assert_fits(counts, shares=None):
    """A chi-squared test that fair counts fail once in a million."""
    from scipy.stats import chisquare

    counts = np.ravel(counts)
    shares = np.ones(len(counts)) if shares is None else np.ravel(shares)
    assert chisquare(counts, shares / shares.sum() * counts.sum()).pvalue > 1e-6


def python(*arguments, **options):
    """Run a new interpreter on the fastsampler under test."""
    found = [str(Path(fs.__file__).parent.parent), str(ROOT / "tests"), str(ROOT)]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(found), **options.pop("env", {})}
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240, **options)


def run_script(script, *arguments, **options):
    preamble = "import sys, numpy as np, fastsampler as fs\n"
    done = python("-c", preamble + textwrap.dedent(script), *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def memory_mb(field="VmHWM"):
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class CountingSource:
    """Has a shape, takes an index array, and remembers what it was asked for."""

    def __init__(self, length):
        self.shape, self.asked = (length,), []

    def __getitem__(self, rows):
        self.asked += rows.tolist()
        return np.array(rows)
