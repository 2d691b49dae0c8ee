"""Every feature with every other: random pipelines against the oracle, and a model position."""

import itertools
import json
import pickle

import numpy as np
import oracle
from helpers import lists, plain
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import fastsampler as fs
from fastsampler.image import RandomFlip

SETTINGS = settings(
    deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
LONGEST = 40  # batches of an endless epoch that are compared


def is_odd(row):
    return row % 2 == 1


class Chunks:
    def __init__(self, rows, size):
        self.rows, self.size = rows, size

    def __call__(self):
        return (self.rows[i : i + self.size] for i in range(0, len(self.rows), self.size))


@st.composite
def ordered_rows(draw, first):
    """(the product's rows, the oracle's order, the number of buffers in it, whether endless)."""
    rows, seed = list(range(first, first + draw(st.integers(2, 23)))), draw(st.integers(0, 2))
    kind = draw(st.sampled_from(["array", "subset", "concat", "items", "rows", "chunks"]))
    if kind == "rows":
        data = fs.Stream(rows.copy)
    elif kind == "chunks":
        data = fs.Stream.from_chunks(Chunks(rows, draw(st.integers(1, 9))))
    elif kind == "concat":
        data = fs.concat([fs.Dataset(rows[:1]), fs.Dataset.range(999)[rows[1] : rows[-1] + 1]])
    elif kind == "subset":
        rows = draw(st.permutations(rows))
        data = fs.Dataset.range(999)[rows]
    else:
        data = fs.Dataset(rows) if kind == "array" else fs.Dataset.from_items(rows)
    if draw(st.booleans()):
        data, rows = data.filter(is_odd, batched=draw(st.booleans())), list(filter(is_odd, rows))
    order, buffers, endless = oracle.in_order(rows), 0, False
    if isinstance(data, fs.Dataset) and draw(st.booleans()):
        again = draw(st.booleans())
        data = data.shuffle(seed=seed, reshuffle_each_iteration=again)
        order = oracle.shuffled(rows, seed, again)
    for step in draw(st.lists(st.integers(-3, 12), max_size=3)):
        if step > 0:
            data, order = data.shuffle(step, seed=seed), oracle.buffered(order, step, seed, buffers)
            buffers += 1
        elif not endless:
            count = -step or None
            data, order, endless = data.repeat(count), oracle.repeated(order, count), not count
    return data, order, buffers, endless


@st.composite
def pipelines(draw):
    """(a function that builds the sampler, the oracle's batches for an epoch, whether endless)."""
    data, order, buffers, endless = draw(ordered_rows(0))
    if draw(st.integers(0, 2)) == 0:
        other, other_order, other_buffers, other_endless = draw(ordered_rows(100))
        stop = draw(st.sampled_from(["all", "first"]))
        data = fs.mix([data, other], [1, 1], seed=1, stop=stop)
        order = oracle.evenly_mixed([order, other_order], 1, stop)
        endless = (any if stop == "all" else all)([endless, other_endless])
        if draw(st.booleans()):
            data, order = (
                data.shuffle(5, seed=1),
                oracle.buffered(order, 5, 1, buffers + other_buffers),
            )
    size, remainder = (
        draw(st.integers(1, 7)),
        draw(st.sampled_from(["keep", "drop", "even", "pad"])),
    )
    world_size = draw(st.sampled_from([1, 1, 2, 3]))
    rank = draw(st.integers(0, world_size - 1))
    calls = [("distribute", rank, world_size)]

    def epoch(number):
        return oracle.batches(order(number, ()), size, remainder, rank, world_size)

    assume(remainder != "even" or not endless)
    assume(all(next(epoch(number), None) for number in range(60)))
    for cut in draw(st.lists(st.integers(-3, 9), max_size=2)):
        calls.append(("steps_per_epoch", cut) if cut > 0 else ("repeat", -cut or None))
        epoch, endless = recut(epoch, endless, cut)
    calls += draw(st.sampled_from([[], [("prefetch",)], [("prefetch", 3)]]))

    def build():
        sampler = data.batch(size, remainder=remainder)
        for name, *arguments in calls:
            sampler = getattr(sampler, name)(*arguments)
        return sampler

    try:
        build()
    except ValueError as error:
        assume("empty batch" not in str(error) and "no len" not in str(error))
        raise
    return build, epoch, endless


def recut(epoch, endless, cut):
    def run(number, count):
        numbers = oracle.passes(number, count) if count else itertools.count(number)
        return (batch for each in numbers for batch in epoch(each))

    if cut > 0:
        return (lambda k: itertools.islice(run(0, None), k * cut, (k + 1) * cut)), False
    return (epoch, True) if endless else ((lambda k: run(k, -cut or None)), not cut)


def head(batches):
    return list(itertools.islice(batches, LONGEST))


@settings(SETTINGS, max_examples=300)
@given(pipelines(), st.integers(0, LONGEST), st.integers(0, 2))
def test_any_pipeline_gives_the_oracles_batches_from_any_step(pipeline, step, number):
    build, epoch, _ = pipeline
    expected, sampler = head(epoch(number)), build()
    assert lists(head(sampler.epoch(number))) == expected
    step = min(step, len(expected))
    sampler.set_epoch(number, step)
    sampler = pickle.loads(pickle.dumps(sampler))
    assert lists(head(sampler))[: LONGEST - step] == expected[step:]


class Loop:
    def __init__(self, iterator):
        self.iterator, self.place = iterator, None


class PositionMachine(RuleBasedStateMachine):
    """The Position and Resume rules, kept by hand beside a real sampler."""

    @initialize(pipeline=pipelines())
    def start(self, pipeline):
        self.build, self.batches, self.endless = pipeline
        assume("distribute(0, 1)" in repr(self.build()))
        self.sampler, self.loops, self.saved = self.build(), [], None
        self.epoch, self.step, self.just = 0, 0, "set"

    def batch_at(self, epoch, step):
        return next(itertools.islice(self.batches(epoch), step, None), None)

    def position(self):
        ended = self.batch_at(self.epoch, self.step) is None
        return (self.epoch + 1, 0) if ended else (self.epoch, self.step)

    def hand_out(self, batch, epoch, step):
        assert plain(batch) == self.batch_at(epoch, step)
        self.epoch, self.step, self.just = epoch, step + 1, None
        assert self.sampler.position == self.position()

    @rule()
    def next_batch(self):
        self.hand_out(self.sampler.next_batch(), *self.position())

    @rule()
    def open_loop(self):
        self.loops.append(Loop(iter(self.sampler)))

    @precondition(lambda self: self.loops)
    @rule(which=st.integers(0, 5), count=st.sampled_from([1, 2, 12]))
    def go_on(self, which, count):
        loop = self.loops[which % len(self.loops)]
        for _ in range(count):
            if self.endless or (loop.place is None and self.just == "loaded"):
                loop.place = self.position()
            elif loop.place is None:
                loop.place = (self.epoch, self.step) if self.just else (self.epoch + 1, 0)
                self.just = None
            batch = next(loop.iterator, None)
            if batch is None:
                assert self.batch_at(*loop.place) is None
                return
            self.hand_out(batch, *loop.place)
            loop.place = (self.epoch, self.step)

    @precondition(lambda self: self.loops)
    @rule()
    def abandon_loop(self):
        self.loops.pop(0)

    @rule(shift=st.sampled_from([0, 0, 1, -1]))
    def set_epoch(self, shift):
        epoch = max(0, self.epoch + shift)
        self.sampler.set_epoch(epoch)
        if self.just in ("loaded", "resumed") and epoch == self.epoch:
            self.just = "resumed"
        else:
            self.epoch, self.step, self.just = epoch, 0, "set"

    @rule()
    def save(self):
        self.saved = json.dumps(self.sampler.state_dict()), self.epoch, self.step

    @precondition(lambda self: self.saved)
    @rule(anew=st.booleans())
    def load(self, anew):
        if anew:
            self.sampler, self.loops = self.build(), []
        (text, self.epoch, self.step), self.just = self.saved, "loaded"
        self.sampler.load_state_dict(json.loads(text))
        assert json.dumps(self.sampler.state_dict()) == text
        assert self.sampler.position == self.position()


TestPosition = PositionMachine.TestCase
TestPosition.settings = settings(SETTINGS, max_examples=150, stateful_step_count=30)


@settings(SETTINGS, max_examples=100)
@given(pipelines())
def test_stages_and_threads_keep_any_pipelines_batches(pipeline):
    def as_images(rows, *valid):
        return np.stack([rows, -rows], 1)[:, None].astype(np.float32)

    build, epoch, _ = pipeline
    sampler = build().map(as_images).augment(RandomFlip(), seed=0)
    images = head(sampler.epoch(1))
    assert lists(head(sampler.prefetch(2, threads=3).epoch(1))) == lists(images)
    expected = [batch[0] if isinstance(batch, tuple) else batch for batch in head(epoch(1))]
    assert [batch.max((1, 2)).tolist() for batch in images] == expected
