"""The readers open datasets as people keep them, and refuse damaged ones by name."""

import contextlib
import functools
import io
import os
import pickle
import re
import struct
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import dataset_files as files
import numpy as np
import pytest
from dataset_files import assert_splits_equal, gzipped, idx, tarred, write, zipped

from fastsampler import datasets

DIGITS = files.random_splits((28, 28), seed=1)
CLOTHES = files.random_splits((28, 28), seed=2)
PHOTOS = {n: files.random_splits((32, 32, 3), n, rows=(11, 3)) for n in (10, 100)}
CIFAR = {10: datasets.cifar10, 100: datasets.cifar100}
MNIST_FILES = files.mnist_files(DIGITS)
BINARY_FILES = files.cifar_files(PHOTOS[10])
PICKLE_FILES = files.cifar_files(PHOTOS[10], encode=files.python2_pickle)
IMAGES, LABELS = files.IDX_NAMES[:2]
WEB_PAGE = b"\n<!DOCTYPE html><html><body>404 Not Found</body></html>"


@contextlib.contextmanager
def refused(name, cause):
    """Expect a ValueError that gives the file and the cause, and no large allocation."""
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{re.escape(name)}.*{cause}"):
            yield
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()


def as_parameters(cases):
    return [pytest.param(*values, id=name) for name, values in cases.items()]


# IDX


@pytest.mark.parametrize("pack", [bytes, zipped])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (2, 3, 4, 5)])
@pytest.mark.parametrize("dtype", files.IDX_CODES)
def test_idx_of_every_type_and_rank_round_trips(tmp_path, dtype, shape, pack):
    expected = np.random.default_rng(0).integers(-30_000, 30_000, shape).astype(dtype)
    array = datasets.read_idx(write(tmp_path, {"a": pack(idx(expected, dtype))}) / "a")
    np.testing.assert_array_equal(array, expected, strict=True)
    assert array.flags.writeable
    assert array.flags.c_contiguous
    assert array.flags.aligned


def test_idx_in_several_gzip_members_is_read_whole(tmp_path):
    content = idx(np.arange(100))
    write(tmp_path, {"a": zipped(content[:30]) + zipped(content[30:])})
    assert datasets.read_idx(tmp_path / "a").tolist() == list(range(100))


BAD_IDX = {
    "empty": (b"", "empty"),
    "web page": (WEB_PAGE, "HTML"),
    "other format": (b"PK\x03\x04" + bytes(20), "not an IDX file.*50 4b 03 04"),
    "unknown type": (b"\0\0\x07\x01" + bytes(4), "not an IDX file"),
    "cut magic": (b"\0\0", "header is truncated"),
    "cut shape": (files.idx_header((1, 2))[:-1], "header is truncated"),
    "cut data": (idx(np.arange(9))[:-1], "claims 9 bytes.*only 8"),
    "extra data": (idx(np.arange(9)) + b"\0", "claims 9 bytes.*more"),
    "claims 1 GB": (files.idx_header((10**9,)) + bytes(20_000_000), "claims 1,000,000,000"),
    "claims 4 GiB more": (files.idx_header((2**28 + 1, 16)) + bytes(16), "only 16"),
    "claims past int64": (files.idx_header((2**32 - 1,) * 4), "only 0"),
}


@pytest.mark.parametrize("pack", [bytes, zipped])
@pytest.mark.parametrize(("content", "cause"), as_parameters(BAD_IDX))
def test_bad_idx_is_refused_by_name_and_cause(tmp_path, content, cause, pack):
    write(tmp_path, {"bad-idx": pack(content)})
    with refused("bad-idx", cause):
        datasets.read_idx(tmp_path / "bad-idx")


def test_gzip_trailer_that_backs_a_false_header_allocates_nothing(tmp_path):
    content = zipped(files.idx_header((10**9,)))[:-4] + struct.pack("<I", 10**9 + 8)
    with refused("bad-idx", "gzip data is truncated or damaged"):
        datasets.read_idx(write(tmp_path, {"bad-idx": content}) / "bad-idx")


