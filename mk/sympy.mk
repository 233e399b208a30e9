# A layer for the Debian image that has git, laid out as SWE-bench's images are: SymPy as a git repository at /testbed, and a Python of its time.

SYMPY_VERSION := 1.8
SYMPY_PACKAGES := mpmath==1.3.0
SYMPY_CONDA := python=3.9 setuptools wheel
SYMPY := $(abspath $(TOOLS))/sympy-$(firstword $(shell echo $(SYMPY_VERSION) $(SYMPY_PACKAGES) $(SYMPY_CONDA) | cksum))
SYMPY_DEPS := $(SYMPY)/layer.tar $(DEBIAN_USERS)/rootfs.tar

DATA_DEPS += $(SYMPY_DEPS)
export CAVESSON_TEST_SYMPY := $(SYMPY)/layer.tar

$(SYMPY)/python/.installed:
	$(call install-python,$(SYMPY_CONDA),$(SYMPY_PACKAGES))

# No release of SymPy has bin/test, so ours stands in. As in SWE-bench, the repository has no compiled files, so the first import writes hundreds.
$(SYMPY)/layer.tar: $(SYMPY)/python/.installed
	rm -rf "$(SYMPY)/testbed"
	mkdir "$(SYMPY)/testbed"
	"$(SYMPY)/python/bin/python" -m pip download --quiet --no-deps --no-binary sympy --no-build-isolation --dest "$(SYMPY)" sympy==$(SYMPY_VERSION)
	tar -xf "$(SYMPY)/sympy-$(SYMPY_VERSION).tar.gz" -C "$(SYMPY)/testbed" --strip-components 1 --no-same-owner
	install internal/run/sympy/testdata/test.py "$(SYMPY)/testbed/bin/test"
	echo /testbed > "$$(echo "$(SYMPY)"/python/lib/python3.9/site-packages)/testbed.pth"
	cd "$(SYMPY)/testbed" && echo __pycache__ > .gitignore && export GIT_CONFIG_GLOBAL=/dev/null && \
		git init -q --template= && git add -A && git -c gc.auto=0 -c user.name=SymPy -c user.email=sympy@example.com commit -qm $(SYMPY_VERSION) && git gc -q
	tar -cf "$@.part" -C "$(SYMPY)" --owner=0 --group=0 --mode=go=rX --exclude=python/include --exclude=python/share --exclude='*.a' python testbed
	mv "$@.part" "$@"

# docs/performance.md and docs/reference/gateway.md give the methods and the figures. SYMPY_FLAGS='-episodes 3' plays fewer.
.PHONY: bench-sympy bench-sympy-agents
bench-sympy: SYMPY_BENCH := Sharing|Recording
bench-sympy-agents: SYMPY_BENCH := Agents
bench-sympy-agents: $(AGENTS)/.installed
bench-sympy bench-sympy-agents: $(SYMPY_DEPS)
	@test -d "$(DATA)" || { echo "name the data's folder: make $@ DATA=FOLDER" >&2; exit 2; }
	$(WITH_TOOLS) CAVESSON_DATA="$$(cd "$(DATA)" && pwd)" CGO_ENABLED=0 \
		go test ./internal/run/sympy -tags data -timeout 6h -v -run '^$$' -bench '$(SYMPY_BENCH)' -benchtime 1x $(SYMPY_FLAGS)
