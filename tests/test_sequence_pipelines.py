"""Random pipelines of sequences against the oracle: any source, order, stage, rank and step."""

import itertools
import json
import pickle

import numpy as np
import oracle
import sequence_oracle
from helpers import lists
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from test_pipelines import LONGEST, SETTINGS, Chunks, head, recut

import fastsampler as fs

DATASETS = ["ragged", "strided", "list", "subset", "concat", "widened", "items", "items+ragged"]


def same(row):
    return row


def is_kept(row):
    return len(row) % 5 != 3


@st.composite
def sequences(draw, first=1):
    """Lists in which no value comes twice."""
    longest = draw(st.sampled_from([3, 9, 70]))
    lengths = draw(st.lists(st.integers(0, longest), min_size=1, max_size=30))
    values = itertools.count(first)
    return [list(itertools.islice(values, length)) for length in [2, 1, *lengths]]


def ragged_of(rows, dtype=np.int64):
    return fs.Ragged.from_rows([np.array(row, dtype) for row in rows])


@st.composite
def sources(draw, kinds, first=1):
    """(the product's rows, the same as lists)."""
    rows, kind = draw(sequences(first)), draw(st.sampled_from(kinds))
    whole = ragged_of(rows)
    if kind == "ragged":
        data = fs.Dataset(fs.Ragged(whole.values, whole.offsets.astype(np.int32)))
    elif kind == "strided":
        data = fs.Dataset(fs.Ragged(np.repeat(whole.values, 2)[::2], whole.offsets))
    elif kind == "subset":
        chosen = draw(st.permutations(range(len(rows))))[1:]
        data, rows = fs.Dataset(whole)[chosen], [rows[at] for at in chosen]
    elif kind in ("concat", "widened"):  # whose first part is of one length, and so not ragged
        rest = ragged_of(rows[1:], np.uint16 if kind == "widened" else np.int64)
        data = fs.concat([fs.Dataset(rows[:1]), fs.Dataset(rest)])
    elif kind == "items+ragged":
        data = fs.concat([fs.Dataset.from_items(rows[:2]), fs.Dataset(whole[2:])])
    elif kind == "rows":
        data = fs.Stream(rows.copy, ragged=[0])
    elif kind == "chunks":
        data = fs.Stream.from_chunks(Chunks(whole, draw(st.integers(1, 9))))
    else:
        data = fs.Dataset(rows) if kind == "list" else fs.Dataset.from_items(rows, ragged=[0])
    if draw(st.booleans()):
        data, rows = data.filter(is_kept), list(filter(is_kept, rows))
    assume(any(rows))
    return data, rows


@st.composite
def paddings(draw):
    return draw(
        st.fixed_dictionaries(
            {"multiple": st.sampled_from([1, 1, 4]), "side": st.sampled_from(["right", "left"])},
            optional={"length": st.just(72)},
        )
    )


