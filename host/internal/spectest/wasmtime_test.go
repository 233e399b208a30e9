//go:build data && wasmtime

package spectest

func init() { engines = append(engines, "wasmtime") }
