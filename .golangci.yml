version: "2"
run:
  build-tags: [tools, data, wasmtime, peers]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]
  settings:
    # Imports point one way, with one rule for each group.
    depguard:
      rules:
        abi:
          list-mode: strict
          files: ["${config-path}/abi/*.go", "!$test"]
          allow: [$gostd]
        sdk:
          list-mode: strict
          files: ["${config-path}/guest-sdk/harness/*.go", "!$test"]
          allow: [$gostd, github.com/cavesson-dev/cavesson/abi]
        host:
          list-mode: lax
          files: ["${config-path}/host/**", "!$test"]
          allow: [github.com/cavesson-dev/cavesson/internal/base/digest, github.com/cavesson-dev/cavesson/internal/base/wasm]
          deny: [{pkg: github.com/cavesson-dev/cavesson/internal, desc: "host knows no agent, task or network"}]
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "!$test"]
          allow: [&base github.com/cavesson-dev/cavesson/internal/base]
          deny: &others [{pkg: github.com/cavesson-dev/cavesson/internal, desc: "a group imports only itself and the groups before it; see docs/architecture.md"}]
        sandbox:
          list-mode: lax
          files: ["${config-path}/internal/sandbox/**", "!$test"]
          allow: [*base, &sandbox github.com/cavesson-dev/cavesson/internal/sandbox]
          deny: *others
        model:
          list-mode: lax
          files: ["${config-path}/internal/model/**", "!$test"]
          allow: [*base, *sandbox, &model github.com/cavesson-dev/cavesson/internal/model]
          deny: *others
        task:
          list-mode: lax
          files: ["${config-path}/internal/task/**", "!$test"]
          allow: [*base, *sandbox, *model, &task github.com/cavesson-dev/cavesson/internal/task]
          deny: *others
        agent:
          list-mode: lax
          files: ["${config-path}/internal/agent/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, &agent github.com/cavesson-dev/cavesson/internal/agent]
          deny: *others
        trace:
          list-mode: lax
          files: ["${config-path}/internal/trace/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, &trace github.com/cavesson-dev/cavesson/internal/trace]
          deny: *others
        harness:
          list-mode: lax
          files: ["${config-path}/internal/harness/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, &harness github.com/cavesson-dev/cavesson/internal/harness]
          deny: *others
        trial:
          list-mode: lax
          files: ["${config-path}/internal/trial/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, *harness, &trial github.com/cavesson-dev/cavesson/internal/trial]
          deny: *others
        run:
          list-mode: lax
          files: ["${config-path}/internal/run/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, *harness, *trial, &run github.com/cavesson-dev/cavesson/internal/run]
          deny: *others
        compare:
          list-mode: lax
          files: ["${config-path}/internal/compare/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, *harness, *trial, *run, &compare github.com/cavesson-dev/cavesson/internal/compare]
          deny: *others
        evolve:
          list-mode: lax
          files: ["${config-path}/internal/evolve/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, *harness, *trial, *run, *compare, &evolve github.com/cavesson-dev/cavesson/internal/evolve]
          deny: *others
        report:
          list-mode: lax
          files: ["${config-path}/internal/report/**", "!$test"]
          allow: [*base, *sandbox, *model, *task, *agent, *trace, *harness, *trial, *run, *compare, *evolve, &report github.com/cavesson-dev/cavesson/internal/report]
          deny: *others
        readers:
          files: ["${config-path}/internal/compare/**", "${config-path}/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/cavesson-dev/cavesson/internal/run$, desc: "read a run through runfolder"}
    errorlint:
      errorf: false # %v hides a cause on purpose
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
