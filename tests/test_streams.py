import io
import itertools

import numpy as np
import pytest
from helpers import flat, lists

import fastsampler as fs


def test_two_filtered_generators_mixed_shuffled_and_prefetched():
    def odd(x):
        if x % 2:
            return True

    streams = [fs.Stream(lambda i=i: (x for x in range(i, i + 100))).filter(odd) for i in (0, 100)]
    sampler = fs.mix(streams, seed=0).shuffle(10, seed=0).batch(4).prefetch(5)
    epochs = [flat(sampler.repeat(1)) for _ in range(3)]
    assert all(sorted(rows) == list(range(1, 200, 2)) for rows in epochs)
    assert len(set(map(tuple, epochs))) == 3


@pytest.mark.parametrize("buffer", [1, 700, 5000, 10**12])
def test_a_stream_gives_a_datasets_order_however_it_is_chunked(buffer):
    rows = np.arange(20000)
    expected = flat(fs.Dataset(rows).shuffle(buffer, seed=3).batch(64).epoch(1))
    cuts = np.sort(np.random.default_rng(0).integers(20000, size=300))
    for stream in (
        fs.Stream(lambda: rows),
        fs.Stream.from_chunks(lambda: [rows]),
        fs.Stream.from_chunks(lambda: np.split(rows, cuts)),
    ):
        assert flat(stream.shuffle(buffer, seed=3).batch(999).epoch(1)) == expected


@pytest.mark.parametrize("make", [fs.Stream, fs.Stream.from_chunks])
@pytest.mark.parametrize(
    "then", [lambda s: s, lambda s: s.filter(lambda x: True), lambda s: s.shuffle(1, seed=0)]
)
def test_a_generator_may_reuse_its_array(make, then):
    def reusing():
        array = np.zeros(3)
        for value in range(20):
            array[:] = value
            yield array

    batches = list(then(make(reusing)).batch(7).prefetch(threads=2))
    assert np.concatenate(batches).ravel().tolist() == np.arange(20).repeat(3).tolist()


def test_empty_chunks_of_any_type_are_passed_over():
    chunks = [([], []), (np.array([1]), ["a"]), (np.zeros((0, 9)), []), [], (np.array([2]), ["bc"])]
    assert lists(fs.Stream.from_chunks(lambda: chunks).batch(5)) == [([1, 2], ["a", "bc"])]


def test_rows_keep_their_structure_and_strings_their_length():
    rows = [{"name": "a", "at": (1, 0.5, True)}, {"at": (2, 1.5, False), "name": "long"}]
    stream = fs.Stream(lambda: rows)
    assert lists(stream.batch(2)) == [
        {"name": ["a", "long"], "at": ([1, 2], [0.5, 1.5], [True, False])}
    ]
    assert list(stream) == rows


def test_a_filter_can_throw_out_malformed_rows():
    stream = fs.Stream(lambda: [None, [1, 2], [3], [4, 5]]).filter(
        lambda row: row and len(row) == 2
    )
    assert flat(stream.batch(4)) == [[1, 2], [4, 5]]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (1, 0.5, "int64 of shape .* got float64"),
        (0.5, 2**53 + 1, "float64 of shape .* got int64"),
        (True, 2, "bool of shape .* got int64"),
        (1, np.nan, "A missing value has made it floats"),
        (1, 2**63, "got uint64"),
        (1, None, "got object"),
        (np.float32(1), 0.1, "got float64"),
        (np.zeros(2), np.zeros(1), r"shape \(2,\), got float64 of shape \(1,\)"),
        (np.zeros(2), 0.0, r"got float64 of shape \(\)"),
        ((1, 2), (1, 2, 3), "structure of the first"),
        ({"a": 1}, {"b": 1}, "structure of the first"),
        ("a", (1, 2), "structure of the first"),
    ],
)
def test_a_row_that_the_first_rows_type_cannot_hold_is_an_error(first, second, message):
    sampler = fs.Stream(lambda: [first, second]).batch(1)
    sampler.next_batch()
    with pytest.raises(ValueError, match=message):
        sampler.next_batch()


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([np.zeros(2, np.float32), np.full(2, 0.1)], "must keep the type"),
        ([(np.zeros(2), np.zeros(3))], "one number of rows"),
        ([5], "one number of rows"),
    ],
)
def test_bad_chunks_are_named(chunks, message):
    with pytest.raises(ValueError, match=message):
        list(fs.Stream.from_chunks(lambda: chunks).batch(9))


