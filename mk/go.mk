# The linters, and bubblewrap.

GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(abspath $(TOOLS))/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

PLAINGO := $(abspath $(TOOLS))/plaingo

# ./... leaves testdata out.
TEST_GUESTS = $(sort $(dir $(wildcard ./host/testdata/*/main.go ./internal/*/testdata/*/main.go ./internal/*/*/testdata/*/main.go ./guest-sdk/*/testdata/*/main.go)))

# The unused check does not know that go:wasmexport uses a function.
LINT_WASM = GOOS=wasip1 GOARCH=wasm $(GOLANGCI) run --disable unused

$(GOLANGCI):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

BWRAP_VERSION := 0.11.1
BWRAP := $(abspath $(TOOLS))/bubblewrap-$(BWRAP_VERSION)

TOOL_DEPS += $(BWRAP)/bin/bwrap
BENCH_DEPS += $(BWRAP)/bin/bwrap
TOOL_PATH := $(BWRAP)/bin:$(TOOL_PATH)

$(BWRAP)/bin/bwrap:
	rm -rf "$(BWRAP)"
	micromamba create --quiet --yes --prefix "$(BWRAP)" --override-channels --channel conda-forge bubblewrap=$(BWRAP_VERSION)
