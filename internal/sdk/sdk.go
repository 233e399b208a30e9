// Package sdk holds the source of the guest SDK, which the binary carries so that a build needs no network.
package sdk

import "io/fs"

// Module is the Go module that the source belongs to.
const Module = "github.com/cavesson-dev/cavesson"

// Source is set by the module's root package, which users of this one import.
var Source fs.FS
