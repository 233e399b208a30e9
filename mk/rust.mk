# The Rust toolchain, and the checks of the Rust SDK.

RUST_VERSION := 1.96.0
RUST := $(abspath $(TOOLS))/rust-$(RUST_VERSION)
RUST_CRATES := guest-sdk/rust examples/harnesses/loop-breaker host/testdata/conformance-rust
CARGO := PATH="$(RUST)/bin:$$PATH" CARGO_TARGET_DIR="$(abspath $(TOOLS))/rust-target" CARGO_TERM_QUIET=true CARGO_NET_OFFLINE=true cargo

TOOL_DEPS += $(RUST)/.installed
TOOL_PATH := $(RUST)/bin:$(TOOL_PATH)

# conda-forge's rust holds cargo, clippy and rustfmt. The stamp keeps a broken-off install from counting.
$(RUST)/.installed:
	@command -v micromamba >/dev/null || { echo "installing Rust needs micromamba on PATH; install it and try again" >&2; exit 1; }
	rm -rf "$(RUST)"
	micromamba create --yes --quiet --prefix "$(RUST)" --override-channels --channel conda-forge \
		rust=$(RUST_VERSION) rust-std-wasm32-unknown-unknown=$(RUST_VERSION)
	touch "$@"

.PHONY: lint-rust test-rust

lint-rust: $(RUST)/.installed
	set -e; for crate in $(RUST_CRATES); do \
		$(CARGO) fmt --check --manifest-path $$crate/Cargo.toml; \
		$(CARGO) clippy --manifest-path $$crate/Cargo.toml --all-targets -- -D warnings; \
		$(CARGO) clippy --manifest-path $$crate/Cargo.toml --target wasm32-unknown-unknown -- -D warnings; \
	done

test-rust: $(RUST)/.installed
	set -e; for crate in $(RUST_CRATES); do $(CARGO) test --manifest-path $$crate/Cargo.toml; done
