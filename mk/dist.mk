# The release archives and wheels. One commit and one Go give the same bytes.

DIST ?= dist
DIST_SYSTEMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST_FLAGS ?= -trimpath
RELEASE = $(shell sed -n 's/^const Release = "\(.*\)"/\1/p' internal/base/version/version.go)

# The licences of what the Python interpreter holds. The test of a release has no network, so they are among the tools.
PYTHON_LICENCES := $(abspath $(TOOLS))/python-licences-$(firstword $(shell cat mk/licences/*.go internal/harness/python/wheel.go | cksum)).txt

TOOL_DEPS += $(PYTHON_LICENCES)
export CAVESSON_TEST_LICENCES := $(PYTHON_LICENCES)

$(PYTHON_LICENCES):
	mkdir -p "$(@D)"
	CGO_ENABLED=0 go run ./mk/licences > "$@.part"
	mv "$@.part" "$@"

.PHONY: dist
dist: $(PYTHON_LICENCES)
	mkdir -p "$(DIST)"
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	CGO_ENABLED=0 go run ./mk/interpreter "$$work"; \
	cp "$(PYTHON_LICENCES)" "$$work/licences.txt"; \
	for system in $(DIST_SYSTEMS); do \
		mk/archive.sh "$(DIST)" "cavesson-$(RELEASE)-$$system" "$${system%-*}" "$${system#*-}" "$$work" $(DIST_FLAGS) >> "$$work/names"; \
	done; \
	cd "$(DIST)"; xargs sha256sum < "$$work/names" > SHA256SUMS
