"""Folders of pictures, MNIST, Fashion-MNIST, CIFAR-10 and CIFAR-100, from the files that you have.

For the four named datasets,
`root` is the dataset's folder, a parent of it, or its archive; left out, it is the user's cache
folder. `download=True` fetches the dataset if `root` holds no sound copy, and nothing else touches
the network. A missing dataset is a FileNotFoundError. A damaged one is a ValueError that names the
file and the cause. Arrays are writable, C-contiguous and native-endian.
"""

from . import _catalog
from ._cifar import read_cifar
from ._idx import read_idx
from ._image_folder import image_folder
from ._load import Root, load
from ._mnist import read_mnist
from ._splits import Splits

__all__ = ["cifar10", "cifar100", "fashion_mnist", "image_folder", "mnist", "read_idx"]


def mnist(root: Root = None, *, download: bool = False) -> Splits:
    """Return `(x, y), (x_test, y_test)`: uint8 images (N, 28, 28) and int64 digits 0..9.

    Reads four IDX files or Keras's `mnist.npz`, and refuses a copy of Fashion-MNIST.
    """
    return load(_catalog.MNIST, read_mnist, root, download)


def fashion_mnist(root: Root = None, *, download: bool = False) -> Splits:
    """Return `(x, y), (x_test, y_test)`: uint8 images (N, 28, 28) and int64 labels 0..9.

    Reads four IDX files or an npz archive, and refuses a copy of MNIST.
    """
    return load(_catalog.FASHION_MNIST, read_mnist, root, download)


def cifar10(root: Root = None, *, download: bool = False) -> Splits:
    """Return `(x, y), (x_test, y_test)`: uint8 RGB images (N, 32, 32, 3) and int64 labels 0..9.

    Reads the binary or the Python format, without extracting an archive or running a pickle's code.
    """
    return load(_catalog.CIFAR10, read_cifar, root, download)


def cifar100(root: Root = None, *, download: bool = False) -> Splits:
    """Return `(x, y), (x_test, y_test)`: uint8 RGB images (N, 32, 32, 3) and int64 labels 0..99.

    The labels are the fine ones. Reads the same formats as `cifar10`.
    """
    return load(_catalog.CIFAR100, read_cifar, root, download)
