import json

import numpy as np
import pytest
from helpers import CountingSource, lists, run_script

import fastsampler as fs

R = fs.Dataset.range


@pytest.mark.parametrize("saved_after", range(13))
def test_resume_inside_buffer_loses_no_row(saved_after):
    first, second = (R(12).shuffle(5, seed=0).batch(1) for _ in range(2))
    before = [first.next_batch() for _ in range(saved_after)]
    second.load_state_dict(first.state_dict())
    second.set_epoch(0)
    assert lists([*before, *second]) == lists(first.epoch(0))


def test_a_new_process_finishes_the_epoch_and_then_has_a_whole_one():
    sampler = R(np.int32(64)).shuffle(seed=np.int64(3)).batch(np.uint8(4))
    for _ in range(19):
        sampler.next_batch()
    script = """
        import json
        s = fs.Dataset.range(64).shuffle(seed=3).batch(4)
        s.load_state_dict(json.loads(sys.argv[1]))
        print([[b.tolist() for b in s] for _ in range(2)])
    """
    rest, following = json.loads(run_script(script, json.dumps(sampler.state_dict())))
    assert (rest, following) == (lists(sampler.epoch(1))[3:], lists(sampler.epoch(2)))


@pytest.mark.parametrize(
    "ordered",
    [
        lambda data: data.shuffle(seed=0),
        lambda data: data.shuffle(1000, seed=0),
        lambda data: data.shuffle(seed=0).repeat().shuffle(100, seed=0).shuffle(7, seed=0),
        lambda data: data.resample(np.arange(400000), seed=0),
    ],
)
def test_seeking_reads_no_skipped_row(ordered):
    source = CountingSource(400000)
    sampler = ordered(fs.Dataset(source)).batch(4)
    sampler.set_epoch(0, 90000)
    batch = sampler.next_batch()
    assert source.asked == sorted(set(batch))
    unbroken = ordered(R(400000)).batch(400000).next_batch()
    assert batch.tolist() == unbroken[360000:360004].tolist()


@pytest.mark.parametrize(
    "data",
    [
        R(2**62).shuffle(seed=0),
        R(2**62).shuffle(1000, seed=0),
        R(2**40).repeat(1000).shuffle(seed=0).repeat(),
        R(10).shuffle(seed=0).repeat().shuffle(100, seed=0),
        R(10).resample(np.arange(10), seed=0, count=2**62),
    ],
    ids=repr,
)
def test_a_step_that_could_never_be_walked_to_is_reached(data):
    walker, jumper = data.batch(8), data.batch(8)
    walker.set_epoch(0, 2**59 - 900)
    walked = [walker.next_batch() for _ in range(900)]
    jumper.set_epoch(0, 2**59 - 1)
    assert jumper.next_batch().tolist() == walked[-1].tolist()


def reference(data=None, seed=0, buffer=(), size=4, **options):
    return (
        (data or R(40)[[1, 5, 3, *range(10, 27)]])
        .shuffle(*buffer, seed=seed)
        .batch(size, **options)
    )


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (reference(R(21)), "length is 20 here and 21"),
        (reference(R(40)[[1, 5, 4, *range(10, 27)]]), "subset"),
        (reference(R(40)[20:]), "subset"),
        (reference(seed=1), "seed is '0' here and '1'"),
        (reference(buffer=[5]), "order"),
        (reference(size=5), "batch size is 4 here and 5"),
        (reference(remainder="drop"), "remainder"),
        (reference().steps_per_epoch(5), "epochs"),
    ],
)
def test_a_state_of_another_pipeline_is_refused_by_name(other, named):
    with pytest.raises(ValueError, match=named):
        reference().load_state_dict(other.state_dict())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (R(20).windows(4, stride=4), R(20).windows(2, stride=4)),
        (fs.concat([R(5), R(7)]), fs.concat([R(7), R(5)])),
    ],
)
def test_other_windows_or_parts_of_the_same_length_are_refused(one, other):
    with pytest.raises(ValueError, match="subset"):
        one.batch(2).load_state_dict(other.batch(2).state_dict())


def test_world_size_threads_and_stages_may_differ():
    other = reference().distribute(1, 2).map(len).prefetch()
    other.next_batch()
    sampler = reference()
    sampler.load_state_dict(other.state_dict())
    assert sampler.state_dict() == other.state_dict()
    assert sampler.position == (0, 1)


JUNK = [None, -1, 2**70, 1.5, "x", True, [], {}, np.zeros(2)]


def damaged(state):
    for key, value in state.items():
        yield {k: v for k, v in state.items() if k != key}
        for junk in [*JUNK, *(damaged(value) if isinstance(value, dict) else [])]:
            yield {**state, key: junk}
    yield {**state, "extra": 1}


def test_a_damaged_state_is_refused_and_leaves_the_sampler_as_it_was():
    sampler = reference()
    sampler.next_batch()
    good = sampler.state_dict()
    for state in [*JUNK, *damaged(good), {**good, "step": 6}, {**good, "format": 2}]:
        with pytest.raises((TypeError, ValueError), match=r"state.* must"):
            sampler.load_state_dict(state)
        assert sampler.state_dict() == good


def test_a_far_epoch_of_a_recut_sampler_is_an_error_and_not_a_wrong_batch():
    sampler = R(10).batch(2).steps_per_epoch(2**40)
    sampler.set_epoch(2**40)
    with pytest.raises(ValueError, match="epoch must lie within"):
        sampler.next_batch()
