//go:build !wasmtime

package engine

import "errors"

func wasmtimeCompiler() (Compiler, error) {
	return nil, errors.New("this program was built without wasmtime; build it with a C compiler at hand: " +
		"CGO_ENABLED=1 go build -tags wasmtime ./cmd/cavesson")
}
