package oracle

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
)

const artifactsDir = "/run/cavesson/artifacts"

// collect copies the artifacts out of what the agent left, and returns them as mounts. It does that inside a fence, where
// a link cannot lead to the host. The agent may have changed cp, but that gains it no more than it could write anyway.
func (b *Bench) collect(ctx context.Context) ([]fence.Mount, error) {
	job, from, to := b.job, b.path("agent"), b.path("artifacts")
	for _, dir := range []string{from, to} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
	}
	if err := fence.Give(to); err != nil {
		return nil, err
	}
	c, err := job.AgentSite.NewCopy(ctx, from, "", job.Changes)
	if err != nil {
		return nil, err
	}
	c.Spec.Mounts = append(c.Spec.Mounts, fence.Mount{Source: to, Target: artifactsDir, Writable: true})
	if err := c.Give(); err != nil {
		return nil, err
	}
	// The oracle's hosts and variables are not for a fence in which the agent's programs run.
	f, err := sandbox.Config{Backend: job.Terms.Backend, Hide: job.Terms.Hide, Limits: job.Terms.Limits}.Start(ctx, c.Spec)
	if err != nil {
		return nil, blameChanges(ctx, job, err)
	}
	args := []string{job.AgentSite.Shell(), "-c", `n=0; for p; do cp -RHp "$p" ` + artifactsDir + `/$n; n=$((n+1)); done`, "sh"}
	artifacts := job.Verifier.Separate.Artifacts
	for _, a := range artifacts {
		args = append(args, a.Path)
	}
	limited, cancel := f.WithTimeoutCause(ctx, job.Verifier.Timeout, context.DeadlineExceeded)
	defer cancel()
	complaints := b.Secrets.Log(maxOutput)
	_, err = f.Run(limited, fence.Command{Args: args, Env: job.AgentSite.Env, Dir: "/", Stderr: complaints})
	if failed := f.Close().Err(strings.NewReader(complaints.String())); failed != nil {
		return nil, failed
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(NoReward("the artifacts could not be collected")))
	}
	var mounts []fence.Mount
	for i, a := range artifacts {
		source := filepath.Join(to, strconv.Itoa(i))
		info, err := os.Lstat(source)
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() { // a mount would follow a link on the host
			continue
		}
		// One inside another comes with it. Mounted by itself, it could follow the other's link to the tests.
		if slices.ContainsFunc(artifacts, func(outer task.Artifact) bool { return strings.HasPrefix(a.Path, outer.Path+"/") }) {
			continue
		}
		exclude(source, a.Exclude)
		mounts = append(mounts, fence.Mount{Source: source, Target: a.Path, Writable: info.IsDir()})
	}
	return mounts, nil
}

// exclude saves the tests from clutter. It is no guard, since the agent names its own files.
func exclude(dir string, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	_ = filepath.WalkDir(dir, func(file string, d fs.DirEntry, err error) error {
		matches := func(pattern string) bool { return excludes(pattern, "."+file[len(dir):]) }
		if err != nil || file == dir || !slices.ContainsFunc(patterns, matches) {
			return nil
		}
		_ = files.RemoveAll(file)
		if d.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

// excludes matches as tar does: from any part of the path on, and with wildcards that cross slashes.
func excludes(pattern, name string) bool {
	flat := strings.NewReplacer("/", "\x00")
	for more := true; more; _, name, more = strings.Cut(name, "/") {
		if ok, _ := path.Match(flat.Replace(strings.TrimSuffix(pattern, "/")), flat.Replace(name)); ok {
			return true
		}
	}
	return false
}

// blameChanges takes a fence that cannot start on an agent's layer for that layer's doing. If it never can, the untouched
// one says why.
func blameChanges(ctx context.Context, job Job, err error) error {
	if job.Changes.Layer && ctx.Err() == nil {
		return NoReward(fmt.Sprintf("no fence could start on what the agent left (%.200s)", text.EscapeLine(err.Error())))
	}
	return fmt.Errorf("starting the oracle's fence: %w", err)
}
