"""Readers for image folders, MNIST, Fashion-MNIST, CIFAR-10 and CIFAR-100.

`image_folder` gives a Dataset. The others give NumPy arrays, which are writable, C-contiguous and
in native byte order. Nothing touches the network unless you pass `download=True`.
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
    """Read MNIST as `(x, y), (x_test, y_test)`: uint8 images (N, 28, 28) and int64 digits.

    It reads the four IDX files or Keras's `mnist.npz`, and refuses a copy of Fashion-MNIST. Missing
    files are a FileNotFoundError, and a damaged one is a ValueError that names it.

    Parameters
    ----------
    root
        The folder that holds the files, a parent of it, or the archive itself. By default the
        user's cache folder, which needs pooch.
    download
        Whether to fetch the dataset if `root` holds no intact copy. It needs pooch.

    Examples
    --------
    >>> import fastsampler as fs
    >>> (x, y), (x_test, y_test) = fs.datasets.mnist("data")  # doctest: +SKIP
    >>> x.shape[1:]  # doctest: +SKIP
    (28, 28)
    """
    return load(_catalog.MNIST, read_mnist, root, download)


def fashion_mnist(root: Root = None, *, download: bool = False) -> Splits:
    """Read Fashion-MNIST as `(x, y), (x_test, y_test)`: uint8 images (N, 28, 28), int64 labels.

    It reads the four IDX files or an npz archive, and refuses a copy of MNIST. Missing files are a
    FileNotFoundError, and a damaged one is a ValueError that names it.

    Parameters
    ----------
    root
        The folder that holds the files, a parent of it, or the archive itself. By default the
        user's cache folder, which needs pooch.
    download
        Whether to fetch the dataset if `root` holds no intact copy. It needs pooch.

    Examples
    --------
    >>> import fastsampler as fs
    >>> (x, y), (x_test, y_test) = fs.datasets.fashion_mnist("data")  # doctest: +SKIP
    >>> x.shape[1:]  # doctest: +SKIP
    (28, 28)
    """
    return load(_catalog.FASHION_MNIST, read_mnist, root, download)


def cifar10(root: Root = None, *, download: bool = False) -> Splits:
    """Read CIFAR-10 as `(x, y), (x_test, y_test)`: uint8 RGB images (N, 32, 32, 3), int64 labels.

    It reads the binary or the Python format, without extracting an archive or running a pickle's
    code. Missing files are a FileNotFoundError, and a damaged one is a ValueError that names it.

    Parameters
    ----------
    root
        The folder that holds the files, a parent of it, or the archive itself. By default the
        user's cache folder, which needs pooch.
    download
        Whether to fetch the dataset if `root` holds no intact copy. It needs pooch.

    Examples
    --------
    >>> import fastsampler as fs
    >>> (x, y), (x_test, y_test) = fs.datasets.cifar10("data")  # doctest: +SKIP
    >>> x.shape[1:]  # doctest: +SKIP
    (32, 32, 3)
    """
    return load(_catalog.CIFAR10, read_cifar, root, download)


def cifar100(root: Root = None, *, download: bool = False) -> Splits:
    """Read CIFAR-100 as `(x, y), (x_test, y_test)`: uint8 RGB images (N, 32, 32, 3), int64 labels.

    The labels are the fine ones, 0 to 99. It reads the binary or the Python format, without
    extracting an archive or running a pickle's code. Missing files are a FileNotFoundError, and a
    damaged one is a ValueError that names it.

    Parameters
    ----------
    root
        The folder that holds the files, a parent of it, or the archive itself. By default the
        user's cache folder, which needs pooch.
    download
        Whether to fetch the dataset if `root` holds no intact copy. It needs pooch.

    Examples
    --------
    >>> import fastsampler as fs
    >>> (x, y), (x_test, y_test) = fs.datasets.cifar100("data")  # doctest: +SKIP
    >>> x.shape[1:]  # doctest: +SKIP
    (32, 32, 3)
    """
    return load(_catalog.CIFAR100, read_cifar, root, download)
