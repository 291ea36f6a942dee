define HELP
make report     run the stale studies and write reports/report.html and report.pdf
    GENETIC=tcga PSYCHOLOGICAL=dass   use the full-size data (downloaded once)
    YELP=path                         use your copy of Yelp's data; writes to reports/private/
    PARAMS="seed=1 genetic.k=5"       set parameters of every study, or of one
  or report on your own file alone, in reports/NAME/:
    GENETIC=counts.tsv [SAMPLES=sheet.csv]          expression data
    PSYCHOLOGICAL=export.csv [SCALES=scales.toml]   a questionnaire
    DATA=my.xlsx [K=4] [OPTIONS=...]                any table, with options of `kmlib report`
make reports/01-genetic.pdf   one study (or .html, or .ipynb); likewise 02-psychological,
                03-yelp and 04-global-minimum
make test       run pytest, and check every notebook's stored outputs with nbval
make lint       run ruff and mypy
make lab        open the explorer in JupyterLab
make install    install all that these need now, to work offline later
make notebooks  refresh the notebooks' stored outputs [ONLY=notebooks/01-genetic.ipynb]
make data       download the full-size data sets
make bench      time kmlib against its peers, in an environment of their own [BENCH=arguments]
make clean      remove caches and the studies' reports; keep data and reports on your own tables

Each installs what it needs into .venv [PYTHON=python3.12]. An active conda environment made
from environment.yml is used as it is.
endef
export HELP

.PHONY: help report test lint lab install notebooks data bench clean
.PHONY: parameters own-genetic own-psychological own-table FORCE
.DELETE_ON_ERROR:

help:
	@echo "$$HELP"

# Parameters ---------------------------------------------------------------------------------------

STUDY_PARAMETERS := GENETIC SAMPLES PSYCHOLOGICAL SCALES YELP PARAMS
DATA_PARAMETERS := K OPTIONS
PARAMETERS := $(STUDY_PARAMETERS) DATA $(DATA_PARAMETERS) ONLY BENCH PYTHON
GIVEN := $(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))),$(name)))
given = $(filter $1,$(GIVEN))
UNKNOWN := $(filter-out $(PARAMETERS),$(GIVEN))
$(if $(UNKNOWN),$(error unknown parameter $(UNKNOWN); choose from $(PARAMETERS)))
reject = $(if $(call given,$1),$(error $(call given,$1) $2))
$(if $(call given,DATA),$(call reject,$(STUDY_PARAMETERS),cannot go with DATA))
$(if $(call given,DATA),,$(call reject,$(DATA_PARAMETERS),needs DATA; for the studies use PARAMS))
$(if $(call given,GENETIC),,$(call reject,SAMPLES,needs GENETIC))
$(if $(call given,PSYCHOLOGICAL),,$(call reject,SCALES,needs PSYCHOLOGICAL))

# Only the command line sets a parameter: a DATA in the shell's environment means something else.
$(foreach name,$(PARAMETERS),$(eval $(name) :=))
unexport $(PARAMETERS)
MAKEOVERRIDES :=
PYTHON := python3

# A parameter as one word of the shell, whatever spaces, quotes or dollars it holds.
quoted = '$(subst ','\'',$(value $1))'
option = $(if $(value $2),$1$(call quoted,$2))
SETTINGS = $(call option,genetic.dataset=,GENETIC) $(call option,genetic.samples=,SAMPLES) \
    $(call option,psychological.dataset=,PSYCHOLOGICAL) $(call option,psychological.scales=,SCALES) \
    $(call option,yelp.dataset=,YELP) $(call option,minimum.dataset=,YELP) $(value PARAMS)

# Environments -------------------------------------------------------------------------------------

HAS_THIS_CHECKOUT := import kmlib, os; print(os.path.samefile(kmlib.__path__[0], "kmlib"))
ifeq ($(if $(CONDA_PREFIX),$(shell "$$CONDA_PREFIX/bin/python" -Ic '$(HAS_THIS_CHECKOUT)' 2>/dev/null)),True)
RUN := "$$CONDA_PREFIX/bin/python"
BASE :=
LAB :=
ALL :=
else
RUN := .venv/bin/python
BASE := .venv/installed
LAB := .venv/installed-lab
ALL := .venv/installed-all
endif

# A Python's version, such as 3.12; nothing if it is older than 3.11, or is not there.
VERSION := import sys; sys.version_info >= (3, 11) and sys.stdout.write("%d.%d" % sys.version_info[:2])
version = $(shell $1 -c '$(VERSION)' 2>/dev/null || true)
WANTED = $(call version,$(call quoted,PYTHON))
# An environment is made again if its Python is too old, or is not the one asked for.
version_in = $(if $(wildcard $1/pyvenv.cfg),$(call version,$1/bin/python))
unfit = $(if $(filter $(if $(call given,PYTHON),$(WANTED),%),$(call version_in,$1)),,FORCE)
TOO_OLD = kmlib needs Python 3.11 or later, and $(PYTHON) is older or missing; name another, as in: \
    make $(MAKECMDGOALS) PYTHON=python3.12
PIP := bin/python -m pip install --quiet --disable-pip-version-check

.venv/pyvenv.cfg: $(call unfit,.venv)
.venv-bench/pyvenv.cfg: $(call unfit,.venv-bench)
.venv/pyvenv.cfg .venv-bench/pyvenv.cfg:
	@$(if $^,$(if $(WANTED),$(call quoted,PYTHON) -m venv --clear $(@D),$(error $(TOO_OLD))))

