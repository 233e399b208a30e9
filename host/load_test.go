package host

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/wasi"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

func TestEachMistakeHasItsMessage(t *testing.T) {
	good := tiny(code()).Encode()
	if err := play(good, Config{}); err != nil {
		t.Fatalf("the control: %v", err)
	}
	importing := func(module, name string) []byte {
		return changed(tiny(code()), func(m *wasm.Module) { m.Imports[fnRead] = wasm.Import{Module: module, Name: name} })
	}
	for want, binary := range map[string][]byte{
		"the file is empty":                nil,
		"truncated":                        good[:len(good)-3],
		"not a WebAssembly module":         []byte("#!/bin/sh\n"),
		"WebAssembly text":                 []byte("(module)"),
		"this is a Wasm component":         []byte("\x00asm\x0d\x00\x01\x00"),
		"larger than the limit of 32 MiB":  append(bytes.Clone(good), make([]byte, MaxModuleBytes)...),
		"-buildmode=c-shared":              goGuest(t, "faulty", "-buildmode=exe"),
		"from init, not from main":         goGuest(t, "inmain"),
		"it registers no hook (it does":    []byte(wasm.Header),
		`imports "system" from "env"`:      importing("env", "system"),
		`imports "thread_spawn" from`:      importing(wasi.Module, "thread_spawn"),
		`"fd_write" with the wrong type`:   importing(wasi.Module, "fd_write"),
		`"cavesson_v2", so it was built`:   importing("cavesson_v2", "read"),
		"newer ABI than this host's":       describing(&abi.Manifest{Revision: abi.Revision + 1, Hooks: []abi.Hook{abi.HookStart}}),
		"upgrade cavesson":                 describing(&abi.Manifest{Hooks: []abi.Hook{99}}),
		"but not the before_tool hook":     describing(&abi.Manifest{Hooks: []abi.Hook{abi.HookStart}, Tools: []abi.Tool{{Name: "a"}}}),
		"its manifest cannot be read":      changed(tiny(code()), func(m *wasm.Module) { m.Data[0].Bytes = []byte{0xff, 0xff, 0xff} }),
		"does not export its memory":       changed(tiny(code()), func(m *wasm.Module) { m.Exports = m.Exports[1:] }),
		"cavesson_hook is missing or has":  changed(tiny(code()), func(m *wasm.Module) { m.Exports[2].Index = fnDescribe }),
		"the limit is 262144 KiB":          changed(tiny(code()), func(m *wasm.Module) { m.Memory.Min = 4097 }),
		`start with "cavesson:" are the h`: changed(tiny(code()), func(m *wasm.Module) { m.Exports = append(m.Exports, wasm.Export{Name: "cavesson:fuel"}) }),
	} {
		t.Run(want, func(t *testing.T) {
			wantFault(t, play(binary, Config{CacheDir: filepath.Join(sharedCache, "compiled")}), FaultRefused, want)
		})
	}
}

func TestEveryPrefixIsRefused(t *testing.T) {
	good := tiny(code()).Encode()
	for n := range len(good) {
		wantFault(t, play(good[:n], Config{}), FaultRefused, "harness: ")
	}
}

func TestUnknownEngine(t *testing.T) {
	if err := play(tiny(code()).Encode(), Config{Engine: "v8"}); err == nil || !strings.Contains(err.Error(), "use wazero or wasmtime") {
		t.Errorf("got %v", err)
	}
	if err := CheckEngine("wasmtime"); len(engines) == 1 && (err == nil || !strings.Contains(err.Error(), "-tags wasmtime")) {
		t.Errorf("without wasmtime: %v", err)
	}
}

