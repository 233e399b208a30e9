// Package cavesson exports nothing. To embed the plugin host, import the package host; to write a harness, import
// guest-sdk/harness.
package cavesson

import (
	"embed"

	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// Only a package at the module's root can embed files from several of its folders.
//
//go:embed go.mod go.sum abi/*.go guest-sdk/harness/*.go guest-sdk/harnesstest/*.go
//go:embed host/*.go host/internal/*/*.go internal/base/digest/*.go internal/base/wasm/*.go internal/base/wasm/script/*.go internal/model/history/*.go
//go:embed README.md CHANGELOG.md docs/*.md docs/reference/*.md docs/reference/*.json abi/hooks.proto
//go:embed guest-sdk/rust/Cargo.toml guest-sdk/rust/src/*.rs
//go:embed python/cavesson/*.py python/cavesson/abi/*.py python/cavesson/harness/*.py python/cavesson/testing/*.py python/cavesson/reference.md
//go:embed all:examples/tasks examples/*.yaml examples/agents examples/loops/*.py examples/loops/seed
//go:embed examples/harnesses/*/main.go examples/harnesses/*/Cargo.toml examples/harnesses/*/src
//go:embed examples/python/pytest.ini examples/python/*/*.py examples/python/*/*.txt examples/python/*/*.sh
var source embed.FS

func init() { sdk.Source = source }
