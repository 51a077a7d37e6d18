# Each target makes .venv and builds what is stale.

PYTHON ?= python3
BIN := .venv/bin
cython_files = $(shell find $(1) -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')

.PHONY: example test build lint generate clean

example: build .venv/group-example
	$(BIN)/python examples/mixture_of_experts.py

test: build .venv/group-test
	$(BIN)/python -m pytest $(ARGS)

build: .venv/built

lint: .venv/group-build .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(call cython_files,nd4py benchmarks examples tests)
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: build .venv/group-models
	$(BIN)/python -m buildtools.generate

clean:
	rm -rf build dist nd4py.egg-info .venv/built
	find nd4py -name '*.so' -delete

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nd4py needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	@# Lets .venv's Python import the checkout from any folder.
	$(BIN)/python -c 'import os, site; print(os.getcwd(), file=open(site.getsitepackages()[0] + "/nd4py.pth", "w"))'
	@touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --group $*
	@touch $@

.venv/built: .venv/group-build setup.py buildtools/loopgen.py $(call cython_files,nd4py/_core) $(shell find nd4py -name '*.h')
	@echo "Building the extensions; the first time takes about two minutes."
	$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@
