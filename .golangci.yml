version: "2"
run:
  build-tags: [tools, data, wasmtime, peers]
linters:
  default: standard
  enable: [errorlint, misspell, unconvert]
  settings:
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
