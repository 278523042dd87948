PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet
KERNELS := $(shell find pyml -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]')

.PHONY: build demo test lint docs test-dist test-platforms compare accuracy sweep bench clean

build: .venv/built

demo: build
	$(BIN)/python docs/examples/concrete.py

test: build .venv/extra-dev
	$(BIN)/pytest -q

lint: .venv/extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(KERNELS))
	$(BIN)/mypy

docs: build .venv/extra-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

test-dist: .venv/extra-dev
	.ci/test-dist

test-platforms: .venv/extra-dev
	.ci/test-platforms $(ARGS)

# The two OpenBLAS variables, where set, slow the peers down.
compare: build .venv/extra-bench .venv/adelie
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.compare $(ARGS)

accuracy: build .venv/extra-bench .venv/extra-plot .venv/extra-tables
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.accuracy $(ARGS)

sweep: build .venv/extra-bench .venv/extra-dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.sweep $(ARGS)

bench: build .venv/extra-bench
	cd asv_bench && ../$(BIN)/asv machine --yes && ../$(BIN)/asv run --python=same $(ARGS)

clean:
	rm -rf .venv build dist docs/api *.egg-info
	find pyml -name '*.so' -delete

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) "setuptools>=77" "Cython>=3.1" scipy
	$(PIP) --no-build-isolation --editable .
	touch $@ .venv/built

.venv/built: .venv/installed setup.py $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# adelie asks for NumPy 1, though it runs on 2.
.venv/adelie: .venv/extra-plot
	$(PIP) ipython
	$(PIP) --no-deps adelie
	touch $@

# Reads the extra's list itself, since installing ".[extra]" would compile everything again.
.venv/extra-%: .venv/installed
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
		print(*project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(PIP) --requirement $@.txt
	touch $@
