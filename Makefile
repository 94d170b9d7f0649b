PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# For one build of torch, name it: make test TORCH=torch==2.13.0
TORCH ?= torch
ARGS ?= model=lda task=retrieval alpha=0.5
LOWEST_TORCH ?= torch==2.11.*
# For make test-triton; by default the one that the lowest torch pins.
TRITON ?= triton==3.6.*
# The GPU targets use .venv if it is there, else the Python that has torch. Only pytest may be installed.
GPU_PYTHON := $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))

.PHONY: run reference test test-slow test-lowest test-triton test-anndata lint study bench bench-quick bench-kernels bench-targets bench-defaults bench-stability bench-codebook bench-pipeline bench-scale bench-covariates bench-embeddings bench-retrieval test-gpu bench-gpu

run: $(VENV)/.installed
	$(BIN)/python -m torchtopics.run $(ARGS)

test: lint
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 -m slow

# The tests, with every dependency at its lower bound. Triton is the one that torch pins.
test-lowest:
	$(PYTHON) -m venv $(VENV)/lowest
	$(PYTHON) .ci/lowest.py > $(VENV)/lowest/constraints.txt
	$(VENV)/lowest/bin/pip install -q "$(LOWEST_TORCH)"
	$(VENV)/lowest/bin/pip install -q -c $(VENV)/lowest/constraints.txt -e ".[dev]"
	$(VENV)/lowest/bin/pytest -q -n 2 $(TESTS)

# The Triton kernels are compiled and compared with the reference, by another Triton than the environment's.
test-triton: $(VENV)/.dev
	rm -rf $(VENV)/triton
	$(BIN)/pip install -q --no-deps --target $(VENV)/triton "$(TRITON)"
	PYTHONPATH=$(abspath $(VENV)/triton) $(BIN)/pytest -q -n 2 -k "triton or launch" \
		tests/kernels/test_portability.py tests/kernels/test_against_reference.py

# AnnData holds pandas back, so it is installed beside the environment.
test-anndata: $(VENV)/.dev
	rm -rf $(VENV)/anndata
	$(BIN)/pip install -q --target $(VENV)/anndata anndata $$($(BIN)/pip freeze | grep -iE '^(numpy|scipy)==')
	PYTHONPATH=$(abspath $(VENV)/anndata) $(BIN)/pytest -q -n 2 tests/io/test_single_cells.py tests/io/test_selection.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(VENV)/.dev
	$(BIN)/python -m sphinx -q -W docs/reference outputs/reference

study: $(VENV)/.launchers
	$(BIN)/python -m torchtopics.study -m worker=0,1 hydra/launcher=joblib output_dir=outputs/study
	$(BIN)/python -m bench.findings outputs/study

bench: $(VENV)/.bench
	$(BIN)/python -m bench.speed_report

bench-quick: $(VENV)/.bench
	$(BIN)/python -m bench.quick

bench-kernels: $(VENV)/.bench
	$(BIN)/python -m bench.kernels

bench-targets: $(VENV)/.installed
	$(BIN)/python -m bench.targets

bench-defaults: $(VENV)/.installed
	$(BIN)/python -m bench.defaults

bench-stability: $(VENV)/.bench $(VENV)/.embeddings
	$(BIN)/python -m bench.stability
	$(BIN)/python -m bench.taxonomy

bench-codebook: $(VENV)/.bench $(VENV)/.embeddings
	$(BIN)/python -m bench.codebook

bench-pipeline: $(VENV)/.installed
	$(BIN)/python -m bench.pipeline

bench-scale: $(VENV)/.installed
	$(BIN)/python -m bench.scale_report

bench-covariates: $(VENV)/.bench
	$(BIN)/python -m bench.intervals
	$(BIN)/python -m bench.covariates

bench-embeddings: $(VENV)/.bench $(VENV)/.embeddings
	$(BIN)/python -m bench.embeddings

bench-retrieval: $(VENV)/.embeddings
	$(BIN)/python -m bench.retrieval

test-gpu:
	$(GPU_PYTHON) -c "import torch, sys; sys.exit(None if torch.cuda.is_available() else 'No CUDA GPU was found.')"
	$(GPU_PYTHON) -c "import pytest" 2>/dev/null || $(GPU_PYTHON) -m pip install -q pytest
	$(GPU_PYTHON) -m pytest -q -m cuda tests/kernels tests/models

bench-gpu:
	$(GPU_PYTHON) -m bench.gpu

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "$(TORCH)"
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.launchers $(VENV)/.embeddings: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

# A peer that does not install is reported as missing.
$(VENV)/.bench: $(VENV)/.installed
	-for peer in tomotopy topica gensim enstop bertopic; do $(BIN)/pip install -q $$peer; done
	-command -v mallet || micromamba create -q -y -p $(VENV)/mallet -c conda-forge mallet
	touch $@

export MALLET ?= $(firstword $(shell command -v mallet) $(abspath $(VENV)/mallet/bin/mallet))
