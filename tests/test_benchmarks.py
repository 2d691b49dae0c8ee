"""The benchmark runs, and refuses contenders that do different jobs. Speed is never asserted."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import python

from benchmarks import __main__ as command
from benchmarks import chart, machine, peers
from benchmarks.checking import MismatchError
from benchmarks.data import Data
from benchmarks.measure import measure
from benchmarks.targets import Result, faster
from benchmarks.workload import Workload
from benchmarks.workloads import SUITES

X, IDS = np.arange(20, dtype=np.float32).reshape(10, 2), np.arange(10)
LIGHT_PEERS = "numpy,opencv,scipy,pyarrow,h5py,zarr"


def compare(theirs, same):
    contenders = (lambda *_: [(X, IDS)]), {"numpy": lambda *_: theirs}
    workload = Workload("rows", lambda _: None, *contenders, [], same=same)
    return measure(workload, Data(None, quick=True, scratch=None), ["numpy"], rounds=1)


def run(*arguments):
    done = python("-m", "benchmarks", "--quick", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def quick_runs(tmp_path_factory):
    """What each suite printed and wrote. They run side by side, since their times do not count."""
    folder = tmp_path_factory.mktemp("results")

    def outputs(suite):
        printed = run(suite, "--peers", LIGHT_PEERS, "--json", folder / suite)
        return printed, json.loads((folder / suite).read_text())

    with ThreadPoolExecutor() as pool:
        return {suite: pool.submit(outputs, suite) for suite in SUITES}


@pytest.mark.parametrize("suite", SUITES)
def test_every_row_runs_or_is_named_as_skipped(suite, quick_runs):
    printed, record = quick_runs[suite].result()
    results = {result["name"]: result for result in record["results"]}
    assert len({row.name for row in SUITES[suite]}) == len(SUITES[suite])
    for row in SUITES[suite]:
        if row.name in record["skipped"]:
            assert row.needs not in record["libraries"]
            assert f"- {row.name}: needs {row.needs}" in printed
        else:
            assert results[row.name]["seconds"]["fastsampler"] > 0
            assert f"| {row.name.removesuffix(', small')} |" in printed


def test_misses_are_listed_for_this_run_and_for_one_beside_it(tmp_path):
    verdicts = [["2x numpy", "1.50x", False], ["under 1 MB", "0.5 MB", True]]
    other = {"setting": {"backend": "other"}, "results": [{"name": "concat", "verdicts": verdicts}]}
    (tmp_path / "other.json").write_text(json.dumps(other))
    printed = run("concat", "--beside", tmp_path / "other.json")
    assert "| **MISSED** 1.50x; met 0.5 MB |" in printed
    assert "With other: 1 targets met, 1 missed" in printed
    assert "- concat: 1.50x, for a target of 2x numpy" in printed


def test_missing_peer_is_named_as_skipped(monkeypatch, capsys):
    monkeypatch.setattr(peers, "load", {"numpy": np.__version__}.get)
    monkeypatch.setattr("gc.freeze", lambda: None)
    command.main(["indices shuffled", "--quick"])
    assert "- torch: not installed" in capsys.readouterr().out


def test_chart_draws_workloads_of_the_main_suite():
    assert chart.PANELS.keys() <= {row.name for row in SUITES["main"]}


@pytest.mark.parametrize(
    ("peer", "floor", "or_floor", "met"),
    [(20, 1, False, True), (19, 9, False, False), (19, 9, True, True), (19, 8, True, False)],
)
def test_target_is_held_against_the_fastest_form_of_the_peer(peer, floor, or_floor, met):
    seconds = {"fastsampler": 10, "numpy take": peer, "numpy indexing": 99, "floor": floor}
    assert faster(2, or_floor=or_floor)(Result("rows", "row", seconds, [], {}, None)).met is met


@pytest.mark.parametrize(
    ("name", "added"), [("AMD EPYC", " (family 26, model 2)"), ("AMD EPYC 9655", "")]
)
def test_bare_processor_name_gains_its_numbers(name, added):
    cpuinfo = f"cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: {name}\n"
    assert machine.processor(cpuinfo) == name + added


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
