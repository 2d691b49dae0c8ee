"""The benchmark runs, and refuses contenders that do different jobs. Speed is never asserted."""

import json

import numpy as np
import pytest
from helpers import python

from benchmarks import __main__ as command
from benchmarks import peers
from benchmarks.checking import MismatchError
from benchmarks.measure import measure
from benchmarks.workload import Workload

X, IDS = np.arange(20, dtype=np.float32).reshape(10, 2), np.arange(10)


def compare(theirs, same):
    contenders = {"fastsampler": lambda: [(X, IDS)], "numpy": lambda: theirs}
    return measure("rows", Workload(contenders, same=same), ["numpy"], rounds=1, run_seconds=0)


@pytest.mark.parametrize("words", [[], ["sweep", "batch 8", "order", "op flip", "resume", "next"]])
def test_command_prints_a_table_and_writes_json(words, tmp_path):
    path = tmp_path / "results.json"
    options = ["--quick", "--peers", "numpy", "--json", str(path)]
    run = python("-m", "benchmarks", *words, *options)
    assert run.returncode == 0, run.stderr
    record = json.loads(path.read_text())
    assert record["peers"] == {"numpy": np.__version__}
    assert record["results"]
    for result in record["results"]:
        assert f"| {result['name']} " in run.stdout
        assert result["scores"]["fastsampler"]["best"] > 0


def test_missing_peer_is_named_as_skipped(monkeypatch, capsys):
    monkeypatch.setitem(peers.MODULES, "grain", ("absent", "absent-distribution"))
    command.main(["indices 1,281,167", "--quick", "--peers", "numpy,grain"])
    assert "Skipped grain: not installed" in capsys.readouterr().out


def test_check_accepts_the_same_rows_in_other_batches():
    compare([(X[:2:-1], IDS[:2:-1]), (X[:3], IDS[:3])], "rows")


@pytest.mark.parametrize(
    ("batch", "same"),
    [
        pytest.param((X[1:], IDS[1:]), "rows", id="dropped row"),
        pytest.param((X[1:], IDS[1:]), "shapes", id="dropped draw"),
        pytest.param((X[IDS.clip(1)], IDS.clip(1)), "ids", id="repeated row"),
        pytest.param((X, IDS[::-1]), "rows", id="wrong labels"),
        pytest.param((X.astype(np.float64), IDS), "ids", id="wrong dtype"),
        pytest.param((X * 255, IDS), "ids", id="wrong scale"),
    ],
)
def test_check_catches_a_contender_that_does_another_job(batch, same):
    with pytest.raises(MismatchError, match="numpy delivered"):
        compare([batch], same)
