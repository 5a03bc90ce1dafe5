PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install test lint book coursework sync bench clean

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# --all, because Sphinx does not notice a change in hproto/ or in a results table.
book: $(INSTALLED)
	$(BIN)/jupyter-book build . --warningiserror --keep-going --all

sync: $(INSTALLED)
	$(BIN)/jupytext --sync notebooks/*.py

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

clean:
	rm -rf _build coursework dist
