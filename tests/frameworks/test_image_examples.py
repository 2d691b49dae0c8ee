"""The examples of today's image recipes learn, with no `map` in them."""

import re

import pytest
from launching import ROOT, run


def score(name, *arguments, folder):
    path = ROOT / "examples" / name
    assert "map(" not in path.read_text().replace("map(fs.Ragged", "")
    return float(re.findall(r"([\d.]+)%", run(path, *arguments, folder=folder))[-1])


@pytest.mark.parametrize(("name", "least"), [("train_cifar_modern.py", 20), ("train_simclr.py", 4)])
def test_a_cifar_recipe_beats_chance(name, least, real_data, tmp_path):
    assert (
        score(name, "--data", real_data.resolve() / "cifar10", "--epochs", 3, folder=tmp_path)
        > least
    )


def test_segmentation_finds_the_discs(tmp_path):
    assert score("train_segmentation.py", folder=tmp_path) > 97
