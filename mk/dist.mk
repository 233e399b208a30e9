# The release archives. One commit and one Go give the same bytes.

DIST ?= dist
DIST_SYSTEMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST_FLAGS ?= -trimpath
RELEASE = $(shell sed -n 's/^const Release = "\(.*\)"/\1/p' internal/base/version/version.go)

.PHONY: dist
dist:
	mkdir -p "$(DIST)"
	set -e; for system in $(DIST_SYSTEMS); do mk/archive.sh "$(DIST)" "cavesson-$(RELEASE)-$$system" "$${system%-*}" "$${system#*-}" $(DIST_FLAGS); done
	cd "$(DIST)" && sha256sum $(DIST_SYSTEMS:%=cavesson-$(RELEASE)-%.tar.gz) > SHA256SUMS
