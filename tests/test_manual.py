"""The README, docs/ and examples/ do what they say. tests/frameworks runs those that need more."""

import ast
import doctest
import inspect
import re
import tempfile

import pytest
from dataset_files import cifar_files, mnist_files, random_splits, write
from helpers import ROOT, python

import fastsampler as fs

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def folder(tmp_path):
    """Somewhere to run examples, with small made-up copies of the named datasets in data/."""
    for name in ("mnist", "fashion-mnist"):
        write(tmp_path / "data" / name, mnist_files(random_splits((28, 28))))
    for classes in (10, 100):
        files = cifar_files(random_splits((32, 32, 3), classes), classes)
        write(tmp_path / "data" / f"cifar-{classes}", files)
    return tmp_path


def assert_runs(code, folder):
    done = python("-W", "error", "-c", code, cwd=folder, env={"TQDM_DISABLE": "1"})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("code", examples_in(README), ids=["arrays", "images", "text"])
def test_a_readme_example_runs_by_itself(code, tmp_path):
    assert_runs(code, tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples_in(page) and page.stem not in ("README", "recipes")],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, folder):
    assert_runs("\n".join(examples_in(page)), folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_hidden_from_the_tests(page):
    assert not re.search(r"```(?!python\n)py", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def public_names():
    for module in (fs, fs.image, fs.datasets):
        for name in module.__all__:
            yield name, getattr(module, name)
    yield "zip", fs.zip
    for owner in (fs.Dataset, fs.Ragged, fs.Stream, fs.Sampler, fs.BatchSampler):
        for name, value in inspect.getmembers(owner):
            if name[0] != "_":
                yield f"{owner.__name__}.{name}", value


DOCUMENTED = {
    name: value
    for name, value in public_names()
    if value is not None and not inspect.ismodule(value)
}


def help_for(name):
    if name == "backend":  # it is compiled, so editors show its stub
        stub = ast.parse((ROOT / "fastsampler/_base/backend.pyi").read_text("utf-8"))
        return ast.get_docstring(stub.body[0])
    return inspect.getdoc(DOCUMENTED[name])


def test_every_public_name_is_in_the_reference():
    reference = "".join(
        (ROOT / f"docs/{p}.md").read_text("utf-8") for p in ("api", "images", "datasets")
    )
    for name, _ in public_names():
        assert re.search(rf"[`.]{name.rpartition('.')[2]}\b", reference), name


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_has_an_example_that_runs_by_itself(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    text = help_for(name)
    if not name.startswith("Sampler.to_"):  # tests/frameworks runs all of those
        text = text.replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("name", [name for name, value in DOCUMENTED.items() if callable(value)])
def test_a_docstring_describes_every_parameter(name):
    if name in ("backend", "BatchSampler", "Position", "Sampler"):  # users pass these nothing
        return
    parameters = set(inspect.signature(DOCUMENTED[name]).parameters) - {"self", "_", "__"}
    text = help_for(name).partition(">>>")[0]
    if section := text.partition("Parameters\n----------\n")[2].partition("Examples\n")[0]:
        entries = " ".join(re.findall(r"^\S.*", section, re.MULTILINE))
        assert set(re.findall(r"\w+", entries)) == parameters
    else:
        assert len(parameters) <= 1
        assert all(re.search(rf"`-?{parameter}`", text) for parameter in parameters)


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
