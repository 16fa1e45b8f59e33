# Each target creates the environment that it needs.
PYTHON ?= python3
RUN := .venv/bin
DEV := .venv-dev/bin

.PHONY: run test lint dev servers benchmark speed gpu check-gpu

run: .venv/installed  ## the daemon on SOURCE, or else the demo; ARGS are further options
	@$(RUN)/hullprint $(if $(SOURCE),run "$$SOURCE",demo) $(ARGS)

gpu: .venv/gpu  ## gives `make run` TensorRT and CUDA 13, which needs NVIDIA's driver 580 or later
	$(RUN)/hullprint doctor

check-gpu: .venv/gpu  ## checks this machine's GPU from end to end, and writes gpu-report.md
	$(RUN)/pip install --quiet --constraint constraints.txt hypothesis pytest trustme
	$(RUN)/python -m tests.benchmarks.gpu $(ARGS)

# onnxruntime-gpu overwrites onnxruntime's files, so the one has to go before the other comes.
.venv/gpu: .venv/installed
	$(RUN)/pip install --quiet --constraint constraints.txt --editable ".[tensorrt]"
	$(RUN)/pip uninstall --quiet --yes onnxruntime onnxruntime-gpu
	$(RUN)/pip install --quiet --constraint constraints.txt "onnxruntime-gpu[cuda,cudnn]"
	@touch $@

# Tests skip, with the reason, where their server is absent.
test: dev
	@if command -v micromamba > /dev/null; then $(MAKE) --no-print-directory servers || echo "The servers could not be installed."; fi
	$(DEV)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: dev
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/lint-imports
	$(DEV)/mypy

benchmark: dev  ## the table in docs/quality.md
	$(DEV)/python -m tests.benchmarks.quality $(ARGS)

speed: dev  ## the tables in docs/speed.md
	$(DEV)/python -m tests.benchmarks.speed $(ARGS)

servers: .servers/bin/nginx  ## MediaMTX, nginx, and PostgreSQL with pgvector, for the tests

.servers/bin/nginx:
	micromamba create --yes --quiet --prefix ./.servers --override-channels --channel conda-forge \
		mediamtx nginx postgresql pgvector

dev: .venv-dev/installed  ## with the trainer and the tools

.venv/installed: EXTRAS :=
.venv-dev/installed: EXTRAS := [train,test]
%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --no-compile --constraint constraints.txt --editable ".$(EXTRAS)"
	@touch $@

# Modules are compiled as they are first imported. Without the cache, each start of the trainer takes 15 s more.
unexport PYTHONDONTWRITEBYTECODE

# A URL's $ is not make's to expand.
override SOURCE := $(value SOURCE)
export SOURCE
