import gc
import itertools
import threading
import time
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import eventually, flat, linux_only, lists, run_script, thread_ids

import fastsampler as fs
from fastsampler._engine import processors
from fastsampler.image import Normalize, RandomCrop, RandomFlip

R = fs.Dataset.range
IMAGES = np.random.default_rng(0).integers(256, size=(2000, 32, 32, 3), dtype=np.uint8)


def native():
    batches = fs.Dataset(IMAGES).with_index().shuffle(seed=0).batch(48)
    return batches.augment(RandomCrop(32, 4), RandomFlip(), Normalize(0.5, 0.2), seed=0)


def test_a_second_augment_stays_on_native_threads():
    def twice():
        return native().augment(RandomFlip(), fs.image.Cutout(9), seed=0)

    before = set(threading.enumerate())
    loop, expected = iter(twice().prefetch(threads=2)), sums(twice())
    seen = [next(loop) for _ in range(20)]
    assert set(threading.enumerate()) <= before
    assert sums([*seen, *loop]) == expected
    apart = native().map(lambda *batch: batch).augment(RandomFlip(), fs.image.Cutout(9), seed=0)
    assert sums(apart) == expected


def shuffled(data):
    return data.shuffle(seed=0).batch(96)


def inverted(batch):
    return tuple(map(inverted, batch)) if isinstance(batch, tuple) else 255 - batch


NATIVE_SAMPLERS = {
    "array": lambda: shuffled(fs.Dataset(IMAGES)),
    "strided": lambda: shuffled(fs.Dataset(IMAGES[:, ::2, :, ::-1])),
    "swapped": lambda: shuffled(fs.Dataset(IMAGES.astype(">u2"))),
    "concat": lambda: shuffled(fs.concat([fs.Dataset(IMAGES[:700]), fs.Dataset(IMAGES[700:])])),
    "augmented": lambda: shuffled(fs.Dataset(IMAGES)).augment(RandomCrop(32, 4), seed=1),
    "zip": lambda: fs.zip([shuffled(fs.Dataset(IMAGES)), shuffled(fs.Dataset(IMAGES[::-1]))]),
}
STAGES = {
    "map": lambda sampler: sampler.map(lambda *batch: inverted(batch if batch[1:] else batch[0])),
    "flip": lambda sampler: sampler.augment(RandomFlip(), seed=2),
    "cutout": lambda sampler: sampler.augment(fs.image.Cutout(9), seed=3),
    "prefetch": lambda sampler: sampler.prefetch(threads=2),
}


@pytest.mark.parametrize("kind", NATIVE_SAMPLERS)
def test_prefetch_may_stand_anywhere_among_the_stages(kind):
    """The batches are large, because threads start only for those."""

    def run(names):
        sampler = NATIVE_SAMPLERS[kind]()
        for name in names:
            sampler = STAGES[name](sampler)
        return sums(batch if isinstance(batch, tuple) else [batch] for batch in sampler.epoch(0))

    for names in itertools.permutations(STAGES):
        assert run(names) == run(name for name in names if name != "prefetch"), names


def with_python():
    return native().random_map(lambda x, y, rng: (x, y + rng.random()), seed=0)


def sums(batches):
    return [[zlib.crc32(field) for field in batch] for batch in batches]


both_kinds = pytest.mark.parametrize("make", [native, with_python])


@both_kinds
@pytest.mark.parametrize(("depth", "threads"), [(None, None), (1, 1), (3, 2), (16, 8)])
def test_any_number_of_threads_gives_the_same_bytes(monkeypatch, make, depth, threads):
    monkeypatch.setattr(processors, "usable_processors", lambda: 9)
    plain, ahead = make(), make().prefetch(depth, threads=threads)
    for _ in range(2):
        assert sums(ahead) == sums(plain)
    for step in (30, 7, 8):
        for sampler in (plain, ahead):
            sampler.set_epoch(4, step)
        assert sums(ahead.next_batch() for _ in range(20)) == sums(
            plain.next_batch() for _ in range(20)
        )


def test_work_starts_lazily_stays_bounded_and_does_not_move_the_position():
    made = []
    sampler = (
        R(100).batch(2).map(lambda batch: time.sleep(1e-3) or made.append(1) or batch).prefetch(4)
    )
    loop = iter(sampler)
    assert not made
    next(loop)
    eventually(lambda: len(made) >= 5)
    time.sleep(0.05)
    assert len(made) == 5
    resumed = R(100).batch(2)
    resumed.load_state_dict(sampler.state_dict())
    assert flat(resumed) == flat(loop) == list(range(2, 100))


def test_stages_before_prefetch_run_side_by_side_and_later_ones_on_the_consumer():
    meeting = threading.Barrier(2, timeout=20)
    sampler = R(4).batch(1).map(lambda batch: meeting.wait()).prefetch(threads=2)
    assert list(sampler.map(lambda _: threading.get_ident())) == [threading.get_ident()] * 4


class FileReader:
    def __getitem__(self, row):
        self.file_position = row
        time.sleep(1e-3)
        return self.file_position

    def __len__(self):
        return 60


def test_a_users_own_reader_is_by_default_called_one_at_a_time():
    reader = FileReader()
    one, other = (fs.Dataset.from_items(reader).batch(3) for _ in range(2))
    loops = zip(one.prefetch(), one.prefetch().epoch(1), other, strict=True)
    assert [flat(batches) for batches in zip(*loops, strict=True)] == [list(range(60))] * 3