# MNIST and Fashion-MNIST

MNIST_SPELLINGS = {
    "plain": MNIST_FILES,
    "gzipped": gzipped(MNIST_FILES),
    "dotted": {name.replace("-idx", ".idx"): data for name, data in MNIST_FILES.items()},
    "gzipped, named plain": {name: zipped(data) for name, data in MNIST_FILES.items()},
    "plain, named gzipped": {f"{name}.gz": data for name, data in MNIST_FILES.items()},
    "beside empty leftovers": gzipped(MNIST_FILES) | dict.fromkeys(MNIST_FILES, b""),
    "npz": {"mnist.npz": files.npz(DIGITS)},
    "compressed npz": {"mnist.npz": files.npz(DIGITS, np.savez_compressed)},
    "odd npz": {
        "mnist.npz": files.npz([(np.asfortranarray(x), y.astype(">i2")) for x, y in DIGITS])
    },
}


@pytest.mark.parametrize("spelling", MNIST_SPELLINGS)
@pytest.mark.parametrize("folder", ["anything", "mnist", "MNIST/raw", "datasets/MNIST/raw"])
def test_mnist_is_found_from_its_folder_and_each_parent(tmp_path, folder, spelling):
    inner = write(tmp_path / folder, MNIST_SPELLINGS[spelling])
    parents = [] if folder == "anything" else [tmp_path / up for up in Path(folder).parents]
    for root in [inner, *parents]:
        assert_splits_equal(datasets.mnist(root), DIGITS)


def test_paths_may_be_relative_non_ascii_or_under_home(tmp_path, monkeypatch):
    write(tmp_path / "données 数据", MNIST_FILES | {"any.npz": files.npz(DIGITS)})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for root in ("~/données 数据", "données 数据", "~/données 数据/any.npz"):
        assert_splits_equal(datasets.mnist(root), DIGITS)
    assert np.array_equal(datasets.read_idx(f"~/données 数据/{LABELS}"), DIGITS[0][1])


@pytest.mark.parametrize(
    ("digits", "clothes"), [("MNIST/raw", "FashionMNIST/raw"), ("mnist.npz", "fashion-mnist")]
)
def test_mnists_side_by_side_are_never_confused(tmp_path, digits, clothes):
    write(tmp_path / clothes, files.mnist_files(CLOTHES))
    with pytest.raises(FileNotFoundError):
        datasets.mnist(tmp_path)
    if digits.endswith(".npz"):
        write(tmp_path, {digits: files.npz(DIGITS)})
    else:
        write(tmp_path / digits, MNIST_FILES)

    assert_splits_equal(datasets.mnist(tmp_path), DIGITS)
    assert_splits_equal(datasets.fashion_mnist(tmp_path), CLOTHES)
    with pytest.raises(ValueError, match="holds Fashion-MNIST, not MNIST"):
        datasets.mnist(tmp_path / clothes)
    with pytest.raises(ValueError, match="holds MNIST, not Fashion-MNIST"):
        datasets.fashion_mnist(tmp_path / digits)


@pytest.mark.parametrize("folder", ["bare", "MNIST/raw", "FashionMNIST/raw"])
@pytest.mark.parametrize(
    ("labels", "right", "wrong"),
    [
        ("504192131435361", datasets.mnist, datasets.fashion_mnist),
        ("900302725509557", datasets.fashion_mnist, datasets.mnist),
    ],
)
def test_official_labels_outrank_the_folder_name(tmp_path, folder, labels, right, wrong):
    splits = [(DIGITS[0][0], list(map(int, labels))), DIGITS[1]]
    root = write(tmp_path / folder, files.mnist_files(splits))
    assert_splits_equal(right(root), splits)
    with pytest.raises(ValueError, match=r"holds .*MNIST, not"):
        wrong(root)


