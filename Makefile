PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test thorough quick lint docs

demo: .venv/.runtime
	mkdir -p out
	$(BIN)/python -m lagwise.demo > out/us_macro.csv
	$(BIN)/lagwise discover out/us_macro.csv --out out/us_macro

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup -m "not thorough"

thorough: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m thorough

quick: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.docs
	$(BIN)/sphinx-build -q -E -W --keep-going -c docs -d build/doctrees . build/site
	cp build/site/README.html build/site/index.html

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[docs]"
	touch $@ .venv/.runtime

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/.runtime
