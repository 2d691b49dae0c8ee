import os
import sys
from pathlib import Path

import pytest

import fastsampler as fs
from fastsampler._base.backend import backends, use_backend

# For the benchmarks. Last, so that the source tree does not hide an installed fastsampler.
sys.path.append(str(Path(__file__).parent.parent))


@pytest.fixture(params=backends())
def backend(request):
    before = fs.backend()
    use_backend(request.param)
    yield request.param
    use_backend(before)


@pytest.fixture
def real_data():
    folder = os.environ.get("FASTSAMPLER_DATA")
    if not folder:
        pytest.skip("FASTSAMPLER_DATA is not set")
    return Path(folder)
