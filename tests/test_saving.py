"""Saved folders: what goes in comes out, whole or not at all, in every later release."""

import collections
import json
import pickle
import shutil
import signal

import numpy as np
import pytest
import scipy.sparse
from helpers import ROOT, linux_only, lists, measures_memory, plain, python, run_script
from released_cases import saved_rows

import fastsampler as fs
from fastsampler._formats import saved_folder

RELEASED = ROOT / "tests/released/saved-format-1"


def described(rows):
    def field(value):
        if isinstance(value, dict):
            return {key: field(each) for key, each in value.items()}
        if isinstance(value, tuple):
            return tuple(map(field, value))
        if hasattr(value, "toarray"):
            return type(value), value.dtype, value.toarray().tolist()
        shapes = value.shapes.tolist() if isinstance(value, fs.Ragged) else value.shape
        return type(value), value.dtype, shapes, value.tolist()

    return field(rows.column(())), rows.categories


def test_a_folder_of_format_1_opens_whole():
    assert described(fs.Dataset.load(RELEASED)) == described(saved_rows())


def test_save_still_writes_format_1(tmp_path):
    saved_rows().save(tmp_path)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        p.name: p.read_bytes() for p in RELEASED.iterdir()
    }


def objects(*values):
    return np.fromiter(values, object)


@pytest.mark.parametrize(
    "field",
    [
        np.arange(6, dtype=">i4").reshape(3, 2)[:, ::-1],
        np.zeros((3, 0)),
        np.array(["2020-01-01", "1970-01-02", "1999-01-01"], "M8[D]"),
        np.array([(1, 2.5)] * 3, [("é", "i1"), ("b", "f4")]),
        ["a", "bc", ""],
        objects("\ud800", "\0", "猫"),
        objects({"a": [1, None]}, 2.5, None),
        np.array([["a", "b"]] * 3, object),
        fs.Ragged(objects("a", "b", "c"), [0, 0, 1, 3]),
        fs.Ragged(np.zeros((0, 4), np.float32), [0, 0, 0, 0]),
        [np.ones((0, 2)), np.ones((2, 3)), np.ones((1, 0))],
        scipy.sparse.csr_matrix(np.eye(3, 5)),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("block_rows", [1, 9])
def test_every_kind_of_field_comes_back(field, block_rows, tmp_path, monkeypatch):
    rows = fs.Dataset(field)
    monkeypatch.setattr(type(rows._table), "block_rows", lambda _: block_rows)
    assert described(pickle.loads(pickle.dumps(rows.save(tmp_path)))) == described(rows)


def test_a_subset_and_no_rows_are_saved_as_they_are(tmp_path):
    for number, rows in enumerate(
        [saved_rows()[[2, 0, 0]], fs.Dataset(np.eye(3), [[1], [], []])[:0]]
    ):
        assert described(rows.save(tmp_path / f"deep/{number}")) == described(rows)


def test_the_files_are_plain_npy_and_are_mapped(tmp_path):
    x = np.arange(12.0).reshape(6, 2)
    saved = fs.Dataset(x).save(tmp_path)
    assert (np.load(tmp_path / "0.values.npy") == x).all()
    assert len(pickle.dumps(fs.Dataset(np.zeros(10**5)).save(tmp_path / "more"))) < 5000
    assert lists(saved.batch(4)) == [x[:4].tolist(), x[4:].tolist()]


Pair = collections.namedtuple("Pair", "text boxes")


def test_a_stream_is_read_once_whatever_its_first_rows_show(tmp_path):
    calls, boxes = [], [[]] * 300 + [np.ones((2, 4), np.float32)] * 300 + [[]] * 300

    def rows():
        calls.append(1)
        return (Pair("x" * (n % 3), each) for n, each in enumerate(boxes))

    saved = fs.Stream(rows, ragged=[1]).filter(lambda *_: True).save(tmp_path / "boxes")
    batch = saved[299:301].batch(2).pad_sequences(0, mask=False).next_batch()
    assert (len(saved), calls, batch.text.tolist()) == (900, [1], ["xx", ""])
    assert (batch.boxes.dtype, batch.boxes.shape) == (np.float32, (2, 2, 4))
    photos = [np.full((2, 3), 7)] * 300 + [np.full((1, 2), 8)]
    saved = fs.Stream(lambda: photos, ragged=[0]).save(tmp_path / "photos")
    assert saved.column(0).tolist() == [each.tolist() for each in photos]


def test_field_names_never_become_paths(tmp_path):
    fields = {"../up": [1], "/root": [2], 'a\0"\n': [3], 7: [4], "7": [5], "": {"CON": [6]}}
    assert plain(fs.Dataset(fields).save(tmp_path / "saved").column(())) == fields
    names = {path.name for path in tmp_path.rglob("*")}
    assert names == {"saved", "dataset.json", *(f"{n}.values.npy" for n in range(6))}


def test_nothing_is_overwritten(tmp_path):
    fs.Dataset([1]).save(tmp_path / "a")
    for taken in (tmp_path / "a", tmp_path / "a/dataset.json", tmp_path):
        with pytest.raises(FileExistsError, match="overwrites nothing"):
            fs.Dataset([2]).save(taken)
    assert fs.Dataset.load(tmp_path / "a")[0] == 1


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (fs.Dataset([1]).shuffle(seed=0), ValueError, "not yet shuffled"),
        (fs.Stream(lambda: [1]).repeat(), ValueError, "not yet shuffled"),
        (fs.Stream(list), ValueError, "at least 1 row"),
        (fs.Dataset.from_items([1], collate=list), ValueError, "collate"),
        (fs.Dataset({"x": objects(object())}), TypeError, r"field \['x'\] must be what JSON"),
        (fs.Dataset(objects("a", None)), TypeError, "must be text, got None"),
        (fs.Dataset({(1, 2): [1]}), TypeError, "text or an integer"),
        (fs.Dataset(np.ma.masked_array([1])), TypeError, "got a MaskedArray"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_leaves_nothing(rows, error, message, tmp_path):
    with pytest.raises(error, match=message):
        rows.save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize("accident", ["killed", "full disk"])
def test_a_save_that_is_cut_short_leaves_no_folder_and_a_second_works(accident, tmp_path):
    script = """
import os, resource, sys, numpy as np, fastsampler as fs
def rows():
    yield from np.zeros((900, 1000))
    os.kill(os.getpid(), 9)
if sys.argv[2] == "full disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
fs.Stream(rows).save(sys.argv[1])
"""
    done = python("-c", script, tmp_path / "saved", accident)
    if accident == "killed":
        assert done.returncode == -signal.SIGKILL
    else:
        assert f"File too large: '{tmp_path / 'saved'}'" in done.stderr
        assert not list(tmp_path.iterdir())
    for folder in (tmp_path / "saved", *tmp_path.iterdir()):
        with pytest.raises(FileNotFoundError, match=r"has no dataset\.json"):
            fs.Dataset.load(folder)
    assert len(fs.Dataset.range(3).save(tmp_path / "saved")) == 3


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("*")))
@pytest.mark.parametrize("change", ["cut", "flipped", "deleted"])
def test_any_altered_file_is_named(name, change, tmp_path):
    path = shutil.copytree(RELEASED, tmp_path / "copy") / name
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content[:-9] if change == "cut" else content)
    if change == "deleted":
        path.unlink()
    with pytest.raises((ValueError, FileNotFoundError), match=name):
        fs.Dataset.load(path.parent)


