PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := build/example

.PHONY: example test spark firefox chaos lint reference real

# Both jobs are rehearsals on simulated data, so they cost nothing. In the first, the true topics answer for the user.
example: .venv/installed
	rm -rf $(EXAMPLE) && mkdir -p $(EXAMPLE)
	$(BIN)/crowdcost init $(EXAMPLE)/messages --tasks examples/messages.csv --classes examples/topics.txt \
		--target-error 5% --expert-price 0 --recorded-expert examples/messages-truth.csv --seed 0
	$(BIN)/crowdcost run $(EXAMPLE)/messages --yes
	$(BIN)/crowdcost plan examples/pilot.csv --gold examples/gold.csv \
		--tasks 50000 --target-error 12% --price 0.05 --expert-price 0.60
	$(BIN)/crowdcost simulate --accuracy 68% --classes 4 --workers 40 --spread 12% --hard 40% --seed 7 \
		--tasks 50000 --overlap 9 -o $(EXAMPLE)/crowd.csv --truth $(EXAMPLE)/truth.csv
	$(BIN)/crowdcost init $(EXAMPLE)/job --tasks-file $(EXAMPLE)/truth.csv --classes class-1,class-2,class-3,class-4 \
		--target-error 12% --price 0.05 --expert-price 0.60 \
		--recorded $(EXAMPLE)/crowd.csv --recorded-expert $(EXAMPLE)/truth.csv --seed 0
	$(BIN)/crowdcost run $(EXAMPLE)/job --yes
	$(BIN)/crowdcost status $(EXAMPLE)/job --report $(EXAMPLE)/certificate.html

# The processes fill the cores, so libraries get one thread. Ours get two, so that their threaded paths still run.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 CROWDCOST_THREADS=2 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m 'not (cluster or firefox) or core'

spark: .venv/installed-dev
	$(BIN)/pytest tests/spark

firefox: .venv/installed-dev
	$(BIN)/pytest tests/report tests/web -m firefox

chaos: .venv/installed-dev
	OMP_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m jobs.chaos 100

# Needs llama.cpp, Ollama and a chat model in GGUF: make real LLAMA_MODEL=model.gguf.
# Label Studio is installed if not named.
LLAMA_SERVER ?= llama-server
OLLAMA ?= ollama
LABEL_STUDIO ?= build/studio/bin/label-studio

real: .venv/installed-dev $(LABEL_STUDIO)
	@test -f "$(LLAMA_MODEL)" || { echo "Name a model's file: make real LLAMA_MODEL=model.gguf"; exit 2; }
	LLAMA_SERVER="$(LLAMA_SERVER)" OLLAMA="$(OLLAMA)" LLAMA_MODEL="$(LLAMA_MODEL)" LABEL_STUDIO="$(LABEL_STUDIO)" \
		$(BIN)/pytest tests/jobs tests/formats -k 'real_servers or real_models or label_studio_server or [real'

build/studio/bin/label-studio:
	$(PYTHON) -m venv build/studio
	build/studio/bin/pip install --quiet --disable-pip-version-check label-studio

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed-dev
	$(BIN)/python docs/generate.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
