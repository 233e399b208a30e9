package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const sumFile = "sha256"

// prebuilding keeps this process's builds from all filling the cache at once. Between processes, the first rename wins.
var prebuilding sync.Mutex

// mountPrebuilt gives r a read-only folder of compiled libraries. Only warm, which holds none of a harness's source, ever
// writes to it, so one candidate's build cannot affect another's.
func (b *Builder) mountPrebuilt(ctx context.Context, r, warm *recipe, what string) error {
	dir := b.prebuiltDir(r)
	if mount := (fence.Mount{Source: dir, Target: "/prebuilt"}); !slices.Contains(r.mounts, mount) {
		r.mounts = append(r.mounts, mount)
	}
	prebuilding.Lock()
	defer prebuilding.Unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	b.say("Compiling %s, once...", what)
	if err := b.prebuild(ctx, warm, dir); err != nil {
		return fmt.Errorf("compiling %s into %s (CAVESSON_CACHE_DIR moves it): %w", what, dir, err)
	}
	return nil
}

func (b *Builder) prebuiltDir(r *recipe) string { return filepath.Join(b.CacheDir, "prebuilt", r.key) }

// dropIfDamaged removes r's prebuilt folder unless it is as it was made. Reading it all would double a build's time, so
// this is asked only before a harness is blamed.
func (b *Builder) dropIfDamaged(r *recipe) (dropped bool) {
	prebuilding.Lock()
	defer prebuilding.Unlock()
	dir := b.prebuiltDir(r)
	want, _ := os.ReadFile(filepath.Join(dir, sumFile))
	if got, err := digest.Tree(dir, sumFile); err == nil && got == string(want) {
		return false
	}
	return files.RemoveAll(dir) == nil
}

// sweep removes the cache entries that killed processes left half-made. No live one is so old.
func (b *Builder) sweep() {
	for _, kind := range []string{"prebuilt", "compiled"} {
		entries, _ := os.ReadDir(filepath.Join(b.CacheDir, kind))
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), "new-") {
				continue
			}
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > (limit.MostStretch+1)*buildTimeout {
				_ = files.RemoveAll(filepath.Join(b.CacheDir, kind, e.Name()))
			}
		}
	}
}

func (b *Builder) prebuild(ctx context.Context, warm *recipe, dir string) error {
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
	warm.mounts = append(warm.mounts, fence.Mount{Source: temp, Target: "/prebuilt", Writable: true})
	if _, output, err := b.cook(ctx, warm); errors.Is(err, errFailed) {
		return fmt.Errorf("%w:\n%s", err, output)
	} else if err != nil {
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