func TestTheSnapshotHoldsMemoryAndGlobals(t *testing.T) {
	// The start function grows the memory, writes a decision into the new page, and leaves its address in a global.
	const store = 0x36
	initialise := code().I32(1).Op(wasm.OpMemoryGrow, 0).Op(wasm.OpDrop).
		I32(wasm.PageSize).I32(0x69_68_02_0a).Op(store, 2, 0).I32(wasm.PageSize).Op(wasm.OpGlobalSet, 0)
	binary := changed(tiny(code().Op(wasm.OpGlobalGet, 0).I32(4).Op(wasm.OpCall, fnWrite)), func(m *wasm.Module) {
		m.Globals = []wasm.Global{{Type: wasm.I32, Mutable: true, Init: wasm.Const{Raw: code().I32(0).Bytes}}}
		m.Start = addFunc(m, initialise)
	})
	eachEngine(t, func(t *testing.T, engine string) {
		if notes := call(t, start(t, load(t, binary, Config{Engine: engine}), nil), task("")).Decision.Notes; len(notes) != 1 || notes[0] != "hi" {
			t.Errorf("got %q", notes)
		}
	})
}

func TestStateThatASnapshotCannotHold(t *testing.T) {
	null := func() *wasm.Writer { return code().Op(wasm.OpRefNull).Raw(byte(wasm.FuncRef)) }
	for name, change := range map[string]*wasm.Writer{
		"table.set":  code().I32(0).Raw(null().Bytes...).Op(wasm.OpTableSet, 0),
		"table.grow": null().I32(1).Op(wasm.OpTableGrow, 0).Op(wasm.OpDrop),
		"data.drop":  code().Op(wasm.OpDataDrop, 0),
		"global":     null().Op(wasm.OpGlobalSet, 0),
	} {
		module := func(inInit bool) []byte {
			return changed(tiny(code().Raw(change.Bytes...)), func(m *wasm.Module) {
				m.Tables = []wasm.Table{{Type: wasm.FuncRef, Size: wasm.Size{Min: 1, Max: wasm.None}}}
				m.Globals = []wasm.Global{{Type: wasm.FuncRef, Mutable: true, Init: wasm.Const{Raw: null().Bytes}}}
				if inInit {
					m.Start = addFunc(m, code().Raw(change.Bytes...))
				}
			})
		}
		if err := play(module(false), Config{}); err != nil {
			t.Errorf("%s in a hook: %v", name, err)
		}
		wantFault(t, play(module(true), Config{}), FaultRefused, "a snapshot cannot hold")
	}
}

func TestADamagedCacheIsRebuilt(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		misses := 0
		c := Config{Engine: engine, CacheDir: filepath.Join(t.TempDir(), "cache"), OnCacheMiss: func(context.Context) error { misses++; return nil }}
		expect := func(want int) {
			t.Helper()
			if err := play(tiny(code()).Encode(), c); err != nil || misses != want {
				t.Fatalf("%d misses, want %d (%v)", misses, want, err)
			}
		}
		expect(1)
		expect(1)
		for i, damage := range []func([]byte) []byte{
			func(b []byte) []byte { b[len(b)/2]++; return b },
			func(b []byte) []byte { return b[:len(b)/2] },
			func([]byte) []byte { return nil },
		} {
			err := filepath.WalkDir(c.CacheDir, func(path string, d os.DirEntry, err error) error {
				if data, _ := os.ReadFile(path); len(data) > 0 && d.Name() != "sha256" {
					return os.WriteFile(path, damage(data), 0o600)
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			expect(2 + i)
			expect(2 + i)
		}
	})
}

func TestASharedCacheIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := play(tiny(code()).Encode(), Config{CacheDir: dir}); err != nil {
		t.Fatalf("the control: %v", err)
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := play(tiny(code()).Encode(), Config{CacheDir: dir}); err == nil || !strings.Contains(err.Error(), "other users can write") {
		t.Errorf("got %v", err)
	}
}

func TestTheCacheKeepsLimitsApart(t *testing.T) {
	binary, dir := changed(tiny(code()), func(m *wasm.Module) { m.Memory.Min = 2 }), filepath.Join(tempDir, "cache")
	for range 2 {
		m, err := Load(t.Context(), binary, Config{CacheDir: dir})
		if err != nil {
			t.Fatal(err)
		}
		_ = m.Close()
		_, err = Load(t.Context(), binary, Config{CacheDir: dir, Limits: Limits{MemoryBytes: 1 << 16}})
		wantFault(t, err, FaultRefused, "memory")
	}
}
