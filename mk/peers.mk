# The sandboxes that the fence's start-up is measured against, and the runners that a whole trial is.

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

RUNNERS_PACKAGES := inspect-ai==0.3.298 mini-swe-agent==2.4.6 \
	agent-client-protocol==1.1.0 aiobotocore==3.10.0 aiohappyeyeballs==2.7.1 aiohttp==3.14.5 aioitertools==0.13.0 \
	aiosignal==1.4.0 annotated-doc==0.0.7 annotated-types==0.8.0 anyio==4.16.0 attrs==26.1.0 beautifulsoup4==4.15.0 \
	boto3==1.43.117 botocore==1.43.117 cachetools==7.3.6 certifi==2026.10.19.post1 charset-normalizer==3.5.3 click==8.5.1 \
	datasets==5.2.0 debugpy==1.8.23 dill==0.4.1 docstring-parser==0.18.0 fastapi==0.168.5 fastuuid==0.14.0 filelock==4.7.0 \
	frozenlist==1.8.0 fsspec==2026.6.0 h11==0.16.0 h2==4.4.1 hf-xet==1.8.2 hpack==4.2.0 httpcore2==2.18.2 httpcore==1.0.9 \
	httpx2==2.18.2 httpx==0.29.0 huggingface-hub==2.8.0 hyperframe==6.2.1 idna==3.22 ijson==3.6.0 importlib-metadata==8.9.0 \
	jinja2==3.1.6 jiter==0.21.0 jmespath==1.1.0 jsonlines==4.0.0 jsonpatch==1.49 jsonpath-ng==1.18.0 jsonpointer==3.13 \
	jsonref==1.1.0 jsonschema-specifications==2025.9.1 jsonschema==4.26.0 linkify-it-py==2.2.3 litellm==1.114.2 \
	markdown-it-py==4.4.0 markupsafe==3.0.4 mdit-py-plugins==0.8.0 mdurl==0.1.2 mmh3==5.3.2 multidict==7.3.0 \
	multiprocess==0.70.19 nest-asyncio2==1.7.4 numpy==2.5.5 openai==3.76.1 opentelemetry-api==1.46.2 packaging==26.4 \
	pandas==3.1.2 pathlib-abc==0.5.2 platformdirs==4.16.0 prompt-toolkit==3.0.53 propcache==0.5.4 psutil==7.2.2 pyarrow==27.0.0 \
	pydantic-core==2.50.5 pydantic-settings==2.16.4 pydantic==2.14.4 pygments==2.21.1 python-dateutil==2.9.0.post0 \
	python-dotenv==1.2.4 pyyaml==6.0.5 referencing==0.37.0 regex==2026.12.23 requests==2.34.2 rich==15.0.0 rpds-py==2026.12.2 \
	s3fs==2026.6.0 s3transfer==0.19.5 semver==3.2.2 shellingham==1.5.4 shortuuid==1.0.13 six==1.17.0 sniffio==1.3.1 \
	soupsieve==4.1.6 starlette==1.11.2 tenacity==9.2.1 textual==8.2.8 tiktoken==0.14.0 tokenizers==0.23.3 tqdm==4.70.2 \
	truststore==0.10.5 typer==0.29.5 typing-extensions==4.16.0 typing-inspection==0.4.5 universal-pathlib==0.3.11 urllib3==2.8.1 \
	uvicorn==0.58.0 wcwidth==0.9.6 wrapt==2.5.2 xxhash==4.1.0 yarl==1.25.1 zipfile-zstd==0.0.4 zipp==4.1.2 zstandard==0.26.0
RUNNERS_CONDA := python=3.13
RUNNERS := $(abspath $(TOOLS))/runners-$(firstword $(shell echo $(RUNNERS_PACKAGES) $(RUNNERS_CONDA) | cksum))

BENCH_DEPS += $(RUNNERS)/.compiled
export CAVESSON_TEST_RUNNERS := $(RUNNERS)/bin/python

$(RUNNERS)/.installed:
	$(call install-python,$(RUNNERS_CONDA),$(RUNNERS_PACKAGES))

# As pip would for a user, so that no start pays for compiling.
$(RUNNERS)/.compiled: $(RUNNERS)/.installed
	"$(RUNNERS)/bin/python" -m compileall -qq -j 0 "$(RUNNERS)"/lib/python3.*/site-packages
	touch "$@"
