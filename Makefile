# Each target makes .venv and builds what is stale.

PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, each process that a test starts would compile the package again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 "$(CURDIR)/$(BIN)/python" -m pytest
JOBS ?= auto
FREE_THREADED_PYTHON ?= python3.14t
FREE_THREADED := "$(CURDIR)/build/free-threaded/bin/python"
copy_checkout = mkdir -p $(1) && tar -c --exclude='*.so' nd4py buildtools docs examples tests setup.py pyproject.toml *.md LICENSE | tar -x -C $(1)
cython_files = $(shell find $(1) -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')

.PHONY: example test test-slow test-peers test-free-threaded sanitize sanitize-threads bench build lint docs generate clean

example: build .venv/group-example
	$(BIN)/python examples/mixture_of_experts.py

test: build .venv/group-test
	$(PYTEST) -n $(JOBS) --dist worksteal -m "not slow and not peer" $(ARGS)

test-slow: build .venv/group-test
	$(PYTEST) -n $(JOBS) --dist loadgroup -m "slow and not peer" $(ARGS)

test-peers: build .venv/group-test .venv/group-peers
	ND4PY_TEST_PEERS=1 $(PYTEST) -n $(JOBS) --dist worksteal -m peer $(ARGS)

test-free-threaded: build/free-threaded/created
	$(FREE_THREADED) setup.py --quiet build_ext --inplace
	env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 PYTHONPATH="$(CURDIR)" \
		$(FREE_THREADED) -m pytest -n $(JOBS) --dist worksteal -m "not slow and not peer" $(ARGS)

# The tests under AddressSanitizer and UndefinedBehaviorSanitizer, on a copy with its own build. Needs GCC.
sanitize: .venv/group-build .venv/group-test
	$(call copy_checkout,build/sanitize)
	cd build/sanitize && ND4PY_SANITIZE=1 ../../$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/sanitize && ND4PY_SANITIZE=1 ND4PY_ISA=avx2 PYTHONPATH="$$PWD" PYTHONMALLOC=malloc UBSAN_OPTIONS=print_stacktrace=1 \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1000 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(PYTEST) --capture=sys -m "not peer" $(ARGS)

# The thread tests under ThreadSanitizer and without a GIL, likewise on a copy.
sanitize-threads: build/free-threaded/created
	$(call copy_checkout,build/sanitize-threads)
	cd build/sanitize-threads && ND4PY_SANITIZE=thread $(FREE_THREADED) setup.py --quiet build_ext --inplace
	cd build/sanitize-threads && ND4PY_SANITIZE=thread OPENBLAS_NUM_THREADS=1 \
		TSAN_OPTIONS="suppressions=$$PWD/tests/harness/thread_sanitizer.supp:ignore_interceptors_accesses=1:history_size=4" \
		LD_PRELOAD="$$($(CC) -print-file-name=libtsan.so)" \
		$(FREE_THREADED) -m pytest --capture=sys tests/core/test_races.py tests/core/test_threads.py $(ARGS)

# Install more peers into .venv to compare with them: see docs/reference/performance.md.
bench: build .venv/group-models
	$(BIN)/python -m benchmarks.compare $(ARGS)

build: .venv/built

lint: .venv/group-build .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(call cython_files,nd4py benchmarks examples tests)
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: build .venv/group-docs
	$(BIN)/mkdocs build --strict

generate: build .venv/group-models
	$(BIN)/python -m buildtools.generate

clean:
	rm -rf build dist nd4py/views.pxd nd4py.egg-info .venv/built
	find nd4py -name '*.so' -delete

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nd4py needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@# Lets .venv's Python import the checkout from any folder.
	$(BIN)/python -c 'import os, site; print(os.getcwd(), file=open(site.getsitepackages()[0] + "/nd4py.pth", "w"))'
	@touch $@

build/free-threaded/created: pyproject.toml
	$(FREE_THREADED_PYTHON) -m venv build/free-threaded
	$(FREE_THREADED) -m pip install --quiet --group free-threaded
	@touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --group $*
	@touch $@

.venv/built: .venv/group-build setup.py buildtools/loopgen.py buildtools/views.py $(call cython_files,nd4py/_core) $(shell find nd4py -name '*.h')
	@echo "Building the extensions; the first time takes two or three minutes."
	$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@
