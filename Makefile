PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready
export PATH := $(BIN):$(PATH)
# A notebook, or a list of them, for `make bench`.
BENCH ?= $(filter-out %/index.ipynb,$(wildcard nbs/benchmarks/*.ipynb))

.PHONY: demo test test-oldest lint export docs site readme site-test bench quarto

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,peers,dask,lightgbm]"
	touch $@

demo: $(READY)
	@$(BIN)/python tests/run_notebook.py --print nbs/tutorials/quick_start.ipynb

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

# Each ">=" among the package's dependencies becomes "==".
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > .venv-oldest/pins.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/pins.txt --editable ".[dev,peers,dask,lightgbm]"
	.venv-oldest/bin/pytest --quiet --numprocesses auto --maxprocesses 4 --ignore tests/test_notebooks.py

lint: $(READY)
	$(BIN)/ruff check nbs tests
	$(BIN)/ruff format --check nbs tests
	$(BIN)/mypy

# From nothing, because an export leaves the modules of deleted notebooks behind.
export: $(READY)
	find epo_nb -name '*.py' -delete
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export

quarto:
	@command -v quarto >/dev/null || { \
		echo "The site needs Quarto. Install it from https://quarto.org/docs/get-started/, or run"; \
		echo "    micromamba create -p .quarto-env -c conda-forge quarto"; \
		echo "    micromamba run -p ./.quarto-env make docs"; exit 1; }

# Quarto loads these from a CDN for any page with a table, in case it is a widget. None is.
WIDGET_SCRIPTS := ^<script.*(cdn\.jsdelivr\.net|define\(.jquery)

docs: site readme

site: quarto $(READY)
	rm -rf _proc _docs
	$(BIN)/nbdev-docs
	find _docs -name '*.html' -exec perl -i -ne 'print unless /$(WIDGET_SCRIPTS)/' {} +

# After `site`. The README stands above the notebooks, so its links and figure are moved to suit.
readme: quarto $(READY)
	$(BIN)/nbdev-readme
	rm -rf .readme && mv index_files .readme
	sed -E -e 's|index_files/|.readme/|' -e 's,\]\((\./)?([a-z_/]+)\.(ipynb|html|md)\),](nbs/\2.ipynb),g' README.md > _proc/README
	mv _proc/README README.md

site-test: $(READY)
	$(BIN)/pytest --quiet -m site

bench: $(READY)
	for notebook in $(BENCH); do \
		EPO_NB_PROFILE=full $(BIN)/python tests/run_notebook.py --save $$notebook || exit 1; done
	$(BIN)/python tests/run_notebook.py --save nbs/index.ipynb
	$(BIN)/nbdev-clean
