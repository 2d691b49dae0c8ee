"""The harness. It takes a workload to its result: build, check, time, judge."""

import gc
import math
from collections.abc import Collection, Mapping
from time import perf_counter

from . import checking, memory
from .data import Data
from .targets import FLOOR, OURS, Result
from .workload import Batches, Build, Epochs, Workload

# One short epoch alone would measure the clock and a cold cache.
_RUN_SECONDS = 0.02
# A contender that has used this long sits out the remaining rounds. It gets longer for a second
# run, which only the slowest go without: over seconds, the machine's noise averages out.
_ENOUGH_SECONDS = 1.0
_ENOUGH_FOR_ONE_RUN = 3.0


def measure(workload: Workload, data: Data, libraries: Collection[str], rounds: int) -> Result:
    source = workload.data(data)

    def built(build: Build) -> Batches:
        if workload.cold:
            return Epochs(lambda: build(source, workload.size))
        return build(source, workload.size)

    peak_mb = memory.peak_megabytes(lambda: _epoch(built(workload.ours)))
    peers = {name: peer for name, peer in workload.peers.items() if name.split()[0] in libraries}
    yardsticks = {**workload.baselines, **({FLOOR: workload.floor} if workload.floor else {})}
    builds = {OURS: workload.ours, **peers, **yardsticks}
    contenders = {name: built(build) for name, build in builds.items()}

    # The epoch that is checked or counted also warms its contender up.
    given = {name: checking.summarise(contenders[name], workload.same) for name in (OURS, *peers)}
    for name in peers:
        checking.require_same(name, given[name], given[OURS])
    rows = {name: delivery.rows for name, delivery in given.items()}
    rows |= {name: checking.count_rows(contenders[name]) for name in yardsticks}

    seconds = _best_seconds(contenders, rounds, 0 if data.quick else _RUN_SECONDS)
    if workload.per == "row":
        seconds = {name: seconds[name] / rows[name] for name in seconds}
    padding = {name: given[name].padding_percent for name in given if workload.same == "tokens"}
    result = Result(workload.name, workload.per, seconds, list(peers), padding, peak_mb)
    result.verdicts = [target(result) for target in workload.targets]
    return result


def _best_seconds(
    contenders: Mapping[str, Batches], rounds: int, run_seconds: float
) -> dict[str, float]:
    """Give each contender a run in every round, so that a slow spell hits all alike."""
    best, spent = dict.fromkeys(contenders, math.inf), dict.fromkeys(contenders, 0.0)
    gc.collect()
    for round_number in range(rounds):
        for name, batches in contenders.items():
            if spent[name] < (_ENOUGH_FOR_ONE_RUN if round_number < 2 else _ENOUGH_SECONDS):
                times = [_epoch(batches)]
                until = perf_counter() + run_seconds - times[0]
                while perf_counter() < until:
                    times.append(_epoch(batches))
                best[name] = min(best[name], sum(times) / len(times))
                spent[name] += sum(times)
    return best


def _epoch(batches: Batches) -> float:
    """Time one epoch. As in any `for` loop, a batch is held until the next one arrives."""
    start = perf_counter()
    for _batch in batches:
        pass
    return perf_counter() - start
