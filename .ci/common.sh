# Sourced by the checks. Each works on a copy of the tracked files, in a folder of its own.
set -euo pipefail
repo=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
git -C "$repo" ls-files -z | tar -C "$repo" --null -T - -c | tar -C "$work/source" -x
cd "$work"
cp source/.python-version .

# new_env NAME PYTHON REQUIREMENT...
new_env() {
    "$2" -m venv "$1"
    "$1/bin/python" -m pip install --quiet "${@:3}"
}

# conda_env NAME PACKAGE...
conda_env() {
    micromamba create --quiet --yes --prefix "$work/$1" --channel conda-forge pip "${@:2}" >/dev/null
}

# run_tests PYTHON PYTEST_ARGUMENT...: -P keeps the source tree from hiding what was installed.
run_tests() {
    (cd "$work/source" && "$1" -P -m pytest -q -p no:cacheprovider "${@:2}")
}
