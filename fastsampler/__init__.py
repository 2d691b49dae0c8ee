"""Fast, reproducible batches for training loops.

Start from a `Dataset` (rows that can be indexed) or a `Stream` (rows that can only be read
forward), choose an order, and call `batch`. That gives a `Sampler`: each loop over it is one epoch,
and its position can be saved and restored. `fastsampler.image` has the image augmentations, and
`fastsampler.datasets` reads image folders, MNIST and CIFAR.

>>> import fastsampler as fs
>>> sampler = fs.Dataset.range(5).shuffle(seed=0).batch(2)
>>> sorted(row for batch in sampler for row in batch.tolist())
[0, 1, 2, 3, 4]
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fastsampler import image
from fastsampler._base.backend import backend
from fastsampler._base.ragged import Ragged
from fastsampler._engine.base_sampler import Position
from fastsampler._frameworks.batch_sampler import BatchSampler
from fastsampler._sources.labels import balanced_weights
from fastsampler.combine import concat, mix
from fastsampler.combine import zip as zip
from fastsampler.dataset import Dataset
from fastsampler.sampler import Sampler
from fastsampler.stream import Stream

__version__ = "0.2.0"

# Not `zip`, or `import *` would hide the builtin.
__all__ = [
    "BatchSampler",
    "Dataset",
    "Position",
    "Ragged",
    "Sampler",
    "Stream",
    "backend",
    "balanced_weights",
    "concat",
    "datasets",
    "image",
    "mix",
]

if TYPE_CHECKING:
    from fastsampler import datasets
else:

    def __getattr__(name: str) -> ModuleType:
        # The file readers would double the time to import the package.
        if name == "datasets":
            return import_module("fastsampler.datasets")
        raise AttributeError(f"module 'fastsampler' has no attribute {name!r}")