def test_a_users_own_reader_also_takes_turns_when_mixed_with_a_stream(monkeypatch):
    monkeypatch.setattr(processors, "usable_processors", lambda: 4)
    items = fs.Dataset.from_items(FileReader())
    mixed = fs.mix([items, fs.Stream(lambda: range(60, 70))], seed=0).batch(3)
    loops = zip(mixed.prefetch(), items.batch(3).repeat(), strict=False)
    ahead, beside = map(flat, zip(*loops, strict=True))
    assert sorted(ahead) == list(range(70))
    assert beside == [row % 60 for row in range(len(beside))]


def test_a_users_own_reader_gets_the_threads_that_are_asked_for():
    meeting, reads = threading.Barrier(2, timeout=20), itertools.count()

    class Items(list):
        def __getitem__(self, row):
            if next(reads) < 2:  # only these, since the row that sets the types may be read twice
                meeting.wait()
            return row

    assert flat(fs.Dataset.from_items(Items([0] * 6)).batch(1).prefetch(threads=2)) == [*range(6)]


@pytest.mark.parametrize("step", [3, 5, 6])
def test_an_error_met_ahead_does_not_spoil_a_later_seek(step):
    failures = [OSError()]

    def rows():
        for row in range(40):
            if row == 22 and failures:
                raise failures.pop()
            yield row

    sampler = fs.Stream(rows).batch(4).prefetch(8, threads=1)
    sampler.next_batch()
    eventually(lambda: not failures)
    sampler.set_epoch(0, step)
    assert flat(sampler) == list(range(4 * step, 40))


@linux_only
def test_a_loop_that_dies_in_a_cycle_leaves_no_thread_behind():
    before = thread_ids()
    for _ in range(5):
        sampler = native().steps_per_epoch(30).prefetch()
        cycle = [iter(sampler)]
        cycle += [cycle, next(cycle[0]), next(cycle[0])]
        del cycle
        gc.collect()
        assert sums(sampler.next_batch() for _ in range(9)) == sums(native().epoch(0)[2:11])
    del sampler
    eventually(lambda: thread_ids() <= before)


def test_batches_left_half_made_by_a_pause_are_whole_afterwards():
    sampler, expected = native().repeat().prefetch(), sums(native().repeat(3))
    seen = []
    while len(seen) < len(expected):
        seen += sums(itertools.islice(sampler, 6))
    assert seen == expected


def test_a_busy_thread_does_not_keep_a_sampler_to_itself():
    sampler, done = R(9).batch(3).map(lambda _: time.sleep(1e-4)), threading.Event()

    def hog():
        while not done.is_set():
            sampler.next_batch()

    with ThreadPoolExecutor(2) as pool:
        pool.submit(hog)
        try:
            assert len(pool.submit(lambda: [sampler.next_batch() for _ in range(200)]).result(20))
        finally:
            done.set()


def failing_rows():
    yield from range(6)
    raise KeyError("row 6")


def failing_map(batch):
    if batch[0] == 6:
        raise KeyError("row 6")
    return batch


@pytest.mark.parametrize("threads", [None, 1, 3])
@pytest.mark.parametrize(
    ("sampler", "culprit"),
    [
        (R(20).batch(2).map(failing_map), "failing_map"),
        (fs.Stream(failing_rows).batch(2), "failing_rows"),
    ],
)
def test_an_error_arrives_after_the_batches_before_it_with_its_traceback(sampler, culprit, threads):
    seen = []
    with pytest.raises(KeyError, match="row 6") as caught:
        seen.extend(sampler.prefetch(threads=threads).epoch(0))
    assert lists(seen) == [[0, 1], [2, 3], [4, 5]]
    assert traceback.extract_tb(caught.tb)[-1].name == culprit


@linux_only
@both_kinds
@pytest.mark.parametrize("endless", [False, True])
def test_abandoned_loops_leave_no_thread(make, endless):
    before, busy = thread_ids(), 0
    sampler = (make().repeat() if endless else make()).prefetch(2, threads=1)
    for _ in range(1000):
        for step, _ in enumerate(sampler):
            if step == 9:
                busy += bool(thread_ids() - before)
                break
    assert busy
    eventually(lambda: thread_ids() <= before)


@linux_only
@both_kinds
def test_threads_end_with_a_sampler_that_was_read_by_next_batch(make):
    before, sampler = thread_ids(), make().prefetch(threads=2)
    for _ in range(30):
        sampler.next_batch()
    assert thread_ids() - before
    del sampler
    eventually(lambda: thread_ids() <= before)


LIVE_LOOP = """
    import os, test_prefetch as t
    make = getattr(t, sys.argv[1])
    loop = iter(make().prefetch(threads=2))
    seen = [next(loop) for _ in range(10)]
"""


@both_kinds
def test_exit_with_a_live_loop_does_not_hang(make):
    assert run_script(LIVE_LOOP + "    print(len(seen))", make.__name__) == "10"


@linux_only
@both_kinds
def test_parent_and_child_both_finish_a_loop_after_a_fork(make):
    script = """
    child = os.fork()
    assert t.sums([*seen, *loop]) == t.sums(make())
    if child:
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(LIVE_LOOP + script, make.__name__) == "0"


@pytest.mark.parametrize(
    "then", [lambda s: s, lambda s: s.prefetch(), lambda s: s.map(np.copy).prefetch(threads=2)]
)
@pytest.mark.parametrize("shared_loop", [False, True])
def test_threads_that_share_a_sampler_get_each_batch_once(then, shared_loop):
    sampler = then(
        fs.Dataset(np.arange(800).repeat(2000).reshape(800, -1)).shuffle(seed=0).batch(5)
    )
    take = iter(sampler).__next__ if shared_loop else sampler.next_batch
    with ThreadPoolExecutor(4) as pool:
        assert sorted(flat(pool.map(lambda _: take()[:, -1], range(160)))) == list(range(800))
