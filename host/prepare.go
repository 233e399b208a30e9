package host

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host/internal/cache"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
)

const preparedFile = "module"

// prepared is a module that has been validated and metered, but not compiled.
type prepared struct {
	Metered *meter.Module
	Imports []wasm.Import
	// Initialisers are the exports to call, in order, before the snapshot is taken.
	Initialisers []string
	// IsInterpreter says that the module has the exports of package script, and needs no initialisers.
	IsInterpreter bool
}

func prepare(binary []byte, maxPages uint32) (*prepared, error) {
	decoded, err := wasm.Decode(binary)
	if err != nil {
		return nil, err
	}
	if _, err = link(decoded.Imports, decoded.TypeOf); err != nil {
		return nil, err
	}
	if err := checkExports(decoded); err != nil {
		return nil, err
	}
	p := &prepared{Imports: slices.Clone(decoded.Imports)}
	if decoded.Start != wasm.None {
		p.Initialisers = append(p.Initialisers, meter.Start)
	}
	if findExport(decoded, abi.ExportInitialize) != nil {
		p.Initialisers = append(p.Initialisers, abi.ExportInitialize)
	}
	p.IsInterpreter = len(p.Initialisers) == 0 && exportsFunc(decoded, script.ExportLoad, "i>") && exportsFunc(decoded, script.ExportLocate, ">")
	p.Metered, err = meter.Rewrite(decoded, maxPages)
	return p, err
}

// hostBuild identifies this executable in cache keys, since another build may check modules differently. It is empty if unknown.
var hostBuild = sync.OnceValue(func() string {
	path, _ := os.Executable() // on failure, the file's size and time still identify the build
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano(), MeteringVersion)
})

// prepareOnce validates and meters a module, and caches the result on disk unless the module is refused. That saves two thirds of
// the time of a load whose native code is cached too.
func prepareOnce(cacheDir, digest string, binary []byte, maxPages uint32) (*prepared, error) {
	if cacheDir == "" || hostBuild() == "" {
		return prepare(binary, maxPages)
	}
	entry, err := cache.Open(cacheDir, "prepared", fmt.Appendln(nil, hostBuild(), digest, maxPages))
	if err != nil { // compileOnce opens the same cache, and reports the error
		return prepare(binary, maxPages)
	}
	if entry.Whole() {
		if p, err := readPrepared(entry.Dir); err == nil {
			return p, nil
		}
	}
	p, err := prepare(binary, maxPages)
	if err == nil {
		_ = entry.Fill(p.save) // a failure only makes the next load slower
	}
	return p, err
}

func readPrepared(dir string) (*prepared, error) {
	data, err := os.ReadFile(filepath.Join(dir, preparedFile))
	if err != nil {
		return nil, err
	}
	p := new(prepared)
	return p, gob.NewDecoder(bytes.NewReader(data)).Decode(p)
}

func (p *prepared) save(dir string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(p); err != nil || dir == "" {
		return err
	}
	return os.WriteFile(filepath.Join(dir, preparedFile), data.Bytes(), 0o600)
}
