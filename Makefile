TOOLS := .tools
DEMO_OUT ?= demo-run

# The files in mk/ add what the targets below install, and the folders that they put on PATH.
TOOL_DEPS :=
DATA_DEPS :=
BENCH_DEPS :=
TOOL_PATH :=

.PHONY: build demo demo-evolve tools test test-all test-fence test-one-id test-race test-data lint bench clean

build:
	CGO_ENABLED=0 go build -o bin/cavesson ./cmd/cavesson

include mk/*.mk

WITH_TOOLS = PATH="$(TOOL_PATH)$$PATH" CAVESSON_PYTHON_WHEEL="$(PYTHON_WHEEL)"

# Many slow tests wait for a timeout or a process, so more of them run at once than a small machine has cores.
OVERLAP ?= -p 3 -parallel 4

# Go starts packages in the order given. Started last, these would leave a core idle at the end.
SLOWEST := ./internal/run ./cmd/cavesson

# Compares the examples with the bare agent. It replaces only a run that lies in the default folder.
demo: build
	if [ -f demo-run/run.json ] && [ "$(DEMO_OUT)" = demo-run ]; then rm -rf demo-run; fi
	bin/cavesson run --harness none \
		--harness examples/harnesses/briefing --harness examples/harnesses/second-look --harness examples/harnesses/clip \
		--grant exec --tasks examples/tasks --model scripted/examples/demo-model.yaml --out "$(DEMO_OUT)"

# Evolves a harness with a scripted proposer and a scripted model.
demo-evolve: build
	if [ -f demo-evolution/evolution.json ]; then rm -rf demo-evolution; fi
	bin/cavesson evolve --from examples/harnesses/clip --tasks examples/tasks --split-seed 6 --iterations 3 --out demo-evolution \
		--model scripted/examples/demo-model.yaml --proposer-model scripted/examples/demo-proposer.yaml

# Needs only Go, on Linux.
test:
	CGO_ENABLED=0 go test $(SLOWEST) ./...

# Installs what test-all needs.
tools: $(TOOL_DEPS)

# Adds Rust, Python, wasmtime, bubblewrap, the real agents, Harbor, a Debian image and the slow tests.
# docs/architecture.md says what it needs. wasmtime is slow to link, so only the tests that it can affect are built with it.
test-all: $(TOOL_DEPS) test-rust test-python test-python-examples
	$(WITH_TOOLS) CGO_ENABLED=0 go test $(OVERLAP) -timeout 30m -tags tools $(SLOWEST) $$(go list -tags tools ./... | grep -v /cavesson/host)
	$(WITH_TOOLS) CGO_ENABLED=1 go test -tags "tools wasmtime" ./host/...
	CGO_ENABLED=1 go test -tags wasmtime -run 'WithoutOurLibraries|AnywhereInTheImage' ./internal/run
	go -C bench test -run '^$$' -bench . -benchtime 1x

# The packages that share memory between goroutines. The slowest come first, so that the others run beside them.
RACE_PACKAGES := ./internal/run ./internal/run/cluster ./internal/evolve ./internal/run/replay ./internal/run/runfolder ./host \
	./internal/evolve/eval ./internal/evolve/records \
	./internal/base/... ./internal/model/... ./internal/sandbox/... ./internal/agent/builtin ./internal/task/image ./internal/trial/... ./internal/report

# These files' tests are about what a fence or a grading decides, whose own packages are above, or about what a run's settings
# and records say. Each trial takes a second under the detector.
RACE_SKIPPED := $(addprefix internal/run/,$(addsuffix _test.go,changes cheats confine doubts image named_reward screen services_cheats \
	services_controls services_guess tampering users blame files isolation machine masking network oldprice outguard receipt redraw \
	sandbox shell storekey taskcheck))

test-race:
	CGO_ENABLED=1 go test $(OVERLAP) -race -timeout 20m \
		-skip "^($$(sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' $(RACE_SKIPPED) | paste -sd'|'))$$" $(RACE_PACKAGES)

# The part of test-all that differs between root and an ordinary user, who needs subordinate ids for it.
test-fence: $(BWRAP)/bin/bwrap $(AGENTS)/.installed $(DEBIAN)/rootfs.tar $(DEBIAN_USERS)/rootfs.tar
	$(WITH_TOOLS) CGO_ENABLED=0 go test -tags tools ./internal/sandbox/fence/... ./internal/sandbox/probe
	$(WITH_TOOLS) CGO_ENABLED=0 go test $(OVERLAP) -tags tools -run 'TestLikeDocker|TheWrapperKeeps|TheExamplesAnswers' $(LIKE_DOCKER)

LIKE_DOCKER = $(filter-out ./internal/sandbox/fence/ ./internal/sandbox/probe/, \
	$(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestLikeDocker' ./cmd ./internal))))

# The part of test-all that differs for an ordinary user who has no subordinate ids.
test-one-id: $(DEBIAN)/rootfs.tar $(DEBIAN_USERS)/rootfs.tar
	CGO_ENABLED=0 go test -tags tools -run 'TestDebian' ./internal/run

# Reads HumanEval.jsonl.gz, terminal-bench-1.csv, sympy-episodes.jsonl.gz and wasm-spec-2.0.tar.gz from the folder DATA.
test-data: $(DATA_DEPS)
	@test -d "$(DATA)" || { echo "name the data's folder: make test-data DATA=FOLDER" >&2; exit 2; }
	$(WITH_TOOLS) CAVESSON_DATA="$$(cd "$(DATA)" && pwd)" CGO_ENABLED=1 \
		go test -tags "data wasmtime" -count 1 -v -run 'HumanEval$$|Spec|TerminalBench|RealEpisodes' \
		./internal/run ./internal/run/sympy ./internal/compare ./internal/evolve/planning ./internal/trace/audit ./host/internal/spectest

lint: $(GOLANGCI) lint-rust lint-python
	CGO_ENABLED=1 go vet -tags "tools data wasmtime" ./...
	go build -o $(PLAINGO) ./mk/plaingo
	CGO_ENABLED=1 go vet -vettool $(PLAINGO) -tags "tools data wasmtime" ./... $(TEST_GUESTS)
	go -C bench vet -vettool $(PLAINGO) -tags peers .
	go build -o $(TYPECHECK) ./mk/typecheck
	GOOS=darwin $(TYPECHECK) ./...
	GOOS=windows $(TYPECHECK) ./abi/... ./host/... ./guest-sdk/...
	GOOS=wasip1 GOARCH=wasm go vet ./guest-sdk/harness
	CGO_ENABLED=1 $(GOLANGCI) run ./... $(TEST_GUESTS)
	$(LINT_WASM) ./guest-sdk/harness
	cd bench && $(GOLANGCI) run . && $(LINT_WASM) ./testdata/*/

# docs/performance.md gives the method and the figures.
bench: $(BENCH_DEPS)
	$(WITH_TOOLS) CGO_ENABLED=0 go test -p 1 -timeout 1h -tags tools -run '^$$' -bench . -benchtime 3s ./internal/run ./internal/sandbox ./internal/sandbox/fence ./internal/sandbox/limit ./internal/trial/gateway ./internal/trial/oracle ./internal/harness/build
	CGO_ENABLED=0 go test -p 1 -timeout 1h -run '^$$' -bench . -benchtime 1x ./internal/compare ./internal/run/race ./internal/report ./internal/evolve \
		./internal/run/replay ./internal/run/cluster ./internal/task/checkpoint ./cmd/cavesson
	CGO_ENABLED=0 go test -run '^$$' -bench . -benchtime 1x ./host
	CGO_ENABLED=0 go -C bench test -run '^$$' -bench Hosts -benchtime 10s
	$(WITH_TOOLS) go -C bench test -timeout 1h -tags peers -run '^$$' -bench 'FenceStart|TrialCost|LongEpisode' -benchtime 1x

clean:
	rm -rf bin dist demo-run demo-evolution $(TOOLS)
