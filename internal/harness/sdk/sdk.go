// Package sdk holds the guest SDK and the examples, which the binary carries so that nobody needs a checkout or a network.
package sdk

import "io/fs"

// Module is the Go module that the source belongs to.
const Module = "github.com/cavesson-dev/cavesson"

// Source is set by the module's root package, which users of this one import.
var Source fs.FS
