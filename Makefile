define HELP
make report     run the stale notebooks and write reports/report.html and report.pdf
    GENETIC=tcga PSYCHOLOGICAL=dass   use the full-size data (downloaded once)
    YELP=path                         use your copy of Yelp's data; writes to reports/private/
    PARAMS="seed=1 genetic.k=5"       set parameters of every study, or of one
    DATA=my.xlsx [K=4] [OPTIONS=...]  report on your own table, with options of `kmlib report`
make test       run pytest, and check every notebook's stored outputs with nbval
make lint       run ruff and mypy
make lab        open the explorer in JupyterLab
make notebooks  refresh the notebooks' stored outputs [ONLY=notebooks/01-genetic.ipynb]
make data       download the full-size data sets
make bench      time kmlib against its peers, in an environment of their own [BENCH=arguments]
make clean      remove caches and the studies' report; keep data and reports on your own tables

The first run installs everything into .venv [PYTHON=python3.12]. An active conda environment
made from environment.yml is used as it is.
endef
export HELP

STUDY_PARAMETERS := GENETIC PSYCHOLOGICAL YELP PARAMS
DATA_PARAMETERS := K OPTIONS
PARAMETERS := $(STUDY_PARAMETERS) DATA $(DATA_PARAMETERS) ONLY BENCH PYTHON
GIVEN := $(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))),$(name)))
UNKNOWN := $(filter-out $(PARAMETERS),$(GIVEN))
$(if $(UNKNOWN),$(error unknown parameter $(UNKNOWN); choose from $(PARAMETERS)))
reject = $(if $(filter $1,$(GIVEN)),$(error $(filter $1,$(GIVEN)) $2))
ifeq ($(filter DATA,$(GIVEN)),)
$(call reject,$(DATA_PARAMETERS),needs DATA; for the studies use PARAMS)
else
$(call reject,$(STUDY_PARAMETERS),cannot go with DATA)
endif

# Only the command line sets a parameter: a DATA in the shell's environment means something else.
$(foreach name,$(PARAMETERS),$(eval $(name) :=))
unexport $(PARAMETERS)
MAKEOVERRIDES :=
PYTHON := python3

# A parameter as one word of the shell, whatever spaces, quotes or dollars it holds.
quoted = '$(subst ','\'',$(value $1))'
option = $(if $(value $2),$1$(call quoted,$2))

HAS_THIS_CHECKOUT := import kmlib, os; print(os.path.samefile(kmlib.__path__[0], "kmlib"))
ifeq ($(if $(CONDA_PREFIX),$(shell "$$CONDA_PREFIX/bin/python" -Ic '$(HAS_THIS_CHECKOUT)' 2>/dev/null)),True)
RUN := "$$CONDA_PREFIX/bin/python"
ENVIRONMENT :=
else
RUN := .venv/bin/python
ENVIRONMENT := .venv/installed
endif

.PHONY: help report test lint lab notebooks data bench clean

help:
	@echo "$$HELP"

report: $(ENVIRONMENT)
ifeq ($(filter DATA,$(GIVEN)),)
	@$(RUN) -m kmlib.report studies $(call option,genetic.dataset=,GENETIC) \
	    $(call option,psychological.dataset=,PSYCHOLOGICAL) \
	    $(call option,yelp.dataset=,YELP) $(call option,minimum.dataset=,YELP) $(value PARAMS)
else
	@$(RUN) -m kmlib report $(call option,--k=,K) $(value OPTIONS) -- $(call quoted,DATA)
endif

test: $(ENVIRONMENT)
	$(RUN) -m pytest --nbval --nbval-current-env tests notebooks

lint: $(ENVIRONMENT)
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

lab: $(ENVIRONMENT)
	$(RUN) -m jupyterlab notebooks/explore.ipynb --ServerApp.root_dir=.

notebooks: $(ENVIRONMENT)
	@$(RUN) -m kmlib.report refresh $(call option,,ONLY)

data: $(ENVIRONMENT)
	@$(RUN) -m kmlib.report fetch tcga dass

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(value BENCH)

clean:
	rm -rf build dist .mypy_cache .pytest_cache .ruff_cache
	rm -rf $(foreach in,reports reports/private,$(in)/report.html $(in)/report.pdf $(in)/.studies)
	find kmlib tests benchmarks -name __pycache__ -prune -exec rm -rf {} +

INSTALL := bin/python -m pip install --disable-pip-version-check

%/bin/python:
	$(call quoted,PYTHON) -m venv $*

.venv/installed: pyproject.toml constraints.txt | .venv/bin/python
	.venv/$(INSTALL) -c constraints.txt -e '.[lab,dask,expression,dev]'
	@touch $@

# Some peers need other versions than constraints.txt pins.
.venv-bench/installed: pyproject.toml $(wildcard benchmarks/requirements*.txt) | .venv-bench/bin/python
	.venv-bench/$(INSTALL) -r benchmarks/requirements.txt -e .
	.venv-bench/$(INSTALL) --no-deps -r benchmarks/requirements-no-deps.txt
	@touch $@
