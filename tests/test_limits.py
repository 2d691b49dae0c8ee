"""The limits that docs/api.md lists; then memory and interruption, each in a process of its own."""

import itertools

import numpy as np
import pytest
from helpers import linux_only, measures_memory, run_script

import fastsampler as fs
from fastsampler import image

R = fs.Dataset.range
TEXTS = fs.Dataset([[1, 2, 3], [4]])
LABELLED = fs.Dataset(np.zeros((2, 4, 4)), [0, 1]).batch(2)


def on_images(shape, op):
    return fs.Dataset(np.broadcast_to(np.uint8(0), (2, *shape))).batch(2).augment(op, seed=0)


# The most that is allowed, what the error calls it, and a call that takes it.
LIMITS = [
    (2**62, "n must", R),
    (2**61, "2..62 rows", lambda n: R(n).repeat(2)),
    (2**62, "size", lambda n: R(9).batch(n)),
    (2**62, "buffer_size", lambda n: R(9).shuffle(n, seed=0)),
    (2**62, "epoch", lambda n: R(9).batch(1).set_epoch(n)),
    (2**62, "step", lambda n: R(9).repeat().batch(1).set_epoch(0, n)),
    (2**62, "size", TEXTS.batch_by_length),
    (2**62, "max_tokens", lambda n: TEXTS.batch_by_length(max_tokens=n)),
    (2**62, "length", lambda n: TEXTS.batch(2).pad_sequences(0, length=n)),
    (2**62, "buffer_size", lambda n: R(9).shuffle_chunks(n, seed=0, chunk_size=1)),
    (2**62, "chunk_size", lambda n: R(9).shuffle_chunks(9, seed=0, chunk_size=n)),
    (2**62, "key of weights", lambda n: fs.mix([R(2).repeat()], {0: [1], n: [2]}, seed=0)),
    (2**30, "length", lambda n: TEXTS.pack(n, fill=0)),
    (2**30, "multiple", lambda n: TEXTS.batch(2).pad_sequences(0, multiple=n)),
    (2**31, "world_size", lambda n: R(9).batch(1, remainder="pad").distribute(0, n)),
    (65_536, "depth", lambda n: R(9).batch(1).prefetch(n)),
    (1024, "threads", lambda n: R(9).batch(1).prefetch(threads=n)),
    (2**20, "size", image.CenterCrop),
    (2**20, "size", image.Cutout),
    (2**20, "size", image.Resize),
    (2**20, "size", image.RandomResizedCrop),
    (2**20, "max_size", lambda n: image.Resize(4, max_size=n)),
    (2**19, "resized side", lambda n: on_images((4, 8), image.Resize(n))),
    (2**20, "padding", lambda n: image.RandomCrop(4, n)),
    (2**20, "center", lambda n: image.RandomRotation(5, center=(0, n))),
    (2**14, "a side", lambda n: on_images((1, n), image.RandomRotation(5))),
    (2**14, "a side", lambda n: on_images((1, n), image.RandomAffine(5))),
    (2**14, "a side", lambda n: on_images((1, n), image.RandAugment())),
    (2**14, "a side", lambda n: on_images((1, n), image.TrivialAugmentWide())),
    (2**19, "2..40 values", lambda n: on_images((4, 4, 4), image.Resize(n))),
    (511, "at most 1023", lambda n: image.GaussianBlur(2 * n + 1)),
    (64, "number of ops", lambda n: image.RandomOrder(*[image.RandomFlip()] * n)),
    (256, "number of branches", lambda n: image.Views(*[[]] * n)),
    (255, "number of views", lambda n: on_images((2, 2), image.Views(image.Views(*[[]] * n), []))),
    (1024, "num_ops", image.RandAugment),
    (2**20, "num_magnitude_bins", image.TrivialAugmentWide),
    (8999, "shear", lambda n: image.RandomAffine(0, shear=n / 100)),
    (10**6, "degrees", image.RandomRotation),
    (10**6, "sigma", lambda n: image.GaussianBlur(3, n)),
    (10**6, "ratio", lambda n: image.RandomErasing(ratio=(1, n))),
    (10**6, "scale", lambda n: image.RandomAffine(0, scale=(1, n))),
    (10**6, "brightness", lambda n: image.ColorJitter((1, n))),
    (10**6, "alpha", lambda n: LABELLED.mixup(classes=2, seed=0, alpha=n)),
    (10**6, "cutmix", lambda n: LABELLED.mixup(classes=2, seed=0, cutmix=n)),
    (2**24, "classes", lambda n: LABELLED.mixup(classes=n, seed=0)),
]


@pytest.mark.parametrize(("most", "words", "call"), LIMITS, ids=[words for _, words, _ in LIMITS])
def test_a_limit_can_be_reached_but_not_passed(most, words, call):
    call(most)
    with pytest.raises(ValueError, match=f"{words}.* got "):
        call(most + 1)


def test_too_many_chunks_are_refused_before_they_are_listed():
    for rows in (2**24 + 1, 2**62):
        with pytest.raises(ValueError, match=r"at most 2\*\*24 chunks, got 1 for"):
            R(rows).shuffle_chunks(10, seed=0, chunk_size=1)


@pytest.mark.filterwarnings("ignore:Image size")
def test_an_image_that_is_too_large_is_refused_at_its_batch(tmp_path, monkeypatch):
    import PIL.Image

    (tmp_path / "cat").mkdir()
    PIL.Image.new("L", (2**14 + 1, 1)).save(tmp_path / "cat" / "wide.png")
    with pytest.raises(ValueError, match="max_side must"):
        fs.datasets.image_folder(tmp_path, max_side=2**62 + 1)
    batches = fs.datasets.image_folder(tmp_path, max_side=2**62).batch(1)
    rotated = batches.augment(image.RandomRotation(5), image.Resize((2, 2)), seed=0)
    with pytest.raises(ValueError, match="limits on sizes"):
        rotated.next_batch()
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 2**14)
    with pytest.raises(ValueError, match=r"wide\.png.*MAX_IMAGE_PIXELS"):
        batches.next_batch()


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
            fs.Dataset([[1, 2], [3]]).pack(2**30, fill=0).batch(1),
            fs.Dataset([[1, 2], [3]]).batch(2).pad_sequences(0, length=2**62),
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


def test_endless_shards_are_refused():
    with pytest.raises(ValueError, match=r"shards must be a list of 1\.\.2\*\*24"):
        fs.Stream.from_shards(itertools.repeat("shard"), list)


def test_padding_beyond_memory_names_the_width():
    sampler = fs.Dataset([[1], [2, 3]]).batch(2).pad_sequences(0, length=2**55)
    with pytest.raises(MemoryError, match=f"2 rows padded to {2**55:,} values"):
        sampler.next_batch()
