"""Which thread does what under `prefetch`, under which settings, and how many there are."""

import contextvars
import decimal
import sqlite3
import threading
import time

import numpy as np
import pytest
from helpers import eventually, flat, python

import fastsampler as fs
from fastsampler._engine import processors

R = fs.Dataset.range
any_threads = pytest.mark.parametrize("threads", [None, 1, 3])


def slow(batch):
    time.sleep(1e-3)  # long enough to be worth a thread
    return batch


@any_threads
def test_a_map_runs_under_the_loops_error_handling_and_context(threads):
    variable = contextvars.ContextVar("variable", default="unset")

    def settings(batch):
        return slow((np.geterr()["divide"], variable.get(), decimal.getcontext().prec))

    variable.set("set")
    with np.errstate(divide="raise"), decimal.localcontext(prec=5):
        assert set(R(40).batch(1).map(settings).prefetch(threads=threads)) == {("raise", "set", 5)}


@any_threads
@pytest.mark.parametrize("streamed", [False, True])
def test_settings_that_change_between_steps_reach_batches_that_were_made_ahead(threads, streamed):
    def in_place(batch):
        batch += 100
        return slow((batch.item(), np.geterr()["over"]))

    opened = []
    rows = fs.Stream(lambda: opened.append(1) or range(30)) if streamed else R(30)
    sampler = rows.batch(1).map(in_place).prefetch(threads=threads)
    for step, action in enumerate(["warn"] * 9 + ["raise", "ignore"] * 4 + ["raise"] * 13):
        with np.errstate(over=action):
            assert sampler.next_batch() == (step + 100, action)
    assert len(opened) == streamed


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table rows (x)")
    connection.executemany("insert into rows values (?)", [(x,) for x in range(40)])
    return connection


@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.map(slow)])
def test_a_stream_stays_on_the_loops_thread(then):
    connection = database()
    stream = fs.Stream(lambda: (slow(x) for (x,) in connection.execute("select x from rows")))
    sampler = then(stream.batch(2)).prefetch()
    assert flat(sampler) == flat(sampler) == list(range(40))
    connection.close()


@pytest.mark.parametrize("threads", [1, 3])
def test_with_threads_one_of_them_opens_advances_and_closes_a_stream(threads):
    seen = set()

    def rows():
        try:
            for row in range(999):
                seen.add(threading.current_thread())
                yield row
        finally:
            seen.add(threading.current_thread())
            closed.set()

    closed = threading.Event()
    sampler = fs.Stream(rows).batch(2).map(slow).steps_per_epoch(5).prefetch(threads=threads)
    assert flat(sampler) + flat(sampler) + flat(sampler) == list(range(30))
    del sampler
    assert closed.wait(20)
    (thread,) = seen
    assert thread is not threading.current_thread()
    eventually(lambda: not thread.is_alive())


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("size", [3, 20])
def test_items_and_maps_that_work_only_on_the_loops_thread_still_work(lazily, size):
    class Table:
        connection = None if lazily else database()

        def __len__(self):
            return 40

        def __getitem__(self, row):
            self.connection = self.connection or database()
            return slow(
                self.connection.execute("select x from rows where x = ?", [row]).fetchone()[0]
            )

    table = Table()
    assert flat(fs.Dataset.from_items(table).batch(size).prefetch()) == list(range(40))
    mapped = R(40).batch(size).map(lambda rows: np.array([table[row] for row in rows.tolist()]))
    assert flat(mapped.prefetch()) == list(range(40))
    table.connection.close()


@pytest.mark.parametrize("failing", [2, 8])
def test_a_passing_failure_is_not_taken_for_one_of_threads(failing):
    failures = [OSError("the disk hiccuped")]

    def flaky(batch):
        if batch[0] == failing and failures:
            raise failures.pop()
        return slow(batch)

    with pytest.raises(OSError, match="hiccuped"):
        list(R(20).batch(2).map(flaky).prefetch())


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, float("inf")),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000"}, float("inf")),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "150000 100000\n"}, 1.5),
        ({"proc/self/cgroup": "0::/job/task", "sys/fs/cgroup/job/cpu.max": "200 100"}, 2),
        (
            {
                "proc/self/cgroup": "5:memory:/pod\n4:cpu,cpuacct:/pod",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
                "sys/fs/cgroup/cpu/pod/cpu.cfs_quota_us": "-1\n",
                "sys/fs/cgroup/cpu/pod/cpu.cfs_period_us": "100000\n",
            },
            3,
        ),
    ],
)
def test_a_control_groups_quota_is_found(tmp_path, files, quota):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert processors.cgroup_quota(tmp_path) == quota


@pytest.mark.parametrize(
    ("variables", "threads"),
    [({}, 4), ({"LOCAL_WORLD_SIZE": "8", "WORLD_SIZE": "64"}, 2), ({"WORLD_SIZE": "64"}, 2)],
)
def test_ranks_on_one_node_share_its_processors(monkeypatch, variables, threads):
    monkeypatch.setattr(processors, "usable_processors", lambda: 16)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    used = set(R(200).batch(1).map(lambda _: slow(threading.get_ident())).prefetch())
    assert len(used - {threading.get_ident()}) == threads


def test_a_loop_that_outlives_the_modules_at_exit_ends_quietly():
    script = """
import sys, threading, fastsampler as fs
from fastsampler._engine import thread_pool
loop = iter(fs.Dataset.range(99).batch(1).map(abs).prefetch(threads=2))
next(loop), next(loop)
sys.kept = loop, thread_pool  # sys is cleared last, and a module that is still held before it
"""
    done = python("-c", script)
    assert (done.returncode, done.stderr) == (0, "")
