# The built-in table of prices and traits, from the table in LiteLLM's package. To refresh it, set the release and
# today's date here, and run make prices. The package is only read: none of its code runs.

LITELLM_VERSION := 1.115.1
PRICES_DATE := 2027-01-01
LITELLM := $(abspath $(TOOLS))/litellm-$(LITELLM_VERSION)

TOOL_DEPS += $(LITELLM)/.downloaded
export CAVESSON_TEST_LITELLM := $(LITELLM)

.PHONY: prices
prices: $(LITELLM)/.downloaded
	CGO_ENABLED=0 go run ./internal/model/price/refresh "$(LITELLM)"/litellm-*.whl $(PRICES_DATE) internal/model/price/prices.yaml

$(LITELLM)/.downloaded: | $(HARBOR)/.installed
	rm -rf "$(LITELLM)"
	"$(HARBOR)/bin/python" -m pip download --quiet --no-deps --only-binary :all: --dest "$(LITELLM)" litellm==$(LITELLM_VERSION)
	touch "$@"
