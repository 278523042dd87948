PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet
KERNELS := $(shell find pyml -name '*.pyx' -o -name '*.pxd' -o -name '*.[ch]')

# Lists what ".[extra]" needs, since installing that would compile everything again.
requirements = $(BIN)/python -c "import tomllib; \
	project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
	print(*project['dependencies'], *project['optional-dependencies']['$(1)'], sep='\n')"

.PHONY: build demo test lint docs test-interop test-dist test-platforms wheels compare grid accuracy sweep bench clean

build: .venv/built

demo: build
	$(BIN)/python docs/examples/concrete.py

# One process for each core, so idle OpenMP threads must sleep rather than spin.
test: build .venv/extra-dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

test-interop: build .venv/interop/installed
	.venv/interop/bin/python -m pytest -q tests/interop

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

wheels:
	.ci/wheels/build linux windows
	.ci/wheels/test linux
	@if command -v wine >/dev/null; then .ci/wheels/test windows; else \
		echo "The Windows wheels are untested. Install Wine, then: .ci/wheels/test windows"; fi

# The two OpenBLAS variables, where set, slow the peers down.
compare: build .venv/extra-bench .venv/adelie
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.compare $(ARGS)

grid: build .venv/extra-bench .venv/extra-tables
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.grid $(ARGS)

accuracy: build .venv/extra-bench .venv/extra-plot .venv/extra-tables
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.accuracy $(ARGS)

sweep: build .venv/extra-bench .venv/extra-dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m asv_bench.sweep $(ARGS)

bench: build .venv/extra-bench
	cd asv_bench && ../$(BIN)/asv machine --yes && ../$(BIN)/asv run --python=same $(ARGS)

clean:
	rm -rf .venv build dist wheelhouse docs/api *.egg-info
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

# A second environment, which borrows the editable install of the first.
.venv/interop/installed: .venv/installed
	$(PYTHON) -m venv --clear $(@D)
	$(call requirements,interop) > $@.txt
	$(@D)/bin/pip install --quiet --requirement $@.txt
	cp -R .venv/lib/python*/site-packages/*pyml_rere* $(@D)/lib/python*/site-packages
	touch $@

.venv/extra-%: .venv/installed
	$(call requirements,$*) > $@.txt
	$(PIP) --requirement $@.txt
	touch $@
