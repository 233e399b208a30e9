# The tests of the Python package, and the linters of all Python source.

# The oldest Python that the package supports. The adapters' tests run it under a newer one.
PYTEST_PACKAGES := pytest==9.2.0 exceptiongroup==1.3.2 iniconfig==2.3.1 packaging==26.4 pluggy==1.7.0 pygments==2.21.1 \
	tomli==2.5.0 typing-extensions==4.16.0 flit-core==4.2.0
PYTEST_CONDA := python=3.10
PYTEST := $(abspath $(TOOLS))/python-test-$(firstword $(shell echo $(PYTEST_PACKAGES) $(PYTEST_CONDA) | cksum))

PYLINT_PACKAGES := ruff==0.17.8 mypy==2.5.0 ast-serialize==0.13.1 librt==0.17.0 mypy-extensions==1.2.0 pathspec==1.1.1 \
	typing-extensions==4.16.0
PYLINT_CONDA := python=3.13
PYLINT := $(abspath $(TOOLS))/python-lint-$(firstword $(shell echo $(PYLINT_PACKAGES) $(PYLINT_CONDA) | cksum))

# What the interpreter is made from, for the tests that have no network.
PYTHON_PIN := $(shell sed -n 's/.*"sha256:\(.\{12\}\).*/\1/p' internal/harness/python/wheel.go)
PYTHON_WHEEL := $(abspath $(TOOLS))/python-wheel-$(PYTHON_PIN)/python.whl

TOOL_DEPS += $(PYTEST)/.installed $(PYTHON_WHEEL)
DATA_DEPS += $(PYTHON_WHEEL)
BENCH_DEPS += $(PYTHON_WHEEL)
bench-evolve: $(PYTHON_WHEEL)
export CAVESSON_TEST_PYTHON := $(PYTEST)/bin/python

# install-python makes an environment in the target's folder. Its arguments are the packages from conda-forge, and those from PyPI.
define install-python
@command -v micromamba >/dev/null || { echo "installing Python's packages needs micromamba on PATH; install it and try again" >&2; exit 1; }
rm -rf "$(@D)"
micromamba create --quiet --yes --prefix "$(@D)" --override-channels --channel conda-forge $(1) pip
"$(@D)/bin/python" -m pip install --quiet --no-deps --no-compile --only-binary :all: --root-user-action ignore $(2)
touch "$@"
endef

$(PYTEST)/.installed:
	$(call install-python,$(PYTEST_CONDA),$(PYTEST_PACKAGES))

$(PYLINT)/.installed:
	$(call install-python,$(PYLINT_CONDA),$(PYLINT_PACKAGES))

$(PYTHON_WHEEL):
	mkdir -p "$(@D)"
	CGO_ENABLED=0 go run ./mk/interpreter -wheel "$(@D)"

.PHONY: test-python test-python-examples lint-python

# The cache that the Go tests use too.
WITH_TEST_CACHE = $(WITH_TOOLS) CAVESSON_CACHE_DIR="$${XDG_CACHE_HOME:-$$HOME/.cache}/cavesson-test"

# The first step prepares and compiles the interpreter, once for all tests. PYTEST_ARGS='-k client' runs only some.
test-python: build $(PYTEST)/.installed $(PYTHON_WHEEL)
	$(WITH_TEST_CACHE) bin/cavesson check examples/loops/seed
	cd python && $(WITH_TEST_CACHE) CAVESSON_BINARY="$(abspath bin/cavesson)" "$(PYTEST)/bin/python" -m pytest -q -p no:cacheprovider $(PYTEST_ARGS)

test-python-examples: build $(PYTEST)/.installed $(PYTHON_WHEEL)
	$(WITH_TEST_CACHE) CAVESSON_BINARY="$(abspath bin/cavesson)" PYTHONPATH=python "$(PYTEST)/bin/python" -B -m pytest -q -p no:cacheprovider examples/python

RUFF_FLAGS = --no-cache --config python/pyproject.toml
MYPY = "$(PYLINT)/bin/mypy" --config-file python/pyproject.toml --cache-dir "$(PYLINT)/cache" --python-executable "$(PYTEST)/bin/python"

lint-python: $(PYLINT)/.installed $(PYTEST)/.installed
	"$(PYLINT)/bin/ruff" check $(RUFF_FLAGS) .
	"$(PYLINT)/bin/ruff" format $(RUFF_FLAGS) --check .
	$(MYPY) python/cavesson examples/loops/*.py internal/evolve/landscape/*.py internal/task/templates/humaneval/*.py
	for example in examples/python/*/; do $(MYPY) --exclude test_ "$$example" || exit; done
	$(MYPY) --python-version 3.14 --platform wasi internal/harness/python/runtime
	$(MYPY) --ignore-missing-imports bench/runners/*.py
