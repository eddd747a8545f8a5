# `make demo` and `make test` set up their own environment in $(VENV).
PYTHON ?= python3
VENV ?= .venv
CMD ?= local
NJ ?= 1
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint test-nist test-cluster test-install test-kaldi fuzz bench \
	sre04 sre05 sre08 librispeech

demo: $(VENV)/.spkv
	recipes/demo/run.sh --cmd $(CMD) --nj $(NJ) exp/demo

# Corpus roots and other options go in OPTIONS, as in: make sre05 OPTIONS='--sre04 DIR ...'
sre04 sre05 sre08 librispeech: $(VENV)/.spkv
	recipes/$@/run.sh --cmd $(CMD) --nj $(NJ) $(OPTIONS) exp/$@

test: $(VENV)/.test
	pytest -q -n auto

test-nist test-cluster test-install test-kaldi: $(VENV)/.test
	pytest -q -m $(@:test-%=%)

fuzz: $(VENV)/.test
	python -m tests.fuzz $(OPTIONS)

bench: $(VENV)/.test
	python -m tests.benchmarks $(OPTIONS)

lint: $(VENV)/.lint
	ruff check .
	ruff format --check .
	mypy
	lint-imports
	shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $$(find recipes -name '*.sh')

$(VENV)/.spkv: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.spkv
	$(VENV)/bin/pip install --quiet --editable '.[$*]'
	touch $@
