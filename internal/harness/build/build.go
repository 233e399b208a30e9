// Package build turns a harness's source into a loaded module. The source is not trusted: it is compiled offline in a
// fence, with a module file that we write, and with nothing writable that outlives the build.
package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/cavesson-dev/cavesson" // fills sdk.Source
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	// buildTimeout is the time that a build may spend on a processor or idle. Waiting for a processor does not count.
	buildTimeout   = 3 * time.Minute
	maxOutputBytes = 8 << 10
)

// A Builder builds and loads harnesses. It is safe for concurrent use, also by several processes.
type Builder struct {
	// CacheDir holds built and compiled modules, and the toolchains' prebuilt libraries.
	CacheDir string
	// Engine is [host.Config.Engine].
	Engine string
	// Backend and Hide are those of [fence.Spec].
	Backend string
	Hide    []string
	// Progress, if set, is told of slow steps.
	Progress io.Writer
}

// DefaultCacheDir is $CAVESSON_CACHE_DIR, or else a folder in the user's cache.
func DefaultCacheDir() (string, error) {
	if dir := os.Getenv("CAVESSON_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set CAVESSON_CACHE_DIR to a folder for cached builds", err)
	}
	return filepath.Join(dir, "cavesson"), nil
}

// A recipe is one fenced build, which prints the module.
type recipe struct {
	key    string     // covers the toolchain, the SDK and the flags
	files  files.Tree // appear under /src
	dir    string
	line   string
	args   []string
	env    []string
	mounts []fence.Mount
	extras []fence.File
	// prepare runs only if the module is not cached.
	prepare func(context.Context, *recipe) error
	hint    func(output string) string
}

// Build returns a harness's module: path's own bytes if it is one. If the harness is to blame, the error is a
// [*host.Fault].
func (b *Builder) Build(ctx context.Context, path string) ([]byte, error) {
	module, _, err := b.build(ctx, path)
	return module, err
}

// build also returns the digest of the toolchain, unless path is a module.
func (b *Builder) build(ctx context.Context, path string) (module []byte, toolchain string, err error) {
	src, err := readSource(path)
	if err != nil || src.module != nil {
		return src.module, "", err
	}
	r, err := b.recipeFor(ctx, src)
	if err != nil {
		return nil, "", err
	}
	stored := filepath.Join(b.CacheDir, "built", r.files.Digest(r.key, strings.Join(r.args, "\x00")))
	if module = readStored(stored); module == nil {
		if module, err = b.compile(ctx, src.name, r); err == nil {
			store(stored, module)
		}
	}
	return module, "sha256:" + r.key, err
}

func (b *Builder) compile(ctx context.Context, name string, r *recipe) ([]byte, error) {
	if err := r.prepare(ctx, r); err != nil {
		return nil, err
	}
	module, output, err := b.cook(ctx, r)
	if errors.Is(err, errFailed) && b.dropIfDamaged(r) {
		if err := r.prepare(ctx, r); err != nil {
			return nil, err
		}
		module, output, err = b.cook(ctx, r)
	}
	if errors.Is(err, errFailed) {
		return nil, refuse(name, "it does not build:\n%s%s", text.EscapeBlock(output), r.hint(output))
	} else if err != nil {
		return nil, fmt.Errorf("building %s: %w", name, err)
	}
	return module, nil
}

func (b *Builder) recipeFor(ctx context.Context, src source) (*recipe, error) {
	switch hasGo := src.holds("*.go"); {
	case src.crate && hasGo:
		return nil, refuse(src.name, "its folder holds both Go source and %s; keep one of them", rustRoot)
	case src.crate || filepath.Ext(src.single) == ".rs":
		return b.rustRecipe(ctx, src)
	case !hasGo && src.holds("Cargo.toml", "*.rs", "src/*.rs"):
		return nil, refuse(src.name, "its folder has no %s; a Rust harness is a library, so move its source there, or name one .rs file", rustRoot)
	}
	return b.goRecipe(ctx, src)
}

var (
	errFailed  = errors.New("the compiler failed")
	errTooSlow = errors.New("the compiler ran out of time")
)

// cook runs a recipe in a fence of its own. Its error is errFailed if the compiler ran and gave up.
func (b *Builder) cook(ctx context.Context, r *recipe) (module []byte, output string, err error) {
	dir, err := files.NewScratch()
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = dir.Close() }()
	src, err := dir.Make()
	if err != nil {
		return nil, "", err
	}
	if err := r.files.Write(src); err != nil {
		return nil, "", err
	}
	if err := fence.Give(src); err != nil {
		return nil, "", err
	}
	mounts := append(r.mounts, fence.Mount{Source: src, Target: "/src"})
	// A build gets the default limits, whatever the run's are.
	f, err := sandbox.Config{Backend: b.Backend, Hide: b.Hide}.Start(ctx, fence.Spec{Dir: r.dir, Mounts: mounts, Files: r.extras})
	if err != nil {
		return nil, "", err
	}
	defer f.Close()

	limited, cancel := f.WithTimeoutCause(ctx, buildTimeout, errTooSlow)
	defer cancel()
	stdout, stderr := text.NewCappedBuffer(host.MaxModuleBytes+1), text.NewCappedBuffer(maxOutputBytes)
	exit, err := f.Run(limited, fence.Command{Args: append([]string{"sh", "-c", r.line, "sh"}, r.args...), Env: r.env, Stdout: stdout, Stderr: stderr})
	output = strings.TrimSpace(stderr.String())
	held := f.Close()
	if err := held.Err(strings.NewReader(output)); err != nil {
		return nil, "", err
	}
	if exit != 0 && held.OOMKills > 0 {
		return nil, "the compiler ran out of memory; make the source smaller", errFailed
	}
	switch {
	case held.Exceeded != "":
		return nil, held.Exceeded + "; make the source smaller", errFailed
	case errors.Is(err, errTooSlow) && f.Starved() > (limit.MostStretch-1)*buildTimeout:
		return nil, "", errors.New("the compiler hardly got a processor; try again when this machine is less busy")
	case errors.Is(err, errTooSlow):
		return nil, fmt.Sprintf("the compiler was stopped after %v; make the source smaller", buildTimeout), errFailed
	case err != nil:
		return nil, "", err
	case exit != 0:
		return nil, output, errFailed
	}
	return []byte(stdout.String()), output, nil
}

func (b *Builder) say(format string, args ...any) {
	if b.Progress != nil {
		_, _ = fmt.Fprintf(b.Progress, format+"\n", args...)
	}
}

func refuse(name, format string, args ...any) error {
	return &host.Fault{Harness: name, Kind: host.FaultRefused, Cause: fmt.Sprintf(format, args...)}
}

// A stored module follows its own hash, so that a damaged one is built again.
func readStored(path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	if sum := sha256.Sum256(data[sha256.Size:]); !bytes.Equal(sum[:], data[:sha256.Size]) {
		return nil
	}
	return data[sha256.Size:]
}

// store is best effort: without it the next build only takes longer.
func store(path string, module []byte) {
	sum := sha256.Sum256(module)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.WriteFile(path, append(sum[:], module...), 0o600)
}
