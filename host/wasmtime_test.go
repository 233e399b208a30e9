//go:build wasmtime

package host

func init() { engines = append(engines, "wasmtime") }
