"""Time fastsampler beside each installed peer, and print Markdown tables."""

import argparse
import gc
import json
import math
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from . import chart, machine, memory, peers, report, sweep, workloads
from .checking import MismatchError
from .data import Data
from .measure import Result, measure
from .workload import Workload

Suite = Mapping[str, Callable[[Data], Workload]]


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    if options.list:
        print("\n".join(options.suite))
        return
    versions = peers.load(options.peers)
    setting = machine.describe()
    if "torch" in versions and (gpu := machine.gpu()):
        versions["cuda"] = gpu
    setting |= {"data": "real" if options.data else "synthetic"}
    setting |= {"sizes": "quick" if options.quick else "full"}
    memory.settle_allocator()
    # Each collection would otherwise walk the frameworks' modules, for almost half a second.
    gc.freeze()

    skipped = {name: "not installed" for name in options.peers if name not in versions}
    results = list(_run(options, versions, skipped))
    if options.sweep:
        results.sort(key=lambda result: result.ratio or math.inf)

    sections = [report.heading(setting, versions), report.summary(results)]
    if options.details or not options.sweep:
        sections.insert(1, report.details(results))
    if skipped:
        sections.append("\n".join(f"- Skipped {name}: {why}" for name, why in skipped.items()))
    print(*sections, report.tally(results), sep="\n\n")
    if options.json:
        record = {"setting": setting, "peers": versions, "skipped": skipped}
        record |= {"results": [asdict(result) for result in results]}
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if options.chart:
        chart.draw(results, setting, options.chart)


def _run(
    options: argparse.Namespace, installed: Collection[str], skipped: dict[str, str]
) -> Iterator[Result]:
    rounds, run_seconds = (1, 0.0) if options.quick else (options.runs, 0.02)
    with TemporaryDirectory() as scratch:
        data = Data(options.data, options.quick, Path(scratch))
        for name, make in options.suite.items():
            start = perf_counter()
            workload = make(data)
            if workload.needs not in ("numpy", *installed):
                skipped[name] = f"needs {workload.needs}"
                continue
            try:
                result = measure(name, workload, installed, rounds, run_seconds)
            except MismatchError as error:
                sys.exit(f"{name}: {error}")
            print(f"{perf_counter() - start:5.1f} s  {report.line(result)}", file=sys.stderr)
            yield result


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="[sweep] NAME", help="run the names that contain any NAME")
    add("--data", type=Path, metavar="DIR", help="holds mnist/ and cifar10/ (default: synthetic)")
    add("--peers", type=lambda text: text.split(","), help=f"some of {','.join(peers.MODULES)}")
    add("--runs", type=int, default=7, help="most timed runs of a contender (default: 7)")
    add("--quick", action="store_true", help="tiny sizes: a check that it runs, not a measurement")
    add("--details", action="store_true", help="list every contender of the sweep too")
    add("--list", action="store_true", help="print the names and stop")
    add("--json", type=Path, metavar="FILE", help="write every figure")
    add("--chart", type=Path, metavar="FILE", help="draw the headline workloads as a PNG")
    options = parser.parse_intermixed_args(arguments)

    options.sweep = options.words[:1] == ["sweep"]
    suite, words = (sweep, options.words[1:]) if options.sweep else (workloads, options.words)
    options.suite = _matching(suite.WORKLOADS, words)
    options.peers = options.peers or list(sweep.PEERS if options.sweep else peers.MODULES)
    if not options.suite:
        parser.error(f"no workload's name contains any of {words}; see --list")
    if unknown := set(options.peers) - set(peers.MODULES):
        parser.error(f"--peers takes {','.join(peers.MODULES)}, got {','.join(sorted(unknown))}")
    if options.runs < 1:
        parser.error(f"--runs must be at least 1, got {options.runs}")
    if options.chart and not chart.PANELS.keys() & options.suite.keys():
        parser.error(f"--chart needs one of the workloads {list(chart.PANELS)}")
    return options


def _matching(suite: Suite, words: Sequence[str]) -> Suite:
    return {name: suite[name] for name in suite if any(word in name for word in words or [""])}


if __name__ == "__main__":
    main()
