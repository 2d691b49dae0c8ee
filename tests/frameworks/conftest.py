import pytest
from pictures import pictures

import fastsampler as fs


@pytest.fixture(params=["colour", "grey", "float", "real"])
def images(request):
    if request.param != "real":
        return pictures(request.param)
    _, (images, _) = fs.datasets.cifar10(request.getfixturevalue("real_data") / "cifar10")
    return images[:64]
