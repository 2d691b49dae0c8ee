"""Changing a mix's weights, and the batch size, in the middle of a run."""

import itertools
import json

import numpy as np
import pytest
from helpers import assert_fits, flat

import fastsampler as fs

FIRST, LATER = [3, 1, 0], [0, 1, 3]


def sources():
    return [fs.Dataset.range(n + 50)[n:].shuffle(seed=0).repeat() for n in (0, 100, 200)]


def mixed(weights, parts=None):
    return fs.mix(parts or sources(), weights, seed=0)


def rows(sampler, steps):
    return flat(sampler.next_batch() for _ in range(steps))


def state_at(sampler, steps):
    rows(sampler, steps)
    return json.loads(json.dumps(sampler.state_dict()))


@pytest.mark.parametrize("streamed", [False, True])
def test_weights_change_at_their_row_and_each_source_goes_on_where_it_was(streamed):
    parts = sources()
    if streamed:
        parts[1] = fs.Stream(lambda: range(100, 150)).repeat()
    schedule = {8001: FIRST, 0: FIRST, 4001: LATER}
    got = np.array(rows(mixed(schedule, parts).batch(7), 2000))
    assert got[:4001].tolist() == rows(mixed(FIRST, parts).batch(4001), 1)
    assert got.tolist() == rows(mixed(schedule, parts).batch(7000), 2)
    for part, weights in zip(np.split(got, [4001, 8001]), (FIRST, LATER, FIRST), strict=True):
        counts, drawn = np.bincount(part // 100, minlength=3), np.flatnonzero(weights)
        assert counts[drawn].sum() == len(part)
        assert_fits(counts[drawn], np.array(weights)[drawn])
    for number in range(3):
        own = got[got // 100 == number]
        passes = own[: len(own) // 50 * 50].reshape(-1, 50)
        assert (np.sort(passes) == np.arange(50) + 100 * number).all()


WRAPPERS = {
    "plain": (lambda data: data.batch(8), 160),
    "recut": (lambda data: data.batch(8).steps_per_epoch(3).repeat(2), 160),
    "buffered": (lambda data: data.shuffle(30, seed=0).batch(8), 190),
    "nested": (lambda data: mixed([1, 1], [data, sources()[0]]).batch(8), 160),
    "zipped": (
        lambda d: fs.zip([d.batch(8), fs.Dataset.range(9).batch(1)]).map(lambda a, _: a),
        160,
    ),
}


@pytest.mark.parametrize(("wrap", "drawn"), WRAPPERS.values(), ids=WRAPPERS)
def test_a_state_loads_into_any_schedule_that_agrees_on_the_rows_drawn(wrap, drawn):
    state = state_at(wrap(mixed({0: FIRST, 40: [1, 1, 1], 900: FIRST})), 20)
    agreeing = {0: FIRST, 20: FIRST, 40: [1, 1, 1], drawn: LATER}
    (resumed := wrap(mixed(agreeing))).load_state_dict(state)
    assert rows(resumed, 30) == rows(wrap(mixed(agreeing)), 50)[160:]
    for other in FIRST, {0: FIRST, 41: [1, 1, 1]}, {0: FIRST, 40: [1, 1, 1], drawn - 1: LATER}:
        with pytest.raises(ValueError, match="only for rows that it has yet to draw"):
            wrap(mixed(other)).load_state_dict(state)


def test_plain_weights_are_a_schedule_of_one_stage():
    plain = mixed(FIRST).batch(8)
    assert mixed({0: FIRST}).batch(8).state_dict() == plain.state_dict()
    (changed := mixed({0: FIRST, 320: LATER}).batch(16)).load_state_dict(
        state_at(plain, 40), rebatch=True
    )
    assert min(rows(changed, 20)) >= 100


def test_after_a_filter_the_rows_drawn_are_unknown_so_the_schedules_must_be_equal():
    def build(weights):
        stream = fs.Stream(lambda: range(9)).repeat()
        return mixed(weights, [stream, stream]).filter(lambda row: row == 0).batch(2)

    with pytest.raises(ValueError, match="same pipeline"):
        build({0: [1, 1], 5: [1, 0]}).load_state_dict(state_at(build([1, 1]), 2))


@pytest.mark.parametrize(
    ("weights", "parts", "message"),
    [
        ({5: FIRST}, None, "starts at row 0"),
        ({0: FIRST, -1: LATER}, None, "each key of weights"),
        ({0: FIRST, 5: [1, 1]}, None, "3 numbers"),
        ({0: FIRST, 5: [0, 0, 0]}, None, "positive"),
        ({0: [1], 5: [2]}, [fs.Dataset.range(9)], "only over endless sources"),
    ],
)
def test_a_bad_schedule_is_refused(weights, parts, message):
    with pytest.raises(ValueError, match=message):
        mixed(weights, parts)


def real_rows(batches):
    return flat(b[0][b[1]] if isinstance(b, tuple) else b for b in batches)


@pytest.mark.parametrize("remainder", ["keep", "drop", "pad"])
@pytest.mark.parametrize("streamed", [False, True])
def test_rebatching_goes_on_at_the_same_row_or_says_why_not(remainder, streamed):
    data = (fs.Stream(lambda: range(26)) if streamed else fs.Dataset.range(26)).shuffle(9, seed=0)
    for old, new in itertools.permutations([2, 4, 6, 12], 2):
        sampler, done = data.batch(old, remainder=remainder), 0
        sampler.set_epoch(0)
        for _ in sampler:
            done += old
            resumed = data.batch(new, remainder=remainder)
            ended = sampler.position.epoch == 1
            if done % new and not ended:
                with pytest.raises(ValueError, match=f"batch size {new}, got one at row {done}"):
                    resumed.load_state_dict(sampler.state_dict(), rebatch=True)
                continue
            resumed.load_state_dict(sampler.state_dict(), rebatch=True)
            data.batch(new, remainder=remainder).load_state_dict(resumed.state_dict())
            resumed.set_epoch(0)
            assert real_rows(resumed) == ([] if ended else real_rows(resumed.epoch(0))[done:])
            assert real_rows(resumed) == real_rows(resumed.epoch(1))


DATA = fs.Dataset([[1] * n for n in range(1, 25)])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda size: DATA.batch(size, remainder="even"), "even"),
        (lambda size: DATA.batch(size).steps_per_epoch(3), "steps_per_epoch"),
        (lambda size: DATA.batch(size).repeat(2), "repeat"),
        (lambda size: DATA.batch_by_length(size), "batch_by_length"),
        (lambda size: fs.zip([DATA.batch(size)]), "zip"),
    ],
)
def test_what_cannot_be_rebatched_says_why(build, reason):
    build(2).load_state_dict(build(2).state_dict(), rebatch=True)
    with pytest.raises(ValueError, match=f"rebatch needs .*{reason}"):
        build(4).load_state_dict(build(2).state_dict(), rebatch=True)


def test_rebatching_excuses_only_the_batch_size():
    with pytest.raises(ValueError, match="pass rebatch=True"):
        DATA.batch(4).load_state_dict(DATA.batch(2).state_dict())
    with pytest.raises(ValueError, match="length is 23 here"):
        DATA[1:].batch(4).load_state_dict(DATA.batch(2).state_dict(), rebatch=True)
    with pytest.raises(ValueError, match="got one of batch_by_length"):
        DATA.batch(4).load_state_dict(DATA.batch_by_length(2).state_dict(), rebatch=True)