@st.composite
def finished(draw, sampler, global_batches, endless, size, padding):
    """Share out, pad, recut and prefetch both the sampler and the oracle's global batches."""
    world_size = draw(st.sampled_from([1, 2, 3]))
    rank, pads_rows = draw(st.integers(0, world_size - 1)), "remainder='pad'" in repr(sampler)

    def share(whole):
        real = len(whole)
        if pads_rows:
            each = -(-(size or real) // world_size)
            whole = [whole[at % real] for at in range(each * world_size)]
        if padding is not None:
            values, mask = sequence_oracle.padded(whole, -1, **padding)
            fields = [values]
        else:
            fields = list(zip(*whole, strict=True)) if isinstance(whole[0], tuple) else [whole]
        fields += [[at < real for at in range(len(whole))]] if pads_rows else []
        fields += [] if padding is None else [mask]
        places = np.array_split(range(len(whole)), world_size)[rank]
        shares = tuple([field[at] for at in places] for field in fields)
        return shares if len(shares) > 1 else shares[0]

    def epoch(number):
        return map(share, global_batches(number))

    calls = [("distribute", (rank, world_size), {})]
    if padding is not None:
        if not pads_rows and draw(st.booleans()):
            calls.append(("map_rows", (same,), {"ragged": [0]}))
        calls.append(("pad_sequences", (-1,), padding | {"dtype": "int32"}))
    for cut in draw(st.lists(st.integers(-3, 9), max_size=1)):
        calls.append(
            ("steps_per_epoch", (cut,), {}) if cut > 0 else ("repeat", (-cut or None,), {})
        )
        epoch, endless = recut(epoch, endless, cut)
    if draw(st.booleans()):
        prefetch = "prefetch", (), draw(st.sampled_from([{}, {"threads": 2}]))
        calls.insert(draw(st.integers(0, len(calls))), prefetch)
    try:
        for name, arguments, options in calls:
            sampler = getattr(sampler, name)(*arguments, **options)
    except ValueError as error:
        assume("empty batch" not in str(error))
        raise
    return sampler, epoch


@st.composite
def ordered_and_batched(draw, pairs, padding):
    """`pairs` are the product's rows and the oracle's order, of one source or of two to mix."""
    count = draw(st.sampled_from([1, 2, None]))
    pairs = [
        (data, order) if count == 1 else (data.repeat(count), oracle.repeated(order, count))
        for data, order in pairs
    ]
    data, order = pairs[0]
    if len(pairs) > 1:
        data = fs.mix([each for each, _ in pairs], [1, 1], seed=1, stop="all")
        order = oracle.evenly_mixed([each for _, each in pairs], 1, "all")
    if draw(st.booleans()):
        data, order = data.shuffle(5, seed=2), oracle.buffered(order, 5, 2)
    size, remainder = draw(st.integers(1, 7)), draw(st.sampled_from(["keep", "pad"]))

    def global_batches(number):
        rows = order(number, ())
        return iter(lambda: list(itertools.islice(rows, size)), [])

    sampler = data.batch(size, remainder=remainder)
    return draw(finished(sampler, global_batches, count is None, size, padding))


@st.composite
def fixed_size_pipelines(draw):
    pairs = []
    for first in [1, 10_000][: draw(st.integers(1, 2))]:
        data, rows = draw(sources([*DATASETS, "rows", "chunks"], first))
        if isinstance(data, fs.Dataset) and draw(st.booleans()):
            pairs.append((data.shuffle(seed=0), oracle.shuffled(rows, 0)))
        else:
            pairs.append((data, oracle.in_order(rows)))
    # Items and Streams must have exactly one type, where arrays are widened.
    assume(len(pairs) == 1 or not any("uint16" in repr(data) for data, _ in pairs))
    return draw(ordered_and_batched(pairs, draw(st.none() | paddings())))


@st.composite
def by_length_pipelines(draw):
    (data, rows), seed = draw(sources(DATASETS)), draw(st.none() | st.integers(0, 2))
    again, padding = draw(st.booleans()), draw(st.none() | paddings())
    if seed is not None:
        data = data.shuffle(seed=seed, reshuffle_each_iteration=again)
    step = 1 if padding is None else padding.get("length", padding["multiple"])
    widest = -(-max(map(len, rows)) // step) * step
    sizes = st.integers(1, 7).map(lambda size: {"size": size})
    limit = draw(sizes | st.integers(widest, 5 * widest).map(lambda n: {"max_tokens": n}))

    def global_batches(number):
        lengths = list(map(len, rows))
        chosen = sequence_oracle.batches_by_length(
            lengths, number * again, seed, **limit, multiple=step
        )
        return ([rows[at] for at in batch] for batch in chosen)

    sampler = data.batch_by_length(**limit, remainder=draw(st.sampled_from(["keep", "pad"])))
    return draw(finished(sampler, global_batches, False, limit.get("size"), padding))


@st.composite
def packed_pipelines(draw):
    pairs, width = [], draw(st.sampled_from([1, 4, 10, 33]))
    for first in [1, 10_000][: draw(st.integers(1, 2))]:
        data, rows = draw(sources(DATASETS, first))
        seed, again = draw(st.none() | st.integers(0, 2)), draw(st.booleans())
        options = {"seed": seed, "reshuffle_each_iteration": again}
        if seed is None:
            data = data.pack(width, fill=-1, dtype="int32")
        elif draw(st.booleans()):
            data = data.shuffle(**options).pack(width, fill=-1, dtype="int32")
        else:
            data = data.pack(width, fill=-1, dtype="int32").shuffle(**options)
        pairs.append((data, sequence_oracle.packed_order(rows, width, -1, seed, again)))
    return draw(ordered_and_batched(pairs, None))


def check(pipeline, step, number):
    sampler, epoch = pipeline
    expected = head(epoch(number))
    assert lists(head(sampler.epoch(number))) == expected
    step = min(step, len(expected))
    resumed = pickle.loads(pickle.dumps(sampler))
    sampler.set_epoch(number, step)
    resumed.load_state_dict(json.loads(json.dumps(sampler.state_dict())))
    resumed.set_epoch(number)
    assert lists(head(resumed))[: LONGEST - step] == expected[step:]


@settings(SETTINGS, max_examples=200)
@given(fixed_size_pipelines(), st.integers(0, LONGEST), st.integers(0, 2))
def test_ragged_rows_give_the_oracles_batches_from_any_step(pipeline, step, number):
    check(pipeline, step, number)


@settings(SETTINGS, max_examples=200)
@given(by_length_pipelines(), st.integers(0, LONGEST), st.integers(0, 2))
def test_batches_by_length_are_the_oracles_from_any_step(pipeline, step, number):
    check(pipeline, step, number)


@settings(SETTINGS, max_examples=120)
@given(packed_pipelines(), st.integers(0, LONGEST), st.integers(0, 2))
def test_packed_rows_are_the_oracles_from_any_step(pipeline, step, number):
    check(pipeline, step, number)
