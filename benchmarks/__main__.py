"""Time fastsampler beside each installed peer, and print Markdown tables."""

import argparse
import gc
import json
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from . import chart, machine, memory, peers, report
from .checking import MismatchError
from .data import Data
from .measure import measure
from .targets import Result, Verdict
from .workloads import SUITES, ways


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    rows = options.workloads
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return
    beside = dict(map(_saved_verdicts, options.beside))
    wanted = {peer.split()[0] for row in rows for peer in row.peers}
    libraries = [name for name in options.peers if name in wanted]
    versions = {name: peers.load(name) for name in (*libraries, *(row.needs for row in rows))}
    skipped = {name: "not installed" for name in libraries if not versions[name]}
    skipped |= {row.name: f"needs {row.needs}" for row in rows if not versions[row.needs]}
    versions = {name: version for name, version in versions.items() if version}
    setting = machine.describe() | {"data": "real" if options.data else "synthetic"}
    setting["sizes"] = "quick" if options.quick else "full"

    results = list(_run(options, versions))
    sections = [report.facts("Setting", setting) + "\n" + report.facts("Libraries", versions)]
    if options.suite == "ways":
        sections.append(ways.matrix(results))
    else:
        own = {result.name: result.verdicts for result in results}
        sections += [report.summary(results, beside), report.misses(setting["backend"], own)]
        sections += [report.misses(backend, verdicts) for backend, verdicts in beside.items()]
    if options.details:
        sections.append(report.details(results))
    if skipped:
        sections += ["Skipped:", "\n".join(f"- {name}: {why}" for name, why in skipped.items())]
    print(*sections, sep="\n\n")
    if options.json:
        record = {"setting": setting, "libraries": versions, "skipped": skipped}
        record["results"] = list(map(asdict, results))
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if options.chart:
        chart.draw(results, setting, options.chart)


def _run(options: argparse.Namespace, installed: Collection[str]) -> Iterator[Result]:
    memory.settle_allocator()
    libraries = set(options.peers) & set(installed)
    with TemporaryDirectory() as scratch:
        data = Data(options.data, options.quick, Path(scratch))
        for workload in options.workloads:
            if workload.needs not in installed:
                continue
            # Each collection would otherwise walk the frameworks' modules, for half a second.
            gc.collect()
            gc.freeze()
            start = perf_counter()
            try:
                result = measure(workload, data, libraries, 1 if options.quick else options.runs)
            except MismatchError as error:
                sys.exit(f"{workload.name}: {error}")
            print(f"{perf_counter() - start:5.1f} s  {report.progress(result)}", file=sys.stderr)
            yield result


def _saved_verdicts(path: Path) -> tuple[str, dict[str, list[Verdict]]]:
    record = json.loads(path.read_text())
    verdicts = {row["name"]: list(map(Verdict._make, row["verdicts"])) for row in record["results"]}
    return record["setting"]["backend"], verdicts


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="[sweep|ways] NAME", help="run the names that contain any NAME")
    add("--data", type=Path, metavar="DIR", help="holds mnist/ and cifar10/ (default: synthetic)")
    add("--peers", type=lambda text: text.split(","), help=f"some of {','.join(peers.NAMES)}")
    add("--runs", type=int, help="most timed runs of a contender (default: 7 in main, else 5)")
    add("--quick", action="store_true", help="tiny sizes: a check that it runs, not a measurement")
    add("--details", action="store_true", help="list every contender too")
    add("--list", action="store_true", help="print the names and stop")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--beside", type=Path, action="append", default=[], help="another backend's --json")
    add("--chart", type=Path, metavar="FILE", help="draw the headline workloads as a PNG")
    options = parser.parse_intermixed_args(arguments)

    words = options.words
    options.suite = words.pop(0) if words and words[0] in SUITES else "main"
    options.workloads = [
        row for row in SUITES[options.suite] if any(word in row.name for word in words or [""])
    ]
    if options.runs is None:
        options.runs = 7 if options.suite == "main" else 5
    options.peers = options.peers or list(peers.NAMES)
    if not options.workloads:
        parser.error(f"no workload's name contains any of {words}; see --list")
    if unknown := set(options.peers) - set(peers.NAMES):
        parser.error(f"--peers takes {','.join(peers.NAMES)}, got {','.join(sorted(unknown))}")
    if options.runs < 1:
        parser.error(f"--runs must be at least 1, got {options.runs}")
    if options.chart and chart.PANELS.keys() - {row.name for row in options.workloads}:
        parser.error(f"--chart needs the workloads {list(chart.PANELS)}")
    return options


if __name__ == "__main__":
    main()