@pytest.mark.parametrize("spent", [lambda: (x for x in range(5)), lambda: iter(range(5))])
def test_a_spent_iterator_is_an_error_every_time(spent):
    rows = spent()
    sampler = fs.Stream(lambda: rows).batch(2)
    assert flat(sampler) == [0, 1, 2, 3, 4]
    for _ in range(2):
        with pytest.raises(ValueError, match="make_rows must return a fresh iterable"):
            list(sampler)


@pytest.mark.parametrize("opened", [lambda: io.StringIO("a\nb\nc\nd\n"), lambda: iter(range(9))])
def test_a_half_read_iterator_is_an_error(opened):
    rows = opened()
    sampler = fs.Stream(lambda: rows).batch(1)
    next(iter(sampler))
    with pytest.raises(ValueError, match=r"got the same \w+ again"):
        list(sampler)


def test_a_class_may_start_over_in_its_iter():
    class Countdown:
        def __iter__(self):
            self.left = [1, 2, 3]
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()

    rows = Countdown()
    assert flat(fs.Stream(lambda: rows).batch(2).repeat(2)) == [3, 2, 1] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fs.Stream(x for x in [1]), "make_rows must be a function"),
        (lambda: list(fs.Stream(lambda: 5)), r"make_rows\(\) must be an iterable"),
        (lambda: list(fs.Stream(list).repeat()), "got 0 rows"),
        (lambda: list(fs.Stream(list).batch(2).repeat()), "got 0 rows"),
        (
            lambda: list(fs.Stream(lambda: [1, 2, 3]).batch(8, remainder="drop")),
            "3 rows, batch size 8",
        ),
        (lambda: fs.Stream(list).batch(8, remainder="even"), "no len"),
        (lambda: fs.Stream(list).shuffle(None, seed=0), "Give a buffer_size"),
        (lambda: len(fs.Stream(list).batch(8)), "steps_per_epoch"),
    ],
)
def test_bad_streams_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_stream_that_is_shorter_than_a_saved_position_is_an_error():
    saver, loader = (fs.Stream(lambda n=n: range(n)).batch(2) for n in (20, 5))
    saver.set_epoch(0, 8)
    loader.load_state_dict(saver.state_dict())
    with pytest.raises(ValueError, match=r"which has 5 rows .* got 8"):
        list(loader)


@pytest.mark.parametrize("then", [lambda s: s, lambda s: s.prefetch(2, threads=1)])
def test_an_open_source_is_read_once_across_cut_epochs(then):
    opened = []
    stream = fs.Stream(lambda: opened.append(1) or itertools.count())
    sampler = then(stream.batch(2).steps_per_epoch(5))
    assert flat(sampler) + flat(sampler) == list(range(20))
    assert next(iter(sampler)).tolist() == [20, 21]
    assert flat(sampler) + flat([sampler.next_batch()]) == list(range(30, 42))
    assert len(opened) == 1


def test_an_abandoned_loop_closes_its_generator():
    closed = []

    def rows():
        try:
            yield from range(100)
        finally:
            closed.append(True)

    sampler = fs.Stream(rows).batch(2)
    next(iter(sampler))
    assert closed


def endless(rows):
    return fs.Stream(lambda: rows).repeat()


