package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
)

// An Interpreter is the module that runs harnesses written in Python.
type Interpreter struct {
	Digest string
	Wasm   []byte
}

// interpreters holds each *Interpreter that this process has met, by its digest, so that all harnesses share one copy of its bytes.
var interpreters sync.Map

// own is the interpreter of this release, once it has been read.
var own struct {
	sync.Mutex
	*Interpreter
}

func remember(sum string, wasm []byte) *Interpreter {
	in, _ := interpreters.LoadOrStore(sum, &Interpreter{sum, wasm})
	return in.(*Interpreter)
}

// Whole returns the harness as one module that needs no other file.
func (h *Harness) Whole() []byte {
	if h.Interpreter == nil {
		return h.Wasm
	}
	s, _ := script.Parse(h.Wasm)
	return slices.Concat(h.Interpreter.Wasm, s.Tail())
}

// ownInterpreter returns the interpreter of this release, which it may have to download and build.
func (b *Builder) ownInterpreter(ctx context.Context) (*Interpreter, error) {
	own.Lock()
	defer own.Unlock()
	if own.Interpreter != nil {
		return own.Interpreter, nil
	}
	wasm, sum, err := python.Cache{Dir: filepath.Join(b.CacheDir, "python"), Progress: b.Download}.Interpreter(ctx)
	if err != nil {
		return nil, err
	}
	own.Interpreter = remember(sum, wasm)
	return own.Interpreter, nil
}

// attach returns the short module for source in Python, and the digest of its interpreter.
func (b *Builder) attach(ctx context.Context, src language.Source) (module []byte, interpreter string, err error) {
	in, err := b.ownInterpreter(ctx)
	if err != nil {
		return nil, "", err
	}
	s := script.Script{InterpreterDigest: in.Digest, Source: python.Pack(src.Files)}
	if len(in.Wasm)+len(s.Tail()) > host.MaxModuleBytes {
		return nil, "", src.Refuse("its source is larger than the limit of %d MiB for Python; make it smaller", (host.MaxModuleBytes-len(in.Wasm))>>20)
	}
	return s.Short(), in.Digest, nil
}

// interpreterOf returns a script's interpreter. If the script only names it, find is asked first, unless that is nil. It returns nil
// for an interpreter that it does not have.
func (b *Builder) interpreterOf(ctx context.Context, name string, s script.Script, find func(string) ([]byte, error)) (*Interpreter, error) {
	if known, ok := interpreters.Load(s.InterpreterDigest); ok {
		return known.(*Interpreter), nil
	}
	wasm := s.Interpreter
	if wasm == nil && find != nil {
		var err error
		if wasm, err = find(s.InterpreterDigest); err != nil {
			return nil, err
		}
	}
	if wasm != nil && digest.Bytes(wasm) == s.InterpreterDigest {
		return remember(s.InterpreterDigest, wasm), nil
	}
	in, err := b.ownInterpreter(ctx)
	if err != nil || in.Digest == s.InterpreterDigest {
		return in, err
	}
	return nil, fmt.Errorf("%s needs the interpreter that it was stored with, and %s is missing or damaged; "+
		"leave the module in its run's folder, or build it again from its source", name, interpreterFile(s.InterpreterDigest))
}

func interpreterFile(sum string) string {
	return filepath.Join("modules", strings.TrimPrefix(sum, "sha256:")+".wasm")
}

// SaveInterpreter stores the harness's interpreter, if it has one, for all the modules that are stored anywhere below dir.
func (h *Harness) SaveInterpreter(dir string) error {
	if h.Interpreter == nil {
		return nil
	}
	path := filepath.Join(dir, interpreterFile(h.Interpreter.Digest))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	release, err := files.WaitForLock(context.Background(), path+".lock") // calls of eval share a folder
	if err != nil {
		return err
	}
	defer release()
	if files.Exists(path) {
		return nil
	}
	return files.Save(path, h.Interpreter.Wasm)
}

// storedAbove returns a function that finds an interpreter that [Harness.SaveInterpreter] has stored for the module at path.
func storedAbove(path string) func(string) ([]byte, error) {
	return func(sum string) ([]byte, error) {
		dir, err := files.Resolve(path)
		if err != nil {
			return nil, err
		}
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if file := filepath.Join(filepath.Dir(dir), interpreterFile(sum)); files.Exists(file) {
				return files.Read(file, host.MaxModuleBytes)
			}
		}
		return nil, nil
	}
}
