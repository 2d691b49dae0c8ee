"""Each peer in its best form. Functions import their library, so a skipped peer costs nothing."""

import os
from collections.abc import Iterable
from importlib import import_module, metadata

# A peer's name, the module to import, and the distributions that may provide it.
MODULES = {
    "numpy": ("numpy", "numpy"),
    "torch": ("torch", "torch"),
    "torchvision": ("torchvision", "torchvision"),
    "tf.data": ("tensorflow", "tensorflow", "tensorflow-cpu"),
    "grain": ("grain", "grain"),
    "mlx-data": ("mlx.data", "mlx-data"),
    "ffcv": ("ffcv", "ffcv"),
    "opencv": ("cv2", "opencv-python-headless", "opencv-python"),
    "albumentations": ("albumentations", "albumentations"),
    "transformers": ("transformers", "transformers"),
    "trl": ("trl", "trl"),
    "scipy": ("scipy.sparse", "scipy"),
    "pyarrow": ("pyarrow", "pyarrow"),
    "pillow": ("PIL", "pillow"),
    "h5py": ("h5py", "h5py"),
    "zarr": ("zarr", "zarr"),
}


def load(names: Iterable[str]) -> dict[str, str]:
    """Import the peers that are installed, ahead of any measurement, and return their versions."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it asks the network
    versions = {}
    for name in names:
        module, *distributions = MODULES[name]
        found = [each for package in distributions for each in metadata.distributions(name=package)]
        if found:
            import_module(module)
            versions[name] = found[0].version
    return versions
