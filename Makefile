BIN := .venv/bin
INSTALLED := .venv/installed
OLDEST := .venv-oldest

INSTALL := pip install --quiet --no-compile
PYTEST := pytest -q -rfEs -n 2 --dist worksteal
API := visionfeed $(addprefix visionfeed.,segmentation detection stereo classification models imaging tools)
# pdoc shows an inherited member only if the base's module has a page.
API_BASES := $(addprefix visionfeed.,core.lightning.datamodule core.lightning.sets core.lightning.class_arguments \
	core.listing.source core.samples.recipe models.base)

# Python compiles the modules that are used, a small part of those installed, and must be allowed to keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo seaweedfs test test-oldest lint check-wheel api bench gpu verify

demo: $(INSTALLED)
	$(BIN)/visionfeed demo

seaweedfs: .seaweedfs/bin/weed

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST) $(ARGS)

test-oldest: $(OLDEST)/installed
	OMP_NUM_THREADS=1 $(OLDEST)/bin/$(PYTEST) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: $(INSTALLED)
	bash .ci/check-wheel

api: $(INSTALLED)
	$(BIN)/pdoc --docformat google --output-directory build/api $(API) $(API_BASES)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.throughput $(ARGS)

gpu: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu $(ARGS)

verify: $(INSTALLED)
	$(BIN)/python -m benchmarks.verify $(ARGS)

$(INSTALLED): pyproject.toml
	python3 -m venv .venv
	$(BIN)/$(INSTALL) --editable ".[dev]"
	touch $@

.seaweedfs/bin/weed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.seaweedfs" --override-channels --channel conda-forge seaweedfs=4.18

$(OLDEST)/installed: pyproject.toml .ci/oldest.txt
	python3 -m venv $(OLDEST)
	$(OLDEST)/bin/$(INSTALL) --constraint .ci/oldest.txt --editable ".[test]"
	touch $@
