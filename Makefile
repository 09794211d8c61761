# Each target installs what it needs into .venv. None needs ROS installed or anything sourced.

PYTHON ?= python$(file <.python-version)
VENV := .venv
BIN := $(VENV)/bin
DONE := $(VENV)/done
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# A sourced ROS install would mix its libraries and modules with those of the wheels.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH PYTHONPATH RMW_IMPLEMENTATION
export LD_LIBRARY_PATH := $(if $(ROS_DISTRO),,$(LD_LIBRARY_PATH))

NODES := $(DONE)/package $(DONE)/tf2_msgs $(DONE)/bond $(DONE)/ftm_msgs

# Runs every benchmarks/$(1)_*.py, even after a miss, and fails if any did.
run_all = status=0; for script in benchmarks/$(1)_*.py; do \
	$(BIN)/python -m benchmarks.$$(basename $$script .py) || status=1; done; exit $$status

.PHONY: setup demo test lint soak bench app test-app
.NOTPARALLEL:

# Where Python is told not to write bytecode, each command and node would compile its source anew.
setup: $(NODES) $(DONE)/test.txt
	@$(BIN)/python -m compileall -q ftm_localization

demo: $(NODES)
	@$(BIN)/ftm demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Only these two need Java.
app:
	@android/build.sh

test-app: app setup
	mvn --batch-mode --no-transfer-progress --file android --activate-profiles tests test
	FTM_APP=1 $(BIN)/pytest test/ros/test_app.py

soak: setup
	@$(call run_all,soak)

bench: setup $(DONE)/bench.txt
	@$(call run_all,bench)

$(DONE):
	@scripts/check_platform.sh $(PYTHON)
	@$(PYTHON) -m venv $(VENV)
	@mkdir $@

$(DONE)/%.txt: requirements/%.txt | $(DONE)
	@echo "Installing $<"
	@$(PIP) -r $<
	@touch $@

$(DONE)/package: setup.py package.xml $(DONE)/core.txt
	@echo "Installing ftm_localization"
	@$(PIP) --editable .
	@touch $@

$(DONE)/tf2_msgs $(DONE)/bond: $(DONE)/ros.txt
	@echo "Building $(@F)"
	@scripts/build_messages.sh scripts/$(@F) $(VENV)
	@touch $@

# The folders are listed too: they change when a file is added or removed.
$(DONE)/ftm_msgs: $(wildcard ftm_msgs/* ftm_msgs/*/*) $(DONE)/ros.txt
	@echo "Building ftm_msgs"
	@scripts/build_messages.sh ftm_msgs $(VENV)
	@touch $@
