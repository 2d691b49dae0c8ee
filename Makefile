# Each target makes its own virtual environment, and rebuilds the core when its source changes.
PYTHON ?= python3
CYTHON := $(wildcard fastsampler/*.p[xy][dx] fastsampler/*/*.p[xy][dx])
STUBBED := $(subst /,.,$(basename $(wildcard fastsampler/*.pyi fastsampler/*/*.pyi)))
CORE := pyproject.toml setup.py $(CYTHON) $(wildcard fastsampler/_kernels/*.[ch] fastsampler/_kernels/*/*.h)

.PHONY: demo test test-frameworks lint benchmark
.PRECIOUS: .venv-%/ready

demo: .venv-examples/ready
	.venv-examples/bin/python examples/train_mnist.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q -n auto --maxprocesses 4

test-frameworks: .venv-frameworks/ready
	.venv-frameworks/bin/python -m pytest -q -o addopts= tests/frameworks

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	PATH="$(CURDIR)/.venv-lint/bin:$$PATH" cython-lint $(CYTHON)
	.venv-lint/bin/mypy
	.venv-lint/bin/stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases \
	    --allowlist .ci/stubtest-allowlist $(STUBBED)
	.venv-lint/bin/lint-imports --no-cache

benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python -m benchmarks $(ARGS)

.venv-%/ready: $(CORE)
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