BAD_MNIST = {
    "labels as images": (IMAGES, MNIST_FILES[LABELS], r"images must be .*got uint8 of shape \(15,"),
    "images as labels": (LABELS, MNIST_FILES[IMAGES], "labels must be integers of shape"),
    "float images": (IMAGES, idx(DIGITS[0][0], "f4"), "got float32"),
    "float labels": (LABELS, idx(DIGITS[0][1], "f4"), "got float32"),
    "counts": (LABELS, idx([1] * 14), "15 images, 14 labels"),
    "high label": (LABELS, idx([1] * 14 + [10]), r"0\.\.9, got 10 in row 14"),
    "negative label": (LABELS, idx([-1] * 15, "i1"), "got -1 in row 0"),
    "cut gzip": (IMAGES, zipped(MNIST_FILES[IMAGES])[:-100], "truncated"),
    "empty": (IMAGES, b"", "empty"),
}


@pytest.mark.parametrize(("name", "content", "cause"), as_parameters(BAD_MNIST))
def test_bad_mnist_is_refused_by_name_and_cause(tmp_path, name, content, cause):
    write(tmp_path, MNIST_FILES | {name: content})
    with refused(name, cause):
        datasets.mnist(tmp_path)


def npz_with_header(name="x_train.npy", **header):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open(name, "w") as member:
        fields = {"descr": "|u1", "fortran_order": False, "shape": (0,)}
        np.lib.format.write_array_header_1_0(member, fields | header)
    return buffer.getvalue()


BAD_NPZ = {
    "web page": (WEB_PAGE, "HTML"),
    "cut": (files.npz(DIGITS)[:-200], "not a whole npz archive"),
    "other keys": (npz_with_header("other.npy"), "x_train"),
    "objects": (npz_with_header(descr="|O"), "x_train: .*must hold integers, got object"),
    "claims 784 GB": (npz_with_header(shape=(10**9, 28, 28)), "claims 784,000,000,000"),
    "no rows": (files.npz([(x[:0], y[:0]) for x, y in DIGITS]), "no images"),
}


@pytest.mark.parametrize(("content", "cause"), as_parameters(BAD_NPZ))
def test_bad_npz_is_refused_by_name_and_cause(tmp_path, content, cause):
    write(tmp_path, {"mnist.npz": content})
    with refused("mnist.npz", cause):
        datasets.mnist(tmp_path)


# CIFAR


@pytest.mark.parametrize(
    ("classes", "encode", "folder", "archive"),
    [
        (10, files.cifar_records, "cifar-10-batches-bin", "cifar-10-binary"),
        (10, files.python2_pickle, "cifar-10-batches-py", "cifar-10-python"),
        (10, files.python2_pickle, "cifar-10-batches-py-target/cifar-10-batches-py", "cifar10"),
        (100, files.cifar_records, "cifar-100-binary", "cifar-100-binary"),
        (100, files.python2_pickle, "cifar-100-python", "cifar-100-python"),
    ],
)
def test_cifar_is_read_loose_or_archived_and_nothing_is_extracted(
    tmp_path, classes, encode, folder, archive
):
    batches = files.cifar_files(PHOTOS[classes], classes, encode)
    tar = tarred({"readme.html": WEB_PAGE} | dict(reversed(batches.items())), folder)
    roots = [
        write(tmp_path / "loose" / folder, batches),
        tmp_path / "loose",
        write(tmp_path / "each gzipped", gzipped(batches)),
        write(tmp_path / "archived", {f"{archive}.tar.gz": zipped(tar)}),
        write(tmp_path / "unzipped", {f"{archive}.tar": tar}),
        write(tmp_path, {"renamed": zipped(tar)}) / "renamed",
    ]
    before = sorted(tmp_path.rglob("*"))
    for root in roots:
        assert_splits_equal(CIFAR[classes](root), PHOTOS[classes])
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("rows", [1, 32, 33, 100])
def test_cifar_files_may_hold_any_number_of_records(tmp_path, rows):
    splits = files.random_splits((32, 32, 3), rows=(5 * rows + 2, rows))
    assert_splits_equal(datasets.cifar10(write(tmp_path, files.cifar_files(splits))), splits)


