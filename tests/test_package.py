import re
import tomllib

import pytest
from helpers import ROOT, python, run_script

import fastsampler as fs
from fastsampler._base.backend import backends


def test_importing_loads_nothing_but_numpy():
    script = """
import sys, numpy
before = set(sys.modules)
import fastsampler
loaded = {name.split(".")[0] for name in set(sys.modules) - before}
loaded -= {"numpy", *sys.stdlib_module_names}
print(sorted(name for name in loaded if "cython" not in name))
"""
    assert python("-c", script).stdout.strip() == "['fastsampler']"


@pytest.mark.parametrize("name", backends())
def test_a_backend_can_be_forced(name):
    assert run_script("print(fs.backend())", env={"FASTSAMPLER_BACKEND": name}) == name


def test_an_unknown_backend_is_named():
    done = python("-c", "import fastsampler", env={"FASTSAMPLER_BACKEND": "mmx"})
    assert "FASTSAMPLER_BACKEND must be one of ['baseline'" in done.stderr


def test_the_version_is_the_packages_and_has_a_changelog():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert fs.__version__ == project["version"]
    assert f"## {fs.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_imports_run_only_downward_in_cython_too():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = settings["contracts"][0]["layers"]
    depth = {name: at for at, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    package = ROOT / "fastsampler"
    files = [
        path for suffix in ("pyx", "pxd", "pyi", "py") for path in package.rglob(f"*.{suffix}")
    ]
    files.remove(package / "__init__.py")
    assert package / "_core.pyx" in files
    for path in files:
        own = path.relative_to(package).parts[0].partition(".")[0]
        imported = re.findall(r"^ *from fastsampler\.(\w+)", path.read_text("utf-8"), re.MULTILINE)
        assert [name for name in imported if depth[name] < depth[own]] == [], path