def test_a_later_format_is_named(tmp_path):
    (tmp_path / "dataset.json").write_text('{"format": 2}')
    with pytest.raises(
        ValueError, match=r"dataset.json must be of format version 1, got 2.*Upgrade"
    ):
        fs.Dataset.load(tmp_path)


def test_no_pickle_runs_even_where_the_checksums_agree(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    fs.Dataset([1]).save(tmp_path)
    np.save(tmp_path / "0.values.npy", objects(Touches()))
    manifest = json.loads((tmp_path / "dataset.json").read_text())
    manifest["fields"][0]["files"]["values"] = saved_folder.file_record(
        tmp_path / "0.values.npy", ""
    )
    manifest["crc32"] = saved_folder.manifest_checksum(manifest)
    (tmp_path / "dataset.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=r"0\.values\.npy"):
        fs.Dataset.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_progress_bar_counts_the_rows(tmp_path, capsys):
    fs.Dataset.range(123).save(tmp_path)
    assert "123/123" in capsys.readouterr().err


@measures_memory
def test_saving_takes_bounded_memory(tmp_path):
    script = """
    import tqdm.auto
    from helpers import memory_mb
    before = memory_mb()
    fs.Dataset(np.broadcast_to(np.ones(1000), (15_000, 1000))).save(sys.argv[1] + "/a")
    rows = fs.Stream(lambda: (np.ones(1000 + n % 2) for n in range(15_000)), ragged=[0])
    rows.save(sys.argv[1] + "/b")
    print(memory_mb() - before)
    """
    assert float(run_script(script, tmp_path)) < 30


def test_the_working_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="Name a folder inside it"):
        fs.Dataset([1]).save(".")