def test_damaged_folder_gives_way_to_the_sound_archive_beside_it(tmp_path):
    write(tmp_path / "cifar-10-batches-bin", BINARY_FILES | {"test_batch.bin": b""})
    write(tmp_path, {"cifar-10-binary.tar.gz": zipped(tarred(BINARY_FILES))})
    assert_splits_equal(datasets.cifar10(tmp_path), PHOTOS[10])


BAD_RECORDS = {
    "empty": (b"", "empty"),
    "web page": (WEB_PAGE.ljust(3073), "HTML"),
    "cut": (bytes(3073 * 2 - 1), "6,145 bytes is not a whole number of 3,073-byte records"),
    "CIFAR-100": (files.cifar_records(*PHOTOS[100][1], 100), "not binary CIFAR-10"),
    "high label": (bytes([10]) * 3073, r"0\.\.9, got 10"),
}


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize(("content", "cause"), as_parameters(BAD_RECORDS))
def test_bad_records_are_refused_by_name_and_cause(tmp_path, content, cause, archived):
    batches = BINARY_FILES | {"data_batch_3.bin": content}
    write(tmp_path, {"cifar-10-binary.tar": tarred(batches)} if archived else batches)
    with refused("data_batch_3.bin", cause):
        datasets.cifar10(tmp_path)