# Each builds on the one before, so that `make -j` runs one pip at a time.
.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	@echo "Installing kmlib into .venv"
	@.venv/$(PIP) -c constraints.txt -e '.[expression]'
	@echo "Compiling the kernels for this processor"
	@$(RUN) -m kmlib.cli.warm_up
	@touch $@

.venv/installed-lab: .venv/installed
	@echo "Installing JupyterLab and Dask into .venv"
	@.venv/$(PIP) -c constraints.txt -e '.[lab,dask]'
	@touch $@

.venv/installed-all: .venv/installed-lab
	@echo "Installing the tools for tests into .venv"
	@.venv/$(PIP) -c constraints.txt -e '.[dev]'
	@touch $@

# Some peers need other versions than constraints.txt pins.
.venv-bench/installed: pyproject.toml $(wildcard benchmarks/requirements*.txt) .venv-bench/pyvenv.cfg
	@echo "Installing kmlib and its peers into .venv-bench"
	@.venv-bench/$(PIP) -r benchmarks/requirements.txt -e '.[expression,lab]'
	@.venv-bench/$(PIP) --no-deps -r benchmarks/requirements-no-deps.txt
	@touch $@

install: $(ALL)

# The studies --------------------------------------------------------------------------------------

STUDIES := $(basename $(notdir $(sort $(wildcard notebooks/[0-9]*.ipynb))))
LIBRARY := $(shell find kmlib data/bundled -name __pycache__ -prune -o -type f -print 2>/dev/null | grep -v ' ')
OF_USERS := $(filter yelp.dataset=% minimum.dataset=% dataset=%,$(subst ",,$(subst ',,$(value PARAMS))))
REPORTS := reports$(if $(value YELP)$(OF_USERS),/private)
RUNS := $(STUDIES:%=$(REPORTS)/%.ipynb)

# A study's executed notebook; that study as a paper; and all of them as one paper. Only a pattern
# rule can tell every version of make that one recipe writes two files.
$(RUNS): $(REPORTS)/%.ipynb: notebooks/%.ipynb $(LIBRARY) $(BASE)
	@$(RUN) -m kmlib.report run $@ $(SETTINGS)
	@$(if $(filter-out parameters FORCE,$?),touch $@)

$(REPORTS)/%.html $(REPORTS)/%.pdf: $(REPORTS)/%.ipynb
	@$(RUN) -m kmlib.report paper $(REPORTS)/$* $<

$(REPORTS)/repor%.html $(REPORTS)/repor%.pdf: $(RUNS)
	@$(RUN) -m kmlib.report paper $(REPORTS)/report $(RUNS)

# make cannot see parameters or the files that they name. So where there are some, or were some last
# time, the recipe always starts, and leaves the notebook untouched if its inputs are the same.
ifneq ($(call given,$(STUDY_PARAMETERS)),)
$(RUNS): parameters
else
$(shell grep -ls '"injected-parameters"' $(RUNS) /dev/null): FORCE
endif

# Finds a wrong name at once, and downloads or parses each data set only once.
parameters: $(BASE)
	@$(RUN) -m kmlib.report check $(SETTINGS)

ifeq ($(REPORTS),reports/private)
$(foreach name,report $(STUDIES),$(addprefix reports/$(name).,ipynb html pdf)): FORCE
	$(error results on your own users stay private: ask for reports/private/$(@F))
endif

# A user's own file gets a report of its own. The joint one is then made only if other data is named.
is_file = $(or $(findstring .,$(value $1)),$(findstring /,$(value $1)),$(word 2,$(value $1)), \
    $(wildcard $(value $1)))
OWN := $(if $(call is_file,GENETIC),own-genetic) $(if $(call is_file,PSYCHOLOGICAL),own-psychological)
OWN += $(if $(call given,DATA),own-table)
NAMED := $(foreach name,GENETIC PSYCHOLOGICAL,$(if $(call is_file,$(name)),,$(value $(name))))

report: $(OWN)
ifneq ($(if $(strip $(OWN)),$(strip $(NAMED) $(value YELP)),all),)
report: $(REPORTS)/report.html $(REPORTS)/report.pdf
	@echo "The report is $(REPORTS)/report.html and $(REPORTS)/report.pdf"
endif

own-genetic own-psychological: own-%: $(BASE)
	@$(RUN) -m kmlib.report own $* $(SETTINGS)

own-table: $(BASE)
	@$(RUN) -m kmlib report $(call option,--k=,K) $(value OPTIONS) -- $(call quoted,DATA)

# The rest -----------------------------------------------------------------------------------------

# Notebooks draw inline, whatever back end the shell asks for.
unexport MPLBACKEND

test: $(ALL)
	$(RUN) -m pytest --nbval --nbval-current-env tests notebooks

lint: $(ALL)
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

lab: $(LAB)
	$(RUN) -m jupyterlab notebooks/explore.ipynb --ServerApp.root_dir=.

notebooks: $(LAB)
	@$(RUN) -m kmlib.report refresh $(call option,,ONLY)

data: $(BASE)
	@$(RUN) -m kmlib.report fetch tcga dass

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(value BENCH)

clean:
	rm -rf build dist .mypy_cache .pytest_cache .ruff_cache
	rm -rf $(foreach in,reports reports/private,$(in)/.studies $(in)/report.html $(in)/report.pdf \
	    $(foreach name,$(STUDIES),$(addprefix $(in)/$(name).,ipynb html pdf)))
	find kmlib tests benchmarks -name __pycache__ -prune -exec rm -rf {} +
