BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint check-wheel bench gpu verify

demo: $(INSTALLED)
	$(BIN)/visionfeed demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: $(INSTALLED)
	bash .ci/check-wheel

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.throughput $(ARGS)

gpu: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

verify: $(INSTALLED)
	$(BIN)/python -m benchmarks.verify $(ARGS)

$(INSTALLED): pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
