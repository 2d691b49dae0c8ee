import datasets
import pytest

import fastsampler as fs

TABLE = datasets.Dataset.from_dict({"id": [2**53 + 1, 2, 3], "x": [[1.0, 2]] * 3, "s": list("abc")})


def test_a_dataset_is_refused_at_once_and_its_columns_and_items_are_its_rows():
    with pytest.raises(TypeError, match="Give each as a field"):
        fs.Dataset(TABLE)
    shown = TABLE.shuffle(seed=0).select([2, 0])
    by_column = fs.Dataset({name: shown[name] for name in shown.column_names})
    for data in (by_column, fs.Dataset.from_items(shown)):
        assert {key: x.tolist() for key, x in data.batch(2).next_batch().items()} == shown[:]
