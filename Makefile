# Every target works in a local environment, .venv, which it makes first.
PYTHON ?= python3
RANKS ?= 3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest -q
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd')
HEADERS := $(shell find src -name '*.h')

.PHONY: demo test test-openmpi test-cluster test-browser test-install test-checked lint benchmarks clean

demo: .venv/built
	@for job in core itemsets rules dbscan; do \
		printf '\n$$ mpirun -n $(RANKS) python -m mpimine.%s\n' $$job; \
		$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m mpimine.$$job --quiet || exit; \
	done

test: .venv/with-test
	$(PYTEST) -n 2 --dist worksteal

# Needs Debian's openmpi-bin. Leaves out the slowest cases, and repeats the faults in the write phase only.
test-openmpi: .venv/with-test
	$(PYTEST) -n 2 --dist worksteal --mpi=openmpi -m mpi --hypothesis-profile=brief \
		-k 'not (each_phase and not write or memory_cap or generated_data or scikit_learns)'

# Needs root, and Debian's slurm-wlm, munge, openmpi-bin, libpmix-dev and iproute2.
test-cluster: .venv/with-test
	$(PYTEST) -m cluster

# Needs Chromium on the PATH.
test-browser: .venv/with-test
	$(PYTEST) -m browser

# Needs git, and Debian's openmpi-bin.
test-install: .venv/with-test
	$(PYTEST) -m install

# The kernels with bounds checks and AddressSanitizer, built beside the ordinary ones. Python itself leaks at exit.
test-checked: .venv/with-test
	MPIMINE_CHECKED=1 $(BIN)/python setup.py --quiet build --build-base build/checked --build-lib build/checked/lib
	PYTHONPATH=$(CURDIR)/build/checked/lib LD_PRELOAD=$$($(CC) -print-file-name=libasan.so):$$($(CC) -print-file-name=libstdc++.so) \
		ASAN_OPTIONS=detect_leaks=0 $(PYTEST) -n 2 -m kernels

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(KERNELS)
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/with-benchmarks
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build src/*.egg-info
	find src -name '*.so' -delete

.venv/tools:
	$(PYTHON) -m venv .venv
	$(PIP) 'setuptools>=77' wheel 'Cython>=3.1'
	@touch $@

.venv/built: .venv/tools pyproject.toml setup.py $(KERNELS) $(HEADERS)
	@echo "Installing mpimine and compiling its kernels, which takes a minute or two"
	$(PIP) --no-build-isolation --editable '.[mpich,plots,pandas]'
	$(BIN)/python -m compileall -q src
	@touch $@

# A dependency group, read out by hand for a pip too old to have --group.
.venv/with-%: .venv/built
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["dependency-groups"]["$*"], sep="\n")' > $@.txt
	$(PIP) --requirement $@.txt
	@touch $@
