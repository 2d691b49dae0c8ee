"""Writers of small dataset files, made from the formats' descriptions and not from the readers."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np

IDX_NAMES = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
]
IDX_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}
CIFAR_NAMES = {
    10: [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"],
    100: ["train", "test"],
}


def random_splits(image_shape, classes=10, seed=0, rows=(15, 4)):
    rng = np.random.default_rng(seed)
    return [
        (rng.integers(256, size=(n, *image_shape), dtype=np.uint8), rng.integers(classes, size=n))
        for n in rows
    ]


def assert_splits_equal(got, expected):
    for got_split, expected_split in zip(got, expected, strict=True):
        for array, values, dtype in zip(got_split, expected_split, ("u1", "i8"), strict=True):
            assert array.dtype == dtype
            assert array.flags.writeable
            assert array.flags.c_contiguous
            assert np.array_equal(array, values)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zipped(content):
    return gzip.compress(content, compresslevel=1, mtime=0)


def gzipped(files):
    return {f"{name}.gz": zipped(content) for name, content in files.items()}


def tarred(files, folder="inner"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def idx_header(shape, dtype="u1"):
    return struct.pack(f">4B{len(shape)}I", 0, 0, IDX_CODES[dtype], len(shape), *shape)


def idx(array, dtype="u1"):
    return idx_header(np.shape(array), dtype) + np.asarray(array, f">{dtype}").tobytes()


def mnist_files(splits):
    return dict(zip(IDX_NAMES, (idx(array) for split in splits for array in split), strict=True))


def npz(splits, save=np.savez):
    (x, y), (x_test, y_test) = splits
    buffer = io.BytesIO()
    save(buffer, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    return buffer.getvalue()


def planes(images):
    return np.hstack([images[..., channel].reshape(len(images), 1024) for channel in range(3)])


def cifar_records(images, labels, classes):
    coarse = [labels // 5] if classes == 100 else []
    return np.column_stack([*coarse, labels, planes(images)]).astype(np.uint8).tobytes()


def python2_pickle(images, labels, classes):
    """The opcodes that Python 2 and NumPy 1 write, which Python 3 cannot."""

    def string(value):
        return b"T" + struct.pack("<i", len(value)) + value

    return b"".join(
        [
            b"\x80\x02}q\x01(" + string(b"data"),
            b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R",
            b"(K\x01M" + struct.pack("<H", len(images)) + b"M\x00\x0c\x86",
            b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R",
            b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb",
            b"\x89" + string(planes(images).tobytes()) + b"tb",
            string(b"fine_labels" if classes == 100 else b"labels"),
            b"](" + b"".join(b"K" + bytes([label]) for label in labels) + b"eu.",
        ]
    )


def resaved_pickle(images, labels, classes, protocol=4):
    key = "fine_labels" if classes == 100 else "labels"
    return pickle.dumps({"data": planes(images), key: labels.tolist()}, protocol)


def cifar_files(splits, classes=10, encode=cifar_records):
    (x, y), test = splits
    names = CIFAR_NAMES[classes]
    parts = [(x[rows], y[rows]) for rows in np.array_split(np.arange(len(x)), len(names) - 1)]
    suffix = ".bin" if encode is cifar_records else ""
    return {
        name + suffix: encode(*part, classes)
        for name, part in zip(names, [*parts, test], strict=True)
    }
