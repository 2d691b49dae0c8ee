"""Clocks around a consumer's loop, and the interleaving of runs."""

import gc
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Any

# A contender that has used this long sits out the remaining rounds. It gets longer for a second
# run, which only the slowest go without: over seconds, the machine's noise averages out.
_ENOUGH_SECONDS = 1.0
_ENOUGH_FOR_ONE_RUN = 3.0


def epoch_seconds(batches: Iterable[Any]) -> float:
    """Time one epoch. As in any `for` loop, a batch is held until the next one arrives."""
    start = perf_counter()
    for _batch in batches:
        pass
    return perf_counter() - start


def waiting_seconds(batches: Iterable[Any], step: Callable[[], object]) -> float:
    """Time one epoch, leaving out what the consumer spends in `step` after each batch."""
    waited = 0.0
    asked = perf_counter()
    for _batch in batches:
        waited += perf_counter() - asked
        step()
        asked = perf_counter()
    return waited + perf_counter() - asked


def interleave(
    timers: Mapping[str, Callable[[], float]], rounds: int, run_seconds: float
) -> dict[str, list[float]]:
    """Give each timer a run in every round, so that a slow spell of the machine hits all alike."""
    runs: dict[str, list[float]] = {name: [] for name in timers}
    spent = dict.fromkeys(timers, 0.0)
    gc.collect()
    for round_number in range(rounds):
        for name, timer in timers.items():
            if spent[name] < (_ENOUGH_FOR_ONE_RUN if round_number < 2 else _ENOUGH_SECONDS):
                start = perf_counter()
                runs[name].append(_mean_seconds(timer, until=start + run_seconds))
                spent[name] += perf_counter() - start
    return runs


def _mean_seconds(timer: Callable[[], float], until: float) -> float:
    # One short epoch alone would measure the clock and a cold cache.
    times = [timer()]
    while perf_counter() < until:
        times.append(timer())
    return sum(times) / len(times)
