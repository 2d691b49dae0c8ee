"""What each dataset's files are called, and where they are published."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    title: str
    classes: int
    # Names of its folders and archives, in the order searched. Downloads go under the first.
    names: tuple[str, ...]
    # The files of each format: training data first, test data last.
    formats: tuple[tuple[str, ...], ...]
    url: str
    sha256: dict[str, str]


@dataclass(frozen=True)
class MnistEntry(Entry):
    # The two sets share their file names, and checksums change when a copy is gzipped again.
    first_labels: tuple[int, ...]


@dataclass(frozen=True)
class CifarEntry(Entry):
    # A binary record opens with this many labels, of which the last is the finest.
    label_bytes: int
    label_key: str


_IDX_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_CIFAR10_FILES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
_CIFAR_URL = "https://www.cs.toronto.edu/~kriz/"


def _gzipped_idx_files(*sha256: str) -> dict[str, str]:
    return {f"{name}.gz": digest for name, digest in zip(_IDX_FILES, sha256, strict=True)}


MNIST = MnistEntry(
    title="MNIST",
    classes=10,
    names=("mnist",),
    formats=(_IDX_FILES,),
    url="https://ossci-datasets.s3.amazonaws.com/mnist/",
    sha256=_gzipped_idx_files(
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    first_labels=(5, 0, 4, 1, 9, 2, 1, 3, 1, 4, 3, 5),
)

FASHION_MNIST = MnistEntry(
    title="Fashion-MNIST",
    classes=10,
    names=("fashion-mnist", "fashion"),
    formats=(_IDX_FILES,),
    url="https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
    sha256=_gzipped_idx_files(
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
    first_labels=(9, 0, 0, 3, 0, 2, 7, 2, 5, 5, 0, 9),
)

CIFAR10 = CifarEntry(
    title="CIFAR-10",
    classes=10,
    names=(
        "cifar-10",
        "cifar-10-batches-bin",
        "cifar-10-batches-py",
        "cifar-10-batches-py-target",
        "cifar-10-binary",
        "cifar-10-python",
    ),
    formats=(tuple(f"{name}.bin" for name in _CIFAR10_FILES), _CIFAR10_FILES),
    url=_CIFAR_URL,
    sha256={
        "cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
    },
    label_bytes=1,
    label_key="labels",
)

CIFAR100 = CifarEntry(
    title="CIFAR-100",
    classes=100,
    names=("cifar-100", "cifar-100-binary", "cifar-100-python", "cifar-100-python-target"),
    formats=(("train.bin", "test.bin"), ("train", "test")),
    url=_CIFAR_URL,
    sha256={
        "cifar-100-binary.tar.gz": (
            "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"
        )
    },
    label_bytes=2,
    label_key="fine_labels",
)
