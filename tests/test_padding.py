import itertools

import numpy as np
import pytest
import sequence_oracle
from helpers import assert_same, lists, plain

import fastsampler as fs
from fastsampler._base.casting import cast_exactly

ROWS = [[5, 6, 2], [7, 2]]
T, F = True, False
REAL = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def padded(data, *arguments, **options):
    """The one batch, which must be the same from the sources and after a stage."""
    batches = fs.Dataset(data).batch(99)
    fused = batches.pad_sequences(*arguments, **options).next_batch()
    later = batches.map(lambda *fields: fields if len(fields) > 1 else fields[0])
    np.testing.assert_equal(later.pad_sequences(*arguments, **options).next_batch(), fused)
    return fused


def test_the_mask_follows_the_lengths_and_not_the_values():
    assert plain(padded(ROWS, 2)) == ([[5, 6, 2], [7, 2, 2]], [[T, T, T], [T, T, F]])


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "i8", "c16"])
def test_every_width_is_the_oracles(backend, side, dtype):
    rows = [[(3 * at + length) % 200 for at in range(length)] for length in range(140)]
    ragged = fs.Ragged.from_rows([np.array(row, dtype) for row in rows])
    for wanted in {None, None if dtype == "c16" else "int64"}:
        sampler = fs.Dataset(ragged)[np.arange(140) * 37 % 140].batch_by_length(3)
        expected = [sequence_oracle.padded(batch.tolist(), 7, side=side) for batch in sampler]
        assert lists(sampler.pad_sequences(7, side=side, dtype=wanted)) == expected


def test_rows_with_further_axes_are_padded_along_the_first():
    frames = [np.full((2, 3), 1.5, np.float32), np.full((1, 3), 2.5, np.float32)]
    values, mask = padded(frames, -11.5129, multiple=4)
    expected = np.full((2, 4, 3), -11.5129, np.float32)
    expected[0, :2], expected[1, :1] = frames
    assert_same(values, expected)
    assert mask.tolist() == [[T, T, F, F], [T, F, F, F]]


def test_a_dict_gets_an_attention_mask_unless_it_has_one():
    batch = padded({"label": [0, 1], "input_ids": ROWS}, 9)
    assert list(batch) == ["label", "input_ids", "attention_mask"]
    assert list(padded({"input_ids": ROWS}, 9, mask=False)) == ["input_ids"]
    own = padded({"attention_mask": [[1, 0, 1], [1, 1]], "input_ids": ROWS}, 9, side="left")
    assert plain(own) == {
        "attention_mask": [[1, 0, 1], [0, 1, 1]],
        "input_ids": [[5, 6, 2], [9, 7, 2]],
    }


def test_several_ragged_fields_must_each_be_named():
    data = {"x": ROWS, "labels": [[1], [2, 3]], "hot": np.eye(2)}
    batch = padded(data, {"labels": -100, "x": 0}, dtype={"x": "int32"})
    assert (batch["x"].dtype, batch["labels"].tolist()) == (np.int32, [[1, -100], [2, 3]])
    assert batch["attention_mask"].shape == (2, 3)
    with pytest.raises(ValueError, match=r"fill must be a dict.*\['x'\], field \['labels'\]"):
        padded(data, 0)
    with pytest.raises(ValueError, match=r"without field \['labels'\]"):
        padded(data, {"x": 0})


def test_lists_that_happen_to_be_of_one_length_are_padded_too():
    data = fs.Dataset({"hot": np.eye(2), "x": [[1, 2], [3, 4]], "attention_mask": [[1, 1]] * 2})
    batch = data.batch_by_length(2).pad_sequences(0, length=3).next_batch()
    assert plain(batch) == {
        "hot": np.eye(2).tolist(),
        "x": [[1, 2, 0], [3, 4, 0]],
        "attention_mask": [[1, 1, 0]] * 2,
    }
    with pytest.raises(ValueError, match="fill must be a dict"):  # or only the labels would be
        fs.Dataset({"x": [[1, 2], [3, 4]], "labels": ROWS}).batch(2).pad_sequences(0)


def test_lists_of_rows_from_a_map_are_padded():
    tokenised = fs.Dataset(["ab", "c"]).batch(2).map(lambda t: {"x": [[*s.encode()] for s in t]})
    assert tokenised.pad_sequences(0).next_batch()["x"].tolist() == [[97, 98], [99, 0]]


def test_empty_rows_and_a_batch_of_only_those():
    sampler = fs.Dataset([[], [], [1], []]).batch(2).pad_sequences(0)
    assert lists(sampler) == [([[], []], [[], []]), ([[1], [0]], [[T], [F]])]


def edge_values():
    wholes = [
        sign * 2**bits + d
        for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63)
        for sign in (1, -1)
        for d in (-1, 0, 1)
    ]
    arrays = [np.array([n], np.int64 if n < 2**63 else np.uint64) for n in wholes if n >= -(2**63)]
    floats = [0.1, -0.5, 65519.9, 65520.0, 1e39, 2.0**64, 1 + 2**-11 + 2**-40, 3e-8, np.inf, np.nan]
    return arrays + [np.array([each]) for each in floats]


