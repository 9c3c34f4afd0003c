# Every target works in a local environment, .venv, which it makes first.
PYTHON ?= python3
RANKS ?= 3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Or every rank of every test would compile the same modules again.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest -q
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd')
HEADERS := $(shell find src -name '*.h')

# The tests whose outcome can depend on the MPI library: collectives, faults and shared files.
ON_EACH_MPI := tests/mpi/test_team.py tests/cli/test_faults.py tests/framework/test_results.py
# Python itself leaks at exit.
SANITIZED := PYTHONPATH=$(CURDIR)/build/checked/lib ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD=$$($(CC) -print-file-name=libasan.so):$$($(CC) -print-file-name=libstdc++.so)

.PHONY: demo test test-openmpi test-cluster test-nfs test-browser test-wheel test-install \
	test-checked test-checked-brief checked-kernels lint benchmarks wheel wheels clean

demo: .venv/built
	@for job in core induce itemsets rules dbscan hdbscan; do \
		printf '\n$$ mpirun -n $(RANKS) python -m mpimine.%s\n' $$job; \
		$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m mpimine.$$job --quiet || exit; \
	done

test: .venv/with-test
	$(PYTEST) -n 2 --dist worksteal

# Needs Debian's openmpi-bin.
test-openmpi: .venv/with-test
	$(PYTEST) --mpi=openmpi -m mpi --hypothesis-profile=brief $(ON_EACH_MPI) \
		-k 'not (each_phase or truncated or nohup or load_gives_back)'

# Needs root, and Debian's slurm-wlm, munge, openmpi-bin, libpmix-dev and iproute2.
test-cluster: .venv/with-test
	$(PYTEST) -m cluster tests/project/test_cluster.py

# Needs apt-get, with which it unpacks Debian's User Mode Linux and NFS server, and iproute2.
test-nfs: .venv/with-test
	$(PYTEST) -m nfs tests/project/test_nfs.py

# Needs Chromium on the PATH.
test-browser: .venv/with-test
	$(PYTEST) -m browser

test-wheel: .venv/with-test
	$(PYTEST) -m install tests/project/test_install.py -k this_tree

# Needs git, Chromium and Debian's openmpi-bin.
test-install: .venv/with-test
	$(PYTEST) -m install tests/project/test_install.py

test-checked: .venv/with-test checked-kernels
	$(SANITIZED) $(PYTEST) -n 2 -m kernels

test-checked-brief: .venv/with-test checked-kernels
	$(SANITIZED) $(PYTEST) -m 'kernels and hypothesis' --hypothesis-profile=brief

# The package with bounds checks and AddressSanitizer, built beside the ordinary one.
checked-kernels: .venv/tools
	rm -rf build/checked/lib
	mkdir -p build/checked
	MPIMINE_CHECKED=1 $(BIN)/python setup.py --quiet egg_info --egg-base build/checked \
		build --build-base build/checked --build-lib build/checked/lib

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(KERNELS)
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/with-benchmarks
	$(BIN)/python -m benchmarks

# A manylinux wheel for this Python, in dist/. It needs a C library as new as this machine's.
wheel: .venv/with-wheels
	rm -rf build/wheel
	$(BIN)/python -m build --no-isolation --wheel --outdir build/wheel
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl

# Wheels for Python 3.11 to 3.14 and glibc 2.28, in dist/. Needs Docker. They are built from the
# sdist, since the checkout holds kernels that were compiled for this machine.
wheels: .venv/with-wheels
	rm -rf build/sdist
	$(BIN)/python -m build --no-isolation --sdist --outdir build/sdist
	$(BIN)/cibuildwheel --platform linux --output-dir dist build/sdist/*.tar.gz

clean:
	rm -rf .venv build dist src/*.egg-info
	find src -name '*.so' -delete

.venv/tools:
	$(PYTHON) -m venv .venv
	$(PIP) 'setuptools>=77' wheel 'Cython>=3.1'
	@touch $@

.venv/built: .venv/tools pyproject.toml setup.py $(KERNELS) $(HEADERS)
	@echo "Installing mpimine and compiling its kernels, which takes a few minutes"
	$(PIP) --no-build-isolation --editable '.[mpich,plots,pandas,excel,las]'
	$(BIN)/python -m compileall -q src
	@touch $@

# A dependency group, read out by hand for a pip too old to have --group.
READ_GROUP := import sys, tomllib; groups = tomllib.load(sys.stdin.buffer)["dependency-groups"]; \
	print(*groups[sys.argv[1]], sep="\n")
.venv/with-%: .venv/built
	$(BIN)/python -c '$(READ_GROUP)' $* < pyproject.toml > $@.txt
	$(PIP) --no-compile --requirement $@.txt
	@touch $@
