// Package python makes the interpreter that runs harnesses written in Python: CPython, linked into one WebAssembly module and
// started, with our SDK imported. A harness's source is only ever packed here. It runs inside that module, under the host's limits.
package python

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/cavesson-dev/cavesson" // fills sdk.Source
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// source is all of ours, beside the SDK, that decides the interpreter's bytes.
//
//go:embed runtime/boot.py runtime/_runtime/*.py bake.go glue.go libc.go wheel.go link/define.go link/library.go link/link.go
var source embed.FS

// carried is the interpreter in a release's binary, and nil in any other.
var carried []byte

// A Cache keeps this release's interpreter.
type Cache struct {
	// Dir is the folder for the interpreter, which may be removed at any time.
	Dir string
	// Progress, if set, is called as the download and the build go on. The last call for each verb is finished.
	Progress func(verb string, done, total int64, finished bool)
}

// Interpreter returns the interpreter's module, and its digest. A binary that does not carry it downloads CPython and builds it, once.
func (c Cache) Interpreter(ctx context.Context) (module []byte, sum string, err error) {
	if carried != nil {
		return carried, digest.Bytes(carried), nil
	}
	ours, err := ourModules()
	if err != nil {
		return nil, "", err
	}
	recipe, err := files.ReadTree(source, ".")
	if err != nil {
		return nil, "", err
	}
	entry := filepath.Join(c.Dir, ours.Digest(recipe.Digest()))
	if module, sum = readChecked(entry); module != nil {
		return module, sum, nil
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, "", err
	}
	release, err := files.WaitForLock(ctx, entry+".lock")
	if err != nil {
		return nil, "", err
	}
	defer release()
	if module, sum = readChecked(entry); module != nil { // another process has built it meanwhile
		return module, sum, nil
	}
	if module, err = c.build(ctx, ours); err != nil {
		return nil, "", err
	}
	sum = digest.Bytes(module)
	return module, sum, files.Save(entry, append([]byte(sum), module...))
}

func (c Cache) build(ctx context.Context, ours files.Tree) ([]byte, error) {
	wheel, err := c.Wheel(ctx)
	if err != nil {
		return nil, err
	}
	c.report("Preparing", 0, 0, false)
	defer c.report("Preparing", 0, 0, true)
	module, err := bake(ctx, wheel, ours)
	if err != nil {
		return nil, fmt.Errorf("preparing Python: %w", err)
	}
	return module, nil
}

func (c Cache) report(verb string, done, total int64, finished bool) {
	if c.Progress != nil {
		c.Progress(verb, done, total, finished)
	}
}

// readChecked returns the content of a file that starts with the content's digest, and that. They are empty if the file is
// missing or damaged.
func readChecked(path string) (content []byte, sum string) {
	data, _ := os.ReadFile(path)
	size := len(digest.Bytes(nil))
	if len(data) < size || digest.Bytes(data[size:]) != string(data[:size]) {
		return nil, ""
	}
	return data[size:], string(data[:size])
}

// ourModules returns the Python that the interpreter holds beside the standard library.
func ourModules() (files.Tree, error) {
	modules := files.Tree{}
	for _, part := range []struct {
		from  fs.FS
		root  string
		paths []string
	}{
		{source, "runtime", []string{"_runtime"}},
		{sdk.Source, "python", []string{"cavesson/__init__.py", "cavesson/abi", "cavesson/harness"}},
	} {
		root, err := fs.Sub(part.from, part.root)
		if err != nil {
			return nil, err
		}
		tree, err := files.ReadTree(root, part.paths...)
		if err != nil {
			return nil, err
		}
		for name, content := range tree {
			if strings.HasSuffix(name, ".py") {
				modules[name] = content
			}
		}
	}
	return modules, nil
}