@pytest.mark.parametrize("given", REAL)
def test_a_value_is_kept_or_refused_between_any_two_types(backend, given):
    values = [cast for v in edge_values() if (cast := cast_exactly(v, np.dtype(given))) is not None]
    for wanted in map(np.dtype, REAL):
        kept = []
        for value in values:
            with np.errstate(over="ignore"):
                if value.dtype.kind == wanted.kind == "f":  # which may round, but not overflow
                    fits = np.isfinite(value.astype(wanted)) == np.isfinite(value)
                else:
                    fits = cast_exactly(value, wanted) is not None
            if fits:
                kept.append(value)
                continue
            row = np.concatenate([np.zeros(20, given), value])
            with pytest.raises(ValueError, match="dtype must hold every value"):
                fs.Dataset(row[None]).batch(1).pad_sequences(0, dtype=wanted).next_batch()
        row = np.resize(np.concatenate(kept), 300)
        assert_same(padded([row, row[:5]], 0, dtype=wanted)[0][0], row.astype(wanted))


@pytest.mark.parametrize(
    ("data", "fill", "options", "error", "message"),
    [
        (ROWS, -100, {"dtype": "uint16"}, ValueError, "fill must be a number that uint16 can hold"),
        (ROWS, 0.5, {}, ValueError, "int64 can hold"),
        (ROWS, np.nan, {}, ValueError, "int64 can hold"),
        (ROWS, 2**70, {}, ValueError, "int64 can hold"),
        (ROWS, 1e39, {"dtype": "float32"}, ValueError, "float32 can hold"),
        (ROWS, None, {}, TypeError, "fill must be a number"),
        (ROWS, {3: 0}, {}, ValueError, "each key of fill must be a position or key"),
        (ROWS, 0, {"dtype": "U3"}, ValueError, "dtype must be a NumPy type of real numbers"),
        (ROWS, 0, {"side": "both"}, ValueError, "side must be one of"),
        (ROWS, 0, {"multiple": 0}, ValueError, "multiple must be an integer"),
        (ROWS, 0, {"multiple": 4, "length": 6}, ValueError, "length must be a multiple"),
        ([1, 2], 0, {}, ValueError, "must have a field of sequences"),
        ([["a"], ["b", "c"]], 0, {}, ValueError, "must be sequences of numbers"),
        ([np.eye(2), np.eye(3)], {0: 0}, {}, ValueError, "differ only in their first axis"),
        (
            {"x": ROWS, "attention_mask": ROWS},
            {"x": 0, "attention_mask": 1},
            {},
            ValueError,
            "be 0",
        ),
    ],
)
def test_what_cannot_be_padded_is_refused_at_once(data, fill, options, error, message):
    with pytest.raises(error, match=message):
        fs.Dataset(data).batch(2).pad_sequences(fill, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 999}, r"every row of field \['x'\], got 999 and a row of 1000"),
        ({"dtype": "int16"}, "dtype must hold every value"),
    ],
)
def test_an_error_comes_after_the_earlier_batches_from_native_threads(options, message):
    lengths = np.full(5000, 900)
    lengths[4050] = 1000
    values = np.repeat(40_000 * (lengths > 900), lengths)
    data = fs.Dataset({"x": fs.Ragged(values, np.append(0, lengths.cumsum()))})
    sampler = data.batch(100).pad_sequences(0, **options).prefetch()
    with pytest.raises(ValueError, match=message):
        list(sampler)
    assert sampler.position == (0, 40)
    with pytest.raises(ValueError, match=message):
        sampler.next_batch()


def test_a_zip_pads_its_members_to_their_global_widths():
    members = [
        fs.Dataset(ROWS).batch(2).pad_sequences(0, mask=False),
        fs.Dataset.from_items(ROWS, ragged=[0]).batch(2).pad_sequences(0, mask=False),
    ]
    assert plain(fs.zip(members).distribute(1, 2).next_batch()) == ([[7, 2, 0]], [[7, 2, 0]])
    with pytest.raises(ValueError, match="Call it on the members"):
        fs.zip(members).pad_sequences(0)


def test_large_batches_are_the_same_wherever_prefetch_stands():
    rng = np.random.default_rng(0)
    offsets = np.append(0, rng.integers(0, 900, 6000).cumsum())
    tokens = fs.Ragged(rng.integers(2**16, size=offsets[-1], dtype=np.uint16), offsets)
    images = rng.integers(256, size=(6000, 8, 8), dtype=np.uint8)
    data = fs.Dataset(images, tokens).shuffle(seed=0)
    stages = {
        "pad": lambda s: s.pad_sequences(0, dtype="int64"),
        "augment": lambda s: s.augment(fs.image.RandomFlip(), seed=0),
        "prefetch": lambda s: s.prefetch(),
    }
    for batches in data.batch(200), data.batch_by_length(max_tokens=100_000).distribute(1, 2):
        expected = list(stages["pad"](stages["augment"](batches)))
        for names in itertools.permutations(stages):
            sampler = batches
            for name in names:
                sampler = stages[name](sampler)
            np.testing.assert_equal(list(sampler.epoch(0)), expected)
        for ahead, plainly in zip(batches.prefetch().epoch(0), batches.epoch(0), strict=True):
            assert_same(ahead[1].values, plainly[1].values)
