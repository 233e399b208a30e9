//go:build carry_python

package python

import _ "embed"

// `make dist` supplies this file, which is never committed.
//
//go:embed python.wasm
var embedded []byte

func init() { carried = embedded }