@pytest.mark.parametrize(
    "stream",
    [
        endless(range(5)),
        endless(range(5)).shuffle(100, seed=0),
        endless(range(5)).filter(bool),
        fs.mix([endless(range(5)), fs.Dataset.range(7).repeat()], [9, 1], seed=0),
        fs.mix([endless(range(5)), fs.Stream(lambda: range(50))], seed=0, stop="all"),
        fs.mix([endless(range(5)), fs.Stream(itertools.count)], [1, 0], seed=0, stop="all"),
    ],
    ids=repr,
)
def test_a_filter_that_refuses_a_whole_pass_of_an_endless_stream_is_an_error(stream):
    with pytest.raises(ValueError, match="must keep at least 1 row a pass"):
        stream.filter(lambda row: False).batch(2).next_batch()


@pytest.mark.parametrize(
    "stream",
    [
        endless([0] * 4999 + [-1]),
        endless([0, 0, -1]).shuffle(1000, seed=0),
        fs.mix([endless([0]), endless([0, 0, -1]).filter(np.isfinite)], [999, 1], seed=0),
        fs.mix([endless([0]), fs.Stream(lambda: ([0] * 999 + [-1]) * 99)], seed=0, stop="all"),
    ],
    ids=["late", "buffered", "seldom drawn", "not repeated"],
)
def test_a_filter_that_keeps_only_a_rare_row_goes_on(stream):
    assert stream.filter(lambda rows: rows < 0, batched=True).batch(20).next_batch().sum() == -20


def test_the_sources_of_a_mix_must_start_in_one_type_whichever_is_drawn_first():
    mixed = fs.mix([fs.Stream(lambda: [1, 2]), fs.Stream(lambda: [1.0, 2.0])], seed=0)
    for epoch in range(4):
        with pytest.raises(ValueError, match="must keep the type"):
            list(mixed.batch(4).epoch(epoch))


def halves(first):
    yield np.arange(first, first + 2)
    yield np.arange(first + 2, first + 4)


def test_shards_come_in_order_without_a_seed_and_may_be_one_block_each():
    for read in (halves, lambda first: np.arange(first, first + 4)):
        assert flat(fs.Stream.from_shards([8, 0], read).batch(3)) == [8, 9, 10, 11, 0, 1, 2, 3]
    pairs = fs.Stream.from_shards([0], lambda _: (np.eye(2), [5, 6]))
    assert lists(pairs.batch(2)) == [([[1, 0], [0, 1]], [5, 6])]


def test_a_seed_orders_the_shards_anew_for_each_epoch_and_pass_and_resumes_exactly():
    def sampler(seed=0):
        shards = fs.Stream.from_shards(range(0, 40, 4), halves, seed=seed)
        return shards.repeat(2).shuffle(1, seed=0).batch(8)

    epochs = [flat(sampler().epoch(epoch)) for epoch in range(3)]
    passes = [tuple(epoch[at : at + 40]) for epoch in epochs for at in (0, 40)]
    assert len(set(passes)) == 6
    assert all(sorted(each) == list(range(40)) and each[1] == each[0] + 1 for each in passes)
    saved, resumed = sampler(), sampler()
    saved.set_epoch(2, 6)
    resumed.load_state_dict(saved.state_dict())
    assert flat(resumed) == epochs[2][48:]
    with pytest.raises(ValueError, match="seed is"):
        sampler(seed=1).load_state_dict(saved.state_dict())


def test_an_error_names_its_shard_after_the_earlier_batches():
    sampler, got = fs.Stream.from_shards([0, "b.npy"], halves).batch(2), []
    with pytest.raises(TypeError, match=r"while reading the shard 'b\.npy'"):
        got.extend(sampler)
    assert (len(got), sampler.position) == (2, (0, 2))


@pytest.mark.parametrize("shards", ["a.npy", {"a", "b"}, [], 3])
def test_shards_must_be_a_list(shards):
    with pytest.raises((TypeError, ValueError), match="shards must be a list"):
        fs.Stream.from_shards(shards, halves)
