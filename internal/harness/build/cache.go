package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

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

// writeEntry caches data in a file that starts with the data's hash. It ignores errors, since a missing entry only makes
// the next build take longer.
func writeEntry(path string, data []byte) {
	sum := sha256.Sum256(data)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.WriteFile(path, append(sum[:], data...), 0o600)
}

// readEntry returns what writeEntry cached, or nil if the file is missing or damaged.
func readEntry(path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	if sum := sha256.Sum256(data[sha256.Size:]); !bytes.Equal(sum[:], data[:sha256.Size]) {
		return nil
	}
	return data[sha256.Size:]
}

// sumFile is the file, in a folder of prebuilt libraries, that holds the digest of the rest of the folder.
const sumFile = "sha256"

// prebuilding lets one goroutine at a time compile or check the prebuilt libraries. Between processes, the first rename wins.
var prebuilding sync.Mutex

func (b *Builder) prebuiltDir(r *language.Recipe) string {
	return filepath.Join(b.CacheDir, "prebuilt", r.Key)
}

// ensurePrebuilt compiles the libraries that a recipe needs, unless they are in the cache.
func (b *Builder) ensurePrebuilt(ctx context.Context, r *language.Recipe) error {
	prebuilding.Lock()
	defer prebuilding.Unlock()
	dir := b.prebuiltDir(r)
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if b.Progress != nil {
		_, _ = fmt.Fprintf(b.Progress, "Compiling %s, once...\n", r.Libraries)
	}
	if err := b.prebuild(ctx, r.Prebuild, dir); err != nil {
		return fmt.Errorf("compiling %s into %s (CAVESSON_CACHE_DIR moves it): %w", r.Libraries, dir, err)
	}
	return nil
}

// prebuild lets a script fill a temporary folder, and renames that to dir once it is complete.
func (b *Builder) prebuild(ctx context.Context, script language.Script, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(filepath.Dir(dir), "new-")
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveAll(temp) }()
	if err := fence.Give(temp); err != nil {
		return err
	}
	_, messages, err := b.runScript(ctx, script, fence.Mount{Source: temp, Target: language.PrebuiltDir, Writable: true})
	if errors.Is(err, errFailed) {
		return fmt.Errorf("%w:\n%s", err, messages)
	}
	if err != nil {
		return err
	}
	sum, err := digest.Tree(temp, sumFile)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(temp, sumFile), []byte(sum), 0o644); err != nil {
		return err
	}
	if err := os.Rename(temp, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// removePrebuiltIfDamaged removes a recipe's prebuilt libraries if they have changed since they were made. Reading them all
// would double a build's time, so this is called only before a harness is blamed for a failed build.
func (b *Builder) removePrebuiltIfDamaged(r *language.Recipe) (removed bool) {
	prebuilding.Lock()
	defer prebuilding.Unlock()
	dir := b.prebuiltDir(r)
	want, _ := os.ReadFile(filepath.Join(dir, sumFile))
	if got, err := digest.Tree(dir, sumFile); err == nil && got == string(want) {
		return false
	}
	return files.RemoveAll(dir) == nil
}

// removeAbandonedEntries removes the half-made cache entries that killed processes left behind. An entry counts as abandoned if it
// is older than any running build can be.
func (b *Builder) removeAbandonedEntries() {
	for _, kind := range []string{"prebuilt", "compiled"} {
		entries, _ := os.ReadDir(filepath.Join(b.CacheDir, kind))
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), "new-") {
				continue
			}
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > (limit.MaxStretch+1)*buildTimeout {
				_ = files.RemoveAll(filepath.Join(b.CacheDir, kind, e.Name()))
			}
		}
	}
}
