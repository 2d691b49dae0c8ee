# Each target makes its own virtual environment, and rebuilds the core when its source changes.
PYTHON ?= python3
CORE := pyproject.toml setup.py fastsampler/_core.pyx $(wildcard fastsampler/_native/* fastsampler/_kernels/*)

.PHONY: demo test test-frameworks lint benchmark
.PRECIOUS: .venv-%/ready

demo: .venv-examples/ready
	.venv-examples/bin/python examples/train_mnist.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -q

test-frameworks: .venv-frameworks/ready
	.venv-frameworks/bin/python -m pytest -q -o addopts= tests/frameworks

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	PATH="$(CURDIR)/.venv-lint/bin:$$PATH" cython-lint fastsampler/_core.pyx fastsampler/_native/*.pxi
	.venv-lint/bin/mypy

benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python -m benchmarks $(ARGS)

.venv-%/ready: $(CORE)
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