def tar_claiming_a_terabyte(name, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = 10**12, kind
    return member.tobuf(tarfile.GNU_FORMAT) + bytes(2000)


BAD_ARCHIVES = {
    "web page": (WEB_PAGE, "HTML"),
    "not tar": (zipped(b"text" * 500), "not a tar archive"),
    "cut gzip": (zipped(tarred(BINARY_FILES))[:-9000], "truncated"),
    "cut tar": (tarred(BINARY_FILES)[:5000], "truncated"),
    "checksum": (zipped(tarred(BINARY_FILES) + bytes(10**6))[:-8] + bytes(8), "CRC"),
    "CIFAR-100": (tarred(files.cifar_files(PHOTOS[100], 100)), "lacks data_batch_1.bin"),
    "huge batch": (tar_claiming_a_terabyte("test_batch.bin"), "truncated"),
    "huge extra": (tar_claiming_a_terabyte("readme"), "truncated"),
    "huge name": (tar_claiming_a_terabyte("name", tarfile.GNUTYPE_LONGNAME), "truncated"),
    "sparse": (tar_claiming_a_terabyte("test_batch.bin", tarfile.GNUTYPE_SPARSE), "sparse"),
}


@pytest.mark.parametrize(("content", "cause"), as_parameters(BAD_ARCHIVES))
def test_bad_archive_is_refused_by_name_and_cause(tmp_path, content, cause):
    write(tmp_path, {"cifar-10-binary.tar.gz": content})
    with refused("cifar-10-binary.tar.gz", cause):
        datasets.cifar10(tmp_path)


# Pickles


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("key_type", [str, str.encode])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("store", [np.ndarray.tolist, list, lambda labels: labels.astype(">i2")])
def test_resaved_pickles_are_read(tmp_path, protocol, key_type, order, store):
    def encode(images, labels, _classes):
        fields = {
            "data": np.asarray(files.planes(images), order=order),
            "labels": store(labels),
            "filenames": np.array([b"cat.png", b""], object),
        }
        return pickle.dumps({key_type(key): value for key, value in fields.items()}, protocol)

    write(tmp_path, files.cifar_files(PHOTOS[10], encode=encode))
    assert_splits_equal(datasets.cifar10(tmp_path), PHOTOS[10])


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_pickles_of_either_numpy_are_read(tmp_path, module):
    batches = {name: data.replace(b"numpy.core", module) for name, data in PICKLE_FILES.items()}
    assert_splits_equal(datasets.cifar10(write(tmp_path, batches)), PHOTOS[10])


class Reduced:
    """Pickles as the given call, and state."""

    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def test_pickle_cannot_run_code(tmp_path):
    content = pickle.dumps({"data": Reduced(os.mkdir, (str(tmp_path / "ran"),))})
    write(tmp_path, PICKLE_FILES | {"test_batch": content})
    with refused("test_batch", "may build only NumPy arrays.*mkdir"):
        datasets.cifar10(tmp_path)
    assert not (tmp_path / "ran").exists()


def batch(**fields):
    return pickle.dumps({"data": np.zeros((1, 3072), np.uint8), "labels": [0]} | fields, 4)


def forged_array(shape, dtype, data):
    return Reduced(*np.zeros(0).__reduce__()[:2], (1, shape, dtype, False, data))


UINT8 = np.dtype("u1")
BAD_PICKLES = {
    "records": (BINARY_FILES["test_batch.bin"], "not a pickle"),
    "cut": (PICKLE_FILES["test_batch"][:5000], "truncated"),
    "not a dict": (pickle.dumps([1]), "must hold a dict, got list"),
    "CIFAR-100": (files.python2_pickle(*PHOTOS[100][1], 100), "key 'labels'.*fine_labels"),
    "counts": (batch(labels=[0, 1]), "1 images, 2 labels"),
    "high label": (batch(labels=[256]), "got 256"),
    "giant label": (batch(labels=[2**70]), "damaged"),
    "float label": (batch(labels=[0.5]), "float"),
    "wrong width": (batch(data=np.zeros((1, 784), np.uint8)), r"got uint8 of shape \(1, 784\)"),
    "objects": (batch(data=np.array([None])), "data: .*plain numbers.*O"),
    "records of objects": (batch(data=np.zeros(1, [("a", "O")])), "plain numbers"),
    "short object list": (batch(data=forged_array((99,), np.dtype("O"), [])), "plain numbers"),
    "huge shape": (batch(data=forged_array((10**9, 3072), UINT8, b"x")), "claims 3,072,000"),
    "negative shape": (batch(data=forged_array((-1, -1), UINT8, b"x")), "impossible shape"),
    "no dtype": (batch(data=forged_array((1,), "u1", b"x")), "no dtype"),
    "pointers": (batch(data=Reduced(np.ndarray, ((1,), "O", b"A" * 8))), "damaged"),
    "huge memo": (b"\x80\x02}r\x00\x00\x00\x01.", "damaged.*memo index 16,777,216"),
    "huge memo as text": (b"\x80\x02}p16777216\n.", "damaged.*memo index 16,777,216"),
    "huge length": (b"\x80\x04B\xff\xff\xff\x7fx.", "truncated or damaged"),
    "nested key": (b"\x80\x02})" + b"\x85" * 10_000 + b"Ns.", "expected a string, got tuple"),
    "state on a class": (b"\x80\x02cnumpy\ndtype\n}b.", "damaged"),
}


@pytest.mark.parametrize(("content", "cause"), as_parameters(BAD_PICKLES))
def test_bad_pickle_is_refused_by_name_and_cause(tmp_path, content, cause):
    write(tmp_path, PICKLE_FILES | {"test_batch": content})
    with refused("test_batch", cause):
        datasets.cifar10(tmp_path)


# Missing datasets


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist", "cifar10", "cifar100"])
@pytest.mark.parametrize("folder", ["", "absent"])
def test_missing_dataset_says_where_it_looked_and_how_to_get_it(tmp_path, name, folder):
    where = re.escape(str(tmp_path / folder))
    with pytest.raises(FileNotFoundError, match=f"(?s){where}.*download=True.*https://"):
        getattr(datasets, name)(tmp_path / folder)
    assert not list(tmp_path.iterdir())


def test_incomplete_folder_names_the_missing_file(tmp_path):
    (write(tmp_path / "MNIST/raw", MNIST_FILES) / LABELS).unlink()
    with pytest.raises(FileNotFoundError, match=f"raw lacks {LABELS}"):
        datasets.mnist(tmp_path)


@pytest.mark.parametrize("name", ["train.csv", "Train.CSV.gz", "train-images-idx3-ubyte"])
def test_a_single_file_of_another_kind_is_named_with_the_cure(tmp_path, name):
    write(tmp_path, {name: b"label,pixel0\n1,0\n"})
    with pytest.raises(ValueError, match=r"pass their folder.*loadtxt"):
        datasets.mnist(tmp_path / name)


def test_root_must_be_a_path():
    with pytest.raises(TypeError, match="root must be a path or None, got True"):
        datasets.mnist(True)


# Random damage


def damage(content, rng):
    """Cut, overwrite, drop or insert bytes, mostly near the ends, where the structure is."""
    near = int(rng.integers(min(200, len(content))))
    at = rng.choice([near, len(content) - 1 - near, rng.integers(len(content))])
    noise = rng.bytes(rng.integers(1, 5))
    tails = [b"", noise + content[at + len(noise) :], content[at + 1 :], noise + content[at:]]
    return content[:at] + tails[rng.choice(4, p=[0.1, 0.7, 0.1, 0.1])]


def resaved_files(protocol):
    encode = functools.partial(files.resaved_pickle, protocol=protocol)
    return files.cifar_files(PHOTOS[10], encode=encode)


# The last value is what must come back if anything does, where the format has a checksum.
DAMAGE_TARGETS = {
    "idx": (datasets.mnist, MNIST_FILES, None),
    "idx.gz": (datasets.mnist, gzipped(MNIST_FILES), DIGITS),
    "npz": (datasets.mnist, MNIST_SPELLINGS["npz"], DIGITS),
    "compressed npz": (datasets.mnist, MNIST_SPELLINGS["compressed npz"], DIGITS),
    "records": (datasets.cifar10, BINARY_FILES, None),
    "Python 2 pickle": (datasets.cifar10, PICKLE_FILES, None),
    "protocol 2": (datasets.cifar10, resaved_files(2), None),
    "protocol 5": (datasets.cifar10, resaved_files(5), None),
    "tar": (datasets.cifar10, {"cifar10.tar": tarred(PICKLE_FILES)}, None),
    "tar.gz": (datasets.cifar10, {"cifar10.tgz": zipped(tarred(BINARY_FILES))}, PHOTOS[10]),
}


@pytest.mark.parametrize(("load", "sound", "expected"), as_parameters(DAMAGE_TARGETS))
def test_random_damage_gives_valid_arrays_or_names_the_file(tmp_path, load, sound, expected):
    rng = np.random.default_rng(0)
    write(tmp_path, sound)
    for name in rng.choice(list(sound), 150):
        write(tmp_path, {name: damage(sound[name], rng)})
        try:
            splits = load(tmp_path)
        except ValueError as error:
            assert name in str(error)  # noqa: PT017 (either outcome is allowed)
        else:
            assert_splits_equal(splits, expected or splits)
            assert all(len(x) == len(y) and 0 <= y.min() <= y.max() < 10 for x, y in splits)
        write(tmp_path, {name: sound[name]})


# Real data


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("FASTSAMPLER_DATA")):
        pytest.skip("FASTSAMPLER_DATA is not set")
    return Path(folder)


def test_real_mnist_has_its_known_sums(real_data):
    (x, y), (x_test, _) = datasets.mnist(real_data)
    assert (x.shape, x_test.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert (x.sum(dtype="i8"), x_test.sum(dtype="i8")) == (1_567_298_545, 264_923_200)
    assert y[:5].tolist() == [5, 0, 4, 1, 9]


def test_real_cifar10_has_its_known_sum(real_data):
    (x, y), _ = datasets.cifar10(real_data)
    assert x[:4000].sum(dtype="i8") == 1_481_085_868
    assert x[0, 0, 0].tolist() == [59, 62, 63]
    assert y[:5].tolist() == [6, 9, 9, 4, 1]


def test_real_big_endian_idx_is_read(real_data):
    labels = datasets.read_idx(real_data / "qmnist/qmnist-test-labels-idx2-int.gz")
    assert (labels.shape, labels.dtype) == ((60_000, 8), np.int32)
    assert labels[0, :3].tolist() == [7, 4, 2578]
