// Package cavesson exports nothing. To embed the plugin host, import the package host; to write a harness, import
// guest-sdk/harness.
package cavesson

import (
	"embed"

	"github.com/cavesson-dev/cavesson/internal/sdk"
)

// Only a package at the module's root can embed files from several of its folders.
//
//go:embed abi/*.go guest-sdk/harness/*.go
var source embed.FS

func init() { sdk.Source = source }
