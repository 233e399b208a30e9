// Package sdk holds the guest SDK and the examples, which the binary carries so that nobody needs a checkout or a network.
package sdk

import "io/fs"

// Module is the path of the Go module that [Source] belongs to.
const Module = "github.com/cavesson-dev/cavesson"

// Source holds the embedded files, by their paths in the repository. Only the module's root package can embed them, so
// it sets this variable, and a program that reads Source must import that package.
var Source fs.FS
