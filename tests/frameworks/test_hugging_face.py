import tracemalloc

import datasets
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import fastsampler as fs
from fastsampler import image

TABLE = datasets.Dataset.from_dict({"id": [2**53 + 1, 2, 3], "x": [[1.0, 2]] * 3, "s": list("abc")})


def test_a_dataset_is_refused_at_once_and_its_columns_and_items_are_its_rows():
    with pytest.raises(TypeError, match="from_table"):
        fs.Dataset(TABLE)
    shown = TABLE.shuffle(seed=0).select([2, 0])
    by_column = fs.Dataset({name: shown[name] for name in shown.column_names})
    for data in (by_column, fs.Dataset.from_items(shown)):
        assert {key: x.tolist() for key, x in data.batch(2).next_batch().items()} == shown[:]


def as_lists(rows):
    return {key: x.tolist() for key, x in rows.batch(len(rows)).next_batch().items()}


def test_from_table_gives_the_rows_that_a_dataset_shows():
    table = datasets.Dataset.from_dict(
        {"n": [0, None, 2, 3, 4], "ids": [[n] * n for n in range(5)]}
    )
    complete = table.filter(lambda row: row["n"] is not None)
    for shown in (TABLE, TABLE.shuffle(seed=0).select([2, 0]), complete.shuffle(seed=1)):
        rows = fs.Dataset.from_table(shown).with_index()
        assert as_lists(rows) == shown[:] | {"index": list(range(len(shown)))}
    assert list(as_lists(fs.Dataset.from_table(TABLE.with_format("torch", ["s"])))) == ["s"]
    with pytest.raises(ValueError, match="must have no transform"):
        fs.Dataset.from_table(TABLE.with_transform(dict))
    with pytest.raises(TypeError, match="Choose a split"):
        fs.Dataset.from_table(datasets.DatasetDict(train=TABLE))


def test_the_memory_map_is_kept(tmp_path):
    columns = {"ids": [[n] * 500 for n in range(3000)], "text": ["x" * 3000] * 3000}
    datasets.Dataset.from_dict(columns).save_to_disk(tmp_path)
    shown, before = datasets.load_from_disk(tmp_path).shuffle(seed=0), pa.total_allocated_bytes()
    tracemalloc.start()
    rows = fs.Dataset.from_table(shown)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.total_allocated_bytes() - before < 1_000_000
    assert as_lists(rows[:5]) == shown[:5]


@pytest.mark.parametrize("through_parquet", [False, True])
def test_features_keep_their_meaning(through_parquet, tmp_path):
    features = {
        "label": datasets.ClassLabel(names=["dog", "cat"]),
        "tags": datasets.List(datasets.ClassLabel(names=["O", "B"])),
        "grid": datasets.Array2D((2, 2), "float32"),
        "boxes": datasets.Array2D((None, 2), "int16"),
        "objects": {"area": datasets.List(datasets.Value("int8"))},
    }
    columns = {"label": [1, -1], "tags": [[0, 1], []], "grid": [np.eye(2).tolist()] * 2}
    columns |= {"boxes": [[[1, 2]], [[3, 4], [5, 6]]], "objects": [{"area": [1]}, {"area": []}]}
    table = datasets.Dataset.from_dict(columns, datasets.Features(features))
    table.to_parquet(tmp_path / "a.parquet")
    rows = fs.Dataset.from_parquet(tmp_path) if through_parquet else fs.Dataset.from_table(table)
    batch = rows.batch(2).next_batch()
    assert batch.pop("objects")["area"].tolist() == [[1], []]
    assert {key: x.tolist() for key, x in batch.items()} == {key: columns[key] for key in batch}
    assert (batch["grid"].shape, batch["boxes"].values.shape) == ((2, 2, 2), (3, 2))
    assert rows.categories == {"label": ["dog", "cat"], "tags": ["O", "B"]}


@pytest.mark.parametrize("name", ["mnist", "cifar10"])
def test_real_pictures_as_the_hub_keeps_them_reach_augment(name, real_data, tmp_path):
    x, y = (part[:500] for part in getattr(fs.datasets, name)(real_data)[1])
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(10)}
    columns = {"image": list(map(Image.fromarray, x)), "label": y}
    table = datasets.Dataset.from_dict(columns, datasets.Features(features))
    table.to_parquet(tmp_path / "test.parquet", batch_size=100)
    ops = image.RandomFlip(), image.Normalize(0.5, 0.25)
    expected, _ = fs.Dataset(x, y).batch(500).augment(*ops, seed=0).next_batch()
    for rows in (fs.Dataset.from_table(table), fs.Dataset.from_parquet(tmp_path)):
        batch = rows.batch(500).augment(*ops, seed=0).prefetch().to_torch().next_batch()
        np.testing.assert_array_equal(batch["image"], expected, strict=True)
        assert batch["label"].tolist() == y.tolist()
