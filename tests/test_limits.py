"""Memory and interruption, each in a process of its own."""

import pytest
from helpers import linux_only, measures_memory, run_script


def growth_mb(setup, work, field="VmHWM"):
    script = f"""
import collections, itertools
from helpers import memory_mb
def drain(batches, count=None):
    collections.deque(itertools.islice(batches, count), 0)
{setup}
before = memory_mb({field!r})
{work}
print(memory_mb({field!r}) - before)
"""
    return float(run_script(script))


@measures_memory
def test_ten_billion_indices_take_a_few_mb():
    assert growth_mb("", "drain(fs.Dataset.range(10**10).shuffle(seed=0).batch(128), 10**5)") < 4


@measures_memory
@pytest.mark.parametrize("then", ["", ".prefetch()", ".map(np.negative).prefetch()"])
def test_a_million_batches_leave_memory_flat(then):
    setup = (
        f"s = fs.Dataset(np.ones((999, 9))).shuffle(seed=0).batch(8){then}.repeat(); drain(s, 9999)"
    )
    assert growth_mb(setup, "drain(s, 10**6)") < 2


@measures_memory
def test_a_stream_of_ten_times_the_rows_takes_no_more():
    setup = """
def run(chunks):
    stream = fs.Stream.from_chunks(lambda: (np.ones((1000, 100)) for _ in range(chunks)))
    drain(stream.shuffle(5000, seed=0).batch(64))
run(100)
"""
    assert growth_mb(setup, "run(1000)") < 2


@measures_memory
def test_a_memory_map_adds_only_the_page_cache(tmp_path):
    setup = f"x = np.memmap({str(tmp_path / 'x.bin')!r}, np.uint16, 'w+', shape=2**27)[5:]"
    work = "s = fs.Dataset(x).windows(512).shuffle(seed=0).batch(32); drain(s, 500)"
    assert growth_mb(setup, work, "RssAnon") < 4


@measures_memory
def test_batches_that_are_let_go_give_their_memory_back():
    setup = "s = fs.Dataset(np.broadcast_to(1.0, (400, 2**17))).batch(8)"
    assert growth_mb(setup, "list(s)", "RssAnon") < 50


@measures_memory
def test_a_request_too_large_for_memory_is_a_clear_error():
    script = """
        import resource, pytest
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
        huge, wide = fs.Dataset.range(2**62), fs.Dataset(np.broadcast_to(1.0, (2**20, 2**20)))
        for sampler in [
            huge.batch(2**40), huge.batch(2**62), huge.shuffle(2**40, seed=0).batch(1),
            huge.repeat().shuffle(2**40, seed=0).batch(1),
            fs.Stream(lambda: [1]).repeat().batch(2**40), wide.batch(2**20).prefetch(),
            huge[:3].batch(2**62, remainder="pad"),
        ]:
            with pytest.raises(MemoryError, match="do not fit in memory"):
                sampler.next_batch()
            assert sampler.position == (0, 0)
        print(wide.batch(1).next_batch().sum())
    """
    assert float(run_script(script, env={"OPENBLAS_NUM_THREADS": "1"})) == 2**20


@linux_only
def test_ctrl_c_interrupts_any_long_call():
    script = """
        import collections, itertools, os, signal, time, pytest
        R = fs.Dataset.range
        def far(sampler):
            sampler.set_epoch(0, 2**50)
            return sampler
        images = fs.Dataset(np.broadcast_to(np.uint8(1), (10**6, 1000, 1000))).shuffle(seed=0)
        tiny = fs.image.Standardize(), fs.image.CenterCrop(1)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for batches in [
            R(5).repeat().batch(2),
            images.batch(10**6).augment(*tiny),
            images.batch(8).augment(*tiny).prefetch(),
            R(5).batch(1).map(lambda batch: time.sleep(1000)).prefetch(threads=2),
            far(fs.mix([R(5).repeat(), R(5).repeat()], seed=0).batch(2)),
            far(fs.Stream(itertools.count).batch(2)),
            far(fs.Stream(lambda: [1]).batch(2).repeat()),
            fs.Stream.from_chunks(lambda: itertools.repeat([])).batch(2),
        ]:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            with pytest.raises(KeyboardInterrupt):
                collections.deque(batches, 0)
        print("done")
    """
    assert run_script(script) == "done"
