"""The README, docs/ and examples/ do what they say. tests/frameworks runs those that need more."""

import inspect
import re

import pytest
from helpers import ROOT, python

import fastsampler as fs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if code_in(page) and page.stem != "recipes"],
    ids=lambda p: p.name,
)
def test_a_pages_examples_run(page, tmp_path):
    done = python("-W", "error", "-c", code_in(page), cwd=tmp_path, env={"TQDM_DISABLE": "1"})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_names():
    for module in (fs, fs.image, fs.datasets):
        for name in module.__all__:
            yield name, getattr(module, name)
    yield "zip", fs.zip
    for owner in (fs.Dataset, fs.Ragged, fs.Stream, fs.Sampler, fs.BatchSampler):
        yield from ((name, value) for name, value in inspect.getmembers(owner) if name[0] != "_")


def test_every_public_name_has_help_and_is_in_the_reference():
    reference = "".join(
        (ROOT / f"docs/{p}.md").read_text("utf-8") for p in ("api", "images", "datasets")
    )
    for name, value in public_names():
        assert re.search(rf"[`.]{name}\b", reference), name
        assert value is None or inspect.getdoc(value), name


def accuracies(*arguments):
    done = python(ROOT / "examples" / arguments[0], *arguments[1:])
    assert done.returncode == 0, done.stderr
    return [int(right) / int(rows) for right, rows in re.findall(r"\((\d+)/(\d+)\)", done.stdout)]


def test_the_demo_learns_digits():
    assert accuracies("train_mnist.py")[4] > 0.9


def test_the_example_learns_mnist_the_same_way_twice(real_data):
    first, second = (accuracies("train_mnist.py", "--data", real_data / "mnist") for _ in range(2))
    assert first == second
    assert first[4] >= 0.91


def test_the_classic_recipe_beats_chance_on_cifar(real_data):
    assert accuracies("classic_cifar.py", "--data", real_data / "cifar10")[0] > 0.2
