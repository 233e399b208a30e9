// Package build turns a harness's source into a loaded module. The source is not trusted: it is compiled offline in a fence, with
// nothing writable that outlives the build. Package language supplies the compiler's commands. Source in Python is not
// compiled at all, but attached to its interpreter.
package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/base/wasm/script"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	// buildTimeout limits the duration of a build. Time spent waiting for a processor on a busy machine does not count.
	buildTimeout = 3 * time.Minute
	// maxOutputBytes is how much of a compiler's messages is kept.
	maxOutputBytes = 8 << 10
)

// A Builder builds and loads harnesses. It is safe for concurrent use, also by several processes.
type Builder struct {
	// CacheDir holds built and compiled modules, and the toolchains' prebuilt libraries.
	CacheDir string
	// Engine names the WebAssembly engine, as [host.Config.Engine] does.
	Engine string
	// Backend and Hide configure the fence in which the compiler runs, as they do in [fence.Spec].
	Backend string
	Hide    []string
	// Progress, if set, receives a line before each slow step.
	Progress io.Writer
	// Download, if set, follows the download and the build of Python's interpreter. See [python.Cache.Progress].
	Download func(verb string, done, total int64, finished bool)
}

// A Harness is a loaded module with its bytes.
type Harness struct {
	*host.Module
	// Wasm only names the Interpreter, if that is not nil. [Harness.Whole] joins the two.
	Wasm        []byte
	Interpreter *Interpreter
	// Toolchain identifies the compiler or the interpreter, the SDK and the flags. It is empty for a module that was not built here.
	Toolchain string
}

// Load builds the harness at path and loads it. If the harness is to blame, the error is a [*host.Fault].
func (b *Builder) Load(ctx context.Context, path string) (*Harness, error) {
	return b.LoadWith(ctx, host.Config{Name: Name(path)}, path)
}

// LoadWith is [Builder.Load] with the name and the limits in c.
func (b *Builder) LoadWith(ctx context.Context, c host.Config, path string) (*Harness, error) {
	wasm, toolchain, err := b.build(ctx, path)
	if err != nil {
		return nil, err
	}
	c.Interpreter = storedAbove(path)
	h, err := b.LoadModule(ctx, c, wasm)
	if err != nil {
		return nil, err
	}
	h.Toolchain = toolchain
	return h, nil
}

// LoadModule loads a built harness, with the builder's engine and cache.
func (b *Builder) LoadModule(ctx context.Context, c host.Config, wasm []byte) (h *Harness, err error) {
	h, code := &Harness{Wasm: wasm}, wasm
	if s, ok := script.Parse(wasm); ok {
		if h.Interpreter, err = b.interpreterOf(ctx, c.Name, s, c.Interpreter); err != nil {
			return nil, err
		}
		h.Wasm, code = s.Short(), h.Interpreter.Wasm
		c.Interpreter = func(string) ([]byte, error) { return code, nil }
	}
	c.Engine = b.Engine
	c.CacheDir = filepath.Join(b.CacheDir, "compiled")
	c.OnCacheMiss = func(ctx context.Context) error {
		b.removeAbandonedEntries()
		if h.Interpreter != nil && b.Progress != nil {
			_, _ = fmt.Fprintln(b.Progress, "Compiling Python for this machine, once...")
		}
		return compileInChild(ctx, c, code, compileLimits)
	}
	if h.Module, err = host.Load(ctx, h.Wasm, c); err != nil {
		return nil, err
	}
	return h, nil
}

// Build returns the harness at path as one module that needs no other file. It does not check a file that is not source code. If the
// harness is to blame, the error is a [*host.Fault].
func (b *Builder) Build(ctx context.Context, path string) ([]byte, error) {
	module, _, err := b.build(ctx, path)
	s, isScript := script.Parse(module)
	if err != nil || !isScript {
		return module, err
	}
	in, err := b.interpreterOf(ctx, Name(path), s, storedAbove(path))
	if err != nil {
		return nil, err
	}
	return slices.Concat(in.Wasm, s.Tail()), nil
}

