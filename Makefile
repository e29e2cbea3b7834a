# Every target installs what it needs, under .venv and .tools. It takes Python 3.11 or later.
PYTHON ?= python3
SAM_VERSION := 1.170.0
CHECKOV_VERSION := 3.4.5
RUNTIME_CLIENT_VERSION := 4.2.2

BIN := .venv/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode
SAM := .tools/sam/bin/sam
FIND_LAMBDA_PYTHON := scripts/lambda-python.sh $(UV) $(CURDIR)/.tools/python
# For tools that must never reach a real account.
NO_AWS := env -u AWS_PROFILE -u AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing \
	AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true

export SAM_CLI_TELEMETRY := 0
export __SAM_CLI_APP_DIR := $(CURDIR)/.tools/sam

.PHONY: help demo test lint test-stack bench template schema build local pins
.DELETE_ON_ERROR:

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{printf "make %-11s %s\n", $$1, $$2}'

demo: .venv/.demo ## Run the whole cloud flow on this machine
	@$(BIN)/tablefeed demo

test: lint ## Run the linters and the tests
	$(NO_AWS) $(BIN)/pytest --numprocesses=auto --maxprocesses=8

lint: .venv/.dev .tools/sam/.$(SAM_VERSION) ## Check style, types, imports and the template
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NO_AWS) $(SAM) validate --lint
	$(NO_AWS) .tools/sam/bin/python -m scripts.transform > .tools/transformed.json
	$(NO_AWS) .tools/sam/bin/cfn-lint .tools/transformed.json

test-stack: .venv/.dev .tools/sam/.$(SAM_VERSION) .tools/checkov/.$(CHECKOV_VERSION) .tools/runtime/.$(RUNTIME_CLIENT_VERSION) ## Scan the template, then test what sam build and a wheel hold
	$(NO_AWS) CKV_SKIP_PACKAGE_UPDATE_CHECK=true .tools/checkov/bin/checkov --skip-download --quiet --compact \
		--framework cloudformation --file template.yaml
	$(NO_AWS) $(BIN)/pytest -m built

bench: .venv/.dev .tools/peers/.installed ## Time tablefeed beside its peers; ARGS=--help lists the options
	@LAMBDA_PYTHON=$$($(FIND_LAMBDA_PYTHON)) $(NO_AWS) $(BIN)/python -m benchmarks $(ARGS)

template: .venv/.base ## Write the pipelines' schedules, parameters and alarms into template.yaml
	@$(BIN)/python -m scripts.template

schema: .venv/.base ## Write docs/pipeline.schema.json from the pipeline model
	@$(BIN)/python -m scripts.schema

build: template .tools/sam/.$(SAM_VERSION) ## Run make template, then sam build
	$(SAM) build

local: .venv/.demo ## Keep Postgres and a stand-in for AWS running, for sam local invoke
	@$(BIN)/python -m scripts.local $(LISTEN)

pins: $(UV) ## Pin new dependencies in constraints.txt; UPGRADE=1 moves the others too
	$(UV) pip compile --quiet --universal --python-version=3.11 --no-header --no-annotate $(if $(UPGRADE),--upgrade) \
		--all-extras --group=dev --output-file=constraints.txt pyproject.toml

# sam build calls this for the layer and each function.
build-%: .venv/.base
	@python=$$($(FIND_LAMBDA_PYTHON)) && LAMBDA_PYTHON=$$python $(BIN)/python -m scripts.build $* "$(ARTIFACTS_DIR)"

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tablefeed needs Python 3.11 or later. Run  make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/.base: WANTED := --editable .
.venv/.demo: WANTED := --editable '.[demo]'
.venv/.dev: WANTED := --editable '.[demo]' --group dev
.venv/.base .venv/.demo .venv/.dev: pyproject.toml constraints.txt | $(UV)
	$(INSTALL) --python $(BIN)/python --constraints constraints.txt $(WANTED)
	@touch $@

# These tools pin libraries that tablefeed also uses, so each has an environment of its own.
define install-tool
	$(UV) venv --quiet --clear --python "$(1)" $(@D)
	$(INSTALL) --python $(@D)/bin/python $(2)
	@touch $@
endef

.tools/sam/.$(SAM_VERSION): | $(UV)
	$(call install-tool,$(BIN)/python,aws-sam-cli==$(SAM_VERSION))
	@# The version is pinned, so SAM need never look for a newer one.
	@echo '{"lastVersionCheck": 9999999999.0}' > $(@D)/metadata.json

.tools/checkov/.$(CHECKOV_VERSION): | $(UV)
	$(call install-tool,$$($(FIND_LAMBDA_PYTHON)),checkov==$(CHECKOV_VERSION))

.tools/runtime/.$(RUNTIME_CLIENT_VERSION): | $(UV)
	$(call install-tool,$$($(FIND_LAMBDA_PYTHON)),awslambdaric==$(RUNTIME_CLIENT_VERSION))

.tools/peers/.installed: benchmarks/peers/requirements.in | $(UV)
	$(call install-tool,$(BIN)/python,--requirements $<)
