BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench verify

demo: $(INSTALLED)
	$(BIN)/visionfeed demo

test: $(INSTALLED)
	$(BIN)/pytest -q -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.throughput $(ARGS)

verify: $(INSTALLED)
	$(BIN)/python -m benchmarks.verify $(ARGS)

$(INSTALLED): pyproject.toml
	python3 -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
