//go:build !wasm

package harness

// Outside WebAssembly the package compiles, for editors and tests, but no host calls it.
var _, _ = describe, dispatch

func exchange([]byte) []byte {
	panic("effects work only in a built harness; use `cavesson check` or package harnesstest")
}
