# GEPA, OpenEvolve and ShinkaEvolve, to test the adapters and examples/loops. Only what those tests import comes with them.

LOOPS_PACKAGES := gepa==0.1.4 openevolve==0.4.1 shinka-evolve==0.0.7 \
	aiofiles==25.1.0 aiohappyeyeballs==2.7.1 aiohttp==3.14.5 aiosignal==1.4.0 annotated-types==0.8.0 anthropic==2.25.0 \
	anyio==4.16.0 attrs==26.1.0 backoff==2.2.1 certifi==2026.10.19.post1 cloudpickle==3.1.3 dacite==1.9.3 \
	docstring-parser==0.18.0 frozenlist==1.8.0 google-auth==2.63.7 google-genai==3.12.0 h11==0.16.0 httpcore2==2.18.2 \
	httpx2==2.18.2 hydra-core==1.3.2 idna==3.22 instructor==1.18.0 jiter==0.18.0 markdown-it-py==4.4.0 mdurl==0.1.2 \
	multidict==7.3.0 numpy==2.4.6 omegaconf==2.3.1 openai==3.76.1 opentelemetry-api==1.46.2 packaging==26.4 pandas==3.1.2 \
	propcache==0.5.4 psutil==7.2.2 pydantic==2.14.4 pydantic-core==2.50.5 pygments==2.21.1 python-dateutil==4.0.0 \
	python-dotenv==1.2.4 pyyaml==6.0.5 radon==6.0.1 rich==15.0.0 scipy==1.17.1 sniffio==1.3.1 tenacity==9.1.4 tqdm==4.70.2 \
	truststore==0.10.5 typing-extensions==4.16.0 typing-inspection==0.4.5 unidiff==1.0.1 websockets==17.4 yarl==1.25.1
# Hydra's parser has no wheel at this version.
LOOPS_CONDA := python=3.13 antlr-python-runtime=4.9.3
LOOPS := $(abspath $(TOOLS))/loops-$(firstword $(shell echo $(LOOPS_PACKAGES) $(LOOPS_CONDA) | cksum))

TOOL_DEPS += $(LOOPS)/.installed
export CAVESSON_TEST_LOOPS := $(LOOPS)/bin/python

$(LOOPS)/.installed:
	$(call install-python,$(LOOPS_CONDA),$(LOOPS_PACKAGES))

.PHONY: bench-evolve

# Measures our search, GEPA and OpenEvolve on simulated landscapes, and then the real command. docs/performance.md gives the method.
bench-evolve: $(LOOPS)/.installed
	@test -d "$(DATA)" || { echo "name the folder that holds terminal-bench-1.csv: make bench-evolve DATA=FOLDER" >&2; exit 2; }
	CAVESSON_DATA="$$(cd "$(DATA)" && pwd)" CGO_ENABLED=0 \
		go test -timeout 2h -tags "tools data" -run '^$$' -bench Share -benchtime 1x ./internal/evolve/landscape
	$(WITH_TOOLS) CGO_ENABLED=0 go test -timeout 2h -tags tools -run '^$$' -bench Landscapes -benchtime 1x ./cmd/cavesson
