// Package sandbox starts a fence with what the operator has configured for it: its limits, the hosts that it may reach and its
// environment variables. The agent and the oracle each have their own configuration.
package sandbox

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

// Config is what one fence is allowed. The zero value allows no host and no variable, under the default limits.
type Config struct {
	Backend string   // see [fence.Spec]
	Hide    []string // see [fence.Spec]
	Limits  limit.Limits
	Hosts   egress.Rules
	Env     Env
	// Personal is set when the folders and streams are the user's own, as with `cavesson fence`. Disk and output are then
	// limited only if Limits sets them.
	Personal bool
}

// A Fence is a running fence with its limits, proxy and variables applied.
type Fence struct {
	*fence.Fence
	// Proxy is nil unless some hosts are allowed. If [fence.Spec.Gateway] was set, the caller serves the listener, and must
	// pass on the requests that are meant for the proxy.
	Proxy *egress.Proxy

	env          []string
	countsOutput bool
	guard        *limit.Guard
	stop         context.CancelFunc
}

// Start starts a fence. The caller closes it.
func (c Config) Start(ctx context.Context, spec fence.Spec) (*Fence, error) {
	ownListener := !spec.Gateway
	spec.Backend = c.Backend
	spec.Hide = c.Hide
	spec.Gateway = spec.Gateway || len(c.Hosts) > 0
	inner, err := fence.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	var writable []string
	if !c.Personal || c.Limits.DiskBytes > 0 {
		writable = writtenBy(spec)
	}
	f := &Fence{Fence: inner, env: append(c.Hosts.Env(), c.Env.Entries()...), countsOutput: !c.Personal || c.Limits.OutputBytes > 0}
	if f.guard, err = limit.Hold(inner, c.Limits, writable...); err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	ctx, f.stop = context.WithCancel(ctx)
	if len(c.Hosts) > 0 {
		f.Proxy = egress.New(ctx, c.Hosts)
		if ownListener {
			f.Proxy.Serve(inner.Listener())
		}
	}
	return f, nil
}

// writtenBy lists the host's folders that a fence can write to.
func writtenBy(spec fence.Spec) (dirs []string) {
	if spec.Root != nil {
		// Only Upper counts. Overlay stores nothing in the rest of Changes, but locks it, which would look like hidden files.
		dirs = append(dirs, filepath.Join(spec.Root.Changes, fence.Upper))
	}
	for _, m := range spec.Mounts {
		if m.Writable && !slices.Contains(dirs, m.Source) {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}

// Run is [fence.Fence.Run] with the configured variables, which the command's own override, and with its output counted
// against the limit. If the fence was closed because the machine ran out of disk or memory, the error says so.
func (f *Fence) Run(ctx context.Context, c fence.Command) (exit int, err error) {
	c.Env = slices.Concat(f.env, c.Env)
	if f.countsOutput {
		c.Stdout, c.Stderr = f.guard.Writer(c.Stdout), f.guard.Writer(c.Stderr)
	}
	exit, err = f.Fence.Run(ctx, c)
	if errors.Is(err, fence.ErrClosed) {
		if fault := f.guard.Report().Err(nil); fault != nil {
			return exit, fault
		}
	}
	return exit, err
}

// NoteKilled says that the fence's main command has died of SIGKILL. See [limit.Guard.NoteKilled].
func (f *Fence) NoteKilled() { f.guard.NoteKilled() }

// Programs returns the names of the processes that are running inside.
func (f *Fence) Programs() []string { return f.guard.Programs() }

// Close ends every process and connection, and returns the report on the fence's limits. It is idempotent.
func (f *Fence) Close() limit.Report {
	f.stop()
	return f.guard.Close()
}

// Starved returns how long the fence has waited so far for processors that other programs were using. A fence that
// sleeps, or that loads the machine itself, is not starved.
func (f *Fence) Starved() time.Duration {
	return time.Duration(f.guard.Report().StarvedMS) * time.Millisecond
}

// WithTimeoutCause is like [context.WithTimeoutCause], for work in the fence. Time spent suspended does not count. Nor does
// time spent [Fence.Starved], until the timeout has lasted [limit.MostStretch] times d.
func (f *Fence) WithTimeoutCause(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return limit.WithStretchedTimeout(ctx, d, cause, f.Starved)
}