// build returns the values for [Harness.Wasm] and [Harness.Toolchain].
func (b *Builder) build(ctx context.Context, path string) (module []byte, toolchain string, err error) {
	src, module, err := readHarness(path)
	if err != nil {
		return nil, "", err
	}
	if module != nil {
		return module, "", checkNotStale(path, module)
	}
	lang, err := language.Detect(src)
	if err != nil {
		return nil, "", err
	}
	compiled, ok := lang.(language.Compiled)
	if !ok {
		return b.attach(ctx, src)
	}
	r, err := compiled.Recipe(ctx, src, func(program string) (string, error) { return b.programDigest(program, time.Now()) })
	if err != nil {
		return nil, "", err
	}
	entry := filepath.Join(b.CacheDir, "built", r.Compile.Files.Digest(r.Key, strings.Join(r.Compile.Args, "\x00")))
	module = readEntry(entry)
	if module == nil {
		if module, err = b.compile(ctx, src.Name, r); err != nil {
			return nil, "", err
		}
		writeEntry(entry, module)
	}
	return module, "sha256:" + r.Key, nil
}

// compile runs a recipe's scripts, and returns the module. If the compiler fails and the cached prebuilt libraries turn out to be
// damaged, it rebuilds them and tries once more.
func (b *Builder) compile(ctx context.Context, name string, r *language.Recipe) ([]byte, error) {
	if err := b.ensurePrebuilt(ctx, r); err != nil {
		return nil, err
	}
	prebuilt := fence.Mount{Source: b.prebuiltDir(r), Target: language.PrebuiltDir}
	module, output, err := b.runScript(ctx, r.Compile, prebuilt)
	if errors.Is(err, errFailed) && b.removePrebuiltIfDamaged(r) {
		if err := b.ensurePrebuilt(ctx, r); err != nil {
			return nil, err
		}
		module, output, err = b.runScript(ctx, r.Compile, prebuilt)
	}
	if errors.Is(err, errFailed) {
		return nil, refuse(name, "it does not build:\n%s%s", text.EscapeBlock(output), r.Hint(output))
	}
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", name, err)
	}
	return module, nil
}

var (
	errFailed  = errors.New("the compiler failed")
	errTooSlow = errors.New("the compiler ran out of time")
)

// runScript runs a script in a fence of its own, and returns its standard output and its messages. The error is errFailed
// if the compiler ran and gave up, or passed a limit. The messages then say why.
func (b *Builder) runScript(ctx context.Context, s language.Script, prebuilt fence.Mount) (stdout []byte, messages string, err error) {
	scratch, err := files.NewScratch()
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = scratch.Close() }()
	src, err := scratch.Make()
	if err != nil {
		return nil, "", err
	}
	if err := s.Files.Write(src); err != nil {
		return nil, "", err
	}
	if err := fence.Give(src); err != nil {
		return nil, "", err
	}
	mounts := slices.Concat(s.Mounts, []fence.Mount{prebuilt, {Source: src, Target: "/src"}})
	// Start the fence with the default resource limits: a run's limits do not apply to builds.
	f, err := sandbox.Config{Backend: b.Backend, Hide: b.Hide}.Start(ctx, fence.Spec{Dir: s.Dir, Mounts: mounts})
	if err != nil {
		return nil, "", err
	}
	defer f.Close()

	limited, cancel := f.WithTimeoutCause(ctx, buildTimeout, errTooSlow)
	defer cancel()
	printed, stderr := text.NewCappedBuffer(host.MaxModuleBytes+1), text.NewCappedBuffer(maxOutputBytes)
	args := append([]string{"sh", "-c", s.Text, "sh"}, s.Args...)
	exit, err := f.Run(limited, fence.Command{Args: args, Env: s.Env, Stdout: printed, Stderr: stderr})
	messages = strings.TrimSpace(stderr.String())
	usage := f.Close()
	if err := usage.Err(strings.NewReader(messages)); err != nil {
		return nil, "", err
	}
	switch {
	case exit != 0 && usage.OOMKills > 0:
		return nil, "the compiler ran out of memory; make the source smaller", errFailed
	case usage.Exceeded != "":
		return nil, usage.Exceeded + "; make the source smaller", errFailed
	case errors.Is(err, errTooSlow) && f.Starved() > (limit.MaxStretch-1)*buildTimeout:
		return nil, "", errors.New("the compiler hardly got a processor; try again when this machine is less busy")
	case errors.Is(err, errTooSlow):
		return nil, fmt.Sprintf("the compiler was stopped after %v; make the source smaller", buildTimeout), errFailed
	case err != nil:
		return nil, "", err
	case exit != 0:
		return nil, messages, errFailed
	}
	return []byte(printed.String()), messages, nil
}

// refuse returns an error that blames the named harness.
func refuse(name, format string, args ...any) error {
	return language.Source{Name: name}.Refuse(format, args...)
}
