"""Downloads are checked, kept and never half-written. They all come from a server on loopback."""

import dataclasses
import hashlib
import http.server
import subprocess
import sys
import threading
from pathlib import Path

import dataset_files as files
import pytest
from dataset_files import assert_splits_equal, gzipped, tarred, write, zipped

from fastsampler import datasets
from fastsampler.datasets import _catalog

pooch = pytest.importorskip("pooch")

SPLITS = {
    "mnist": files.random_splits((28, 28), seed=1),
    "fashion_mnist": files.random_splits((28, 28), seed=2),
    "cifar10": files.random_splits((32, 32, 3), 10),
    "cifar100": files.random_splits((32, 32, 3), 100),
}
PUBLISHED = {name: gzipped(files.mnist_files(SPLITS[name])) for name in ("mnist", "fashion_mnist")}
for classes in (10, 100):
    batches = files.cifar_files(SPLITS[f"cifar{classes}"], classes)
    PUBLISHED[f"cifar{classes}"] = {f"cifar-{classes}-binary.tar.gz": zipped(tarred(batches))}
IMAGES, LABELS, TEST_IMAGES, _ = PUBLISHED["mnist"]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, dataset, name = self.path.split("/")
        self.server.requests.append(name)
        content = PUBLISHED[dataset][name]
        fault = self.server.faults.get(name)
        if fault == "once":
            del self.server.faults[name]
        if fault in ("not found", "once"):
            self.send_error(404)
            return
        if fault == "web page":
            content = b"<html>Please sign in</html>"
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-500] if fault == "hang up" else content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Point every dataset at a local server, and the cache at an empty folder."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults = [], {}
        for dataset, published in PUBLISHED.items():
            entry = getattr(_catalog, dataset.upper())
            local = dataclasses.replace(
                entry,
                url=f"http://127.0.0.1:{server.server_port}/{dataset}/",
                sha256={name: hashlib.sha256(published[name]).hexdigest() for name in entry.sha256},
            )
            monkeypatch.setattr(_catalog, dataset.upper(), local)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between tries
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache" / project)
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def names_under(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("folder", [None, "new/données"])
def test_downloads_share_a_root_and_are_found_again(server, tmp_path, folder):
    root = folder and tmp_path / folder
    for download in (True, False, True):
        for name, splits in SPLITS.items():
            assert_splits_equal(getattr(datasets, name)(root, download=download), splits)
    assert sorted(server.requests) == sorted(name for each in PUBLISHED.values() for name in each)
    assert names_under(root or tmp_path / "cache/fastsampler") == sorted(server.requests)


def test_nothing_is_downloaded_unless_asked(server):
    with pytest.raises(FileNotFoundError, match="cache"):
        datasets.mnist()
    assert not server.requests


def test_copy_at_hand_is_used_whatever_its_checksum(server, tmp_path):
    write(tmp_path / "MNIST/raw", files.mnist_files(SPLITS["mnist"]))
    assert_splits_equal(datasets.mnist(tmp_path, download=True), SPLITS["mnist"])
    assert not server.requests


def test_download_shows_progress(capsys):
    datasets.cifar10(download=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("web page", ValueError, f"SHA256.*{TEST_IMAGES}"),
        ("not found", OSError, f"404.*{TEST_IMAGES}"),
        ("hang up", (OSError, ValueError), "IncompleteRead|SHA256"),
    ],
)
def test_failed_download_leaves_only_whole_files(server, tmp_path, fault, error, message):
    server.faults[TEST_IMAGES] = fault
    with pytest.raises(error, match=message):
        datasets.mnist(tmp_path, download=True)
    assert names_under(tmp_path) == [IMAGES, LABELS]

    server.faults.clear()
    assert_splits_equal(datasets.mnist(tmp_path, download=True), SPLITS["mnist"])
    assert server.requests.count(IMAGES) == 1


@pytest.mark.parametrize("folder", ["mnist", "MNIST/raw", ""])
def test_download_makes_up_for_a_damaged_copy(tmp_path, folder):
    write(tmp_path / folder, PUBLISHED["mnist"] | {LABELS: b""})
    for download in (True, False):
        assert_splits_equal(datasets.mnist(tmp_path, download=download), SPLITS["mnist"])


def test_download_never_overwrites_the_other_mnist(server, tmp_path):
    (x, _), test = SPLITS["fashion_mnist"]
    official_labels = list(map(int, "900302725509557"))
    write(tmp_path / "mnist", gzipped(files.mnist_files([(x, official_labels), test])))
    with pytest.raises(ValueError, match="holds Fashion-MNIST"):
        datasets.mnist(tmp_path, download=True)
    assert not server.requests


def test_archive_given_as_root_is_never_replaced(server, tmp_path):
    with pytest.raises(ValueError, match="empty"):
        datasets.mnist(write(tmp_path, {"mnist.npz": b""}) / "mnist.npz", download=True)
    assert not server.requests


def test_only_downloads_and_the_cache_need_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ImportError, match=r"download=True needs pooch. Run pip install pooch"):
        datasets.mnist(tmp_path, download=True)
    with pytest.raises(ImportError, match=r"root=None.*pip install pooch"):
        datasets.mnist()
    write(tmp_path, PUBLISHED["mnist"])
    assert_splits_equal(datasets.mnist(tmp_path, download=True), SPLITS["mnist"])


def test_importing_does_not_load_pooch():
    code = "import sys, fastsampler.datasets; sys.exit('pooch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(datasets.__file__).parents[2], check=True)


def test_a_download_is_tried_again_and_needs_no_tqdm(server, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    monkeypatch.setattr(pooch.downloaders, "tqdm", None)
    server.faults[LABELS] = "once"
    assert_splits_equal(datasets.mnist(tmp_path, download=True), SPLITS["mnist"])
    assert server.requests.count(LABELS) == 2
