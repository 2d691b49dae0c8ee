"""Each peer in its best form. Libraries are imported on use, so a skipped one costs nothing."""

import os
from functools import cache
from importlib import import_module
from typing import Any

NAMES = [
    "numpy", "torch", "torchvision", "tf.data", "grain", "mlx-data", "opencv", "albumentations",
    "transformers", "trl", "scipy", "pyarrow", "pillow", "h5py", "zarr",
]  # fmt: skip
_MODULES = {"tf.data": "tensorflow", "mlx-data": "mlx.data", "opencv": "cv2", "pillow": "PIL"}


class Lazy:
    """Stands for a module, which is imported when it is first used."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        # Kept as a plain attribute, so that a peer's loop pays nothing for the delay.
        setattr(self, name, value := getattr(import_module(self._module), name))
        return value


@cache
def load(name: str) -> str | None:
    """Import a peer, ahead of any measurement, and return its version. For "cuda", name the GPU."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it asks the network
    if name == "cuda":
        cuda = load("torch") and import_module("torch").cuda
        return cuda.get_device_name() if cuda and cuda.is_available() else None
    try:
        return import_module(_MODULES.get(name, name)).__version__
    except ModuleNotFoundError:
        return None
