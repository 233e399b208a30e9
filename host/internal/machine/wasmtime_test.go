//go:build wasmtime

package machine_test

func init() { engines = append(engines, "wasmtime") }
