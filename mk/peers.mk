# The sandboxes that the fence's start-up is measured against.

CODEX_PEER_VERSION := 0.177.3
SRT_VERSION := 0.0.84
SRT_NEEDS := nodejs=24.16.0 ripgrep=15.2.0 socat=1.8.1.3
PEERS := $(abspath $(TOOLS))/peers-codex-$(CODEX_PEER_VERSION)-srt-$(SRT_VERSION)

BENCH_DEPS += $(PEERS)/.installed
TOOL_PATH := $(PEERS)/bin:$(TOOL_PATH)

# The links have names of their own, so that the benchmark can never pick up a user's codex, and no other test this one.
$(PEERS)/.installed:
	@for tool in npm micromamba; do command -v $$tool >/dev/null || { echo "installing the peers needs $$tool on PATH; install it and try again" >&2; exit 1; }; done
	rm -rf "$(PEERS)"
	mkdir -p "$(PEERS)/bin"
	npm install --prefix "$(PEERS)" --ignore-scripts --no-audit --no-fund --save-exact \
		@openai/codex@$(CODEX_PEER_VERSION) @anthropic-ai/sandbox-runtime@$(SRT_VERSION)
	micromamba create --quiet --yes --prefix "$(PEERS)/helpers" --override-channels --channel conda-forge $(SRT_NEEDS)
	ln -s ../node_modules/.bin/srt "$(PEERS)/bin/peer-srt"
	ln -s "$$(find "$(PEERS)/node_modules/@openai" -type f -name codex)" "$(PEERS)/bin/peer-codex"
	touch "$@"
