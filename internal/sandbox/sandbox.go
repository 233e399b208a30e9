// Package sandbox starts a fence on the operator's terms: its limits, the hosts that it may reach and the variables that
// it gets. The agent and the oracle each have their own.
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

// Config is what one fence is allowed. The zero value allows nothing, under the default limits.
type Config struct {
	Backend string   // see [fence.Spec]
	Hide    []string // likewise
	Limits  limit.Limits
	Hosts   egress.Rules
	Env     Env
	// Personal says that the folders and streams are a person's own, so disk and output count only if Limits sets them.
	Personal bool
}

// A Fence is a running fence that is held to its terms.
type Fence struct {
	*fence.Fence
	// Proxy is nil unless hosts are allowed. With [fence.Spec.Gateway], the caller must pass it its requests.
	Proxy *egress.Proxy

	env          []string
	countsOutput bool
	guard        *limit.Guard
	stop         context.CancelFunc
}

// Start starts a fence. The caller closes it.
func (t Config) Start(ctx context.Context, spec fence.Spec) (*Fence, error) {
	ownListener := !spec.Gateway
	spec.Backend, spec.Hide, spec.Gateway = t.Backend, t.Hide, spec.Gateway || len(t.Hosts) > 0
	inner, err := fence.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	var writable []string
	if !t.Personal || t.Limits.DiskBytes > 0 {
		writable = writtenBy(spec)
	}
	f := &Fence{Fence: inner, env: append(t.Hosts.Env(), t.Env.Entries()...), countsOutput: !t.Personal || t.Limits.OutputBytes > 0}
	if f.guard, err = limit.Hold(inner, t.Limits, writable...); err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	ctx, f.stop = context.WithCancel(ctx)
	if len(t.Hosts) > 0 {
		f.Proxy = egress.New(ctx, t.Hosts)
		if ownListener {
			f.Proxy.Serve(inner.Listener())
		}
	}
	return f, nil
}

// writtenBy lists the host's folders that a fence can fill.
func writtenBy(spec fence.Spec) (dirs []string) {
	if spec.Root != nil {
		// The rest of Changes is overlay's. It keeps nothing there, and locks it, which would count as hiding.
		dirs = append(dirs, filepath.Join(spec.Root.Changes, fence.Upper))
	}
	for _, m := range spec.Mounts {
		if m.Writable && !slices.Contains(dirs, m.Source) {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}

// Run is [fence.Fence.Run] with the terms' variables, below the command's own, and with its output counted. If the
// fence was closed for a fault of the machine, the error is that fault.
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

// NoteKilled is [limit.Guard.NoteKilled].
func (f *Fence) NoteKilled() { f.guard.NoteKilled() }

// Programs names those that are running inside.
func (f *Fence) Programs() []string { return f.guard.Programs() }

// Close ends every process and connection, and says how the fence was held. It may be called again.
func (f *Fence) Close() limit.Report {
	f.stop()
	return f.guard.Close()
}

// Starved returns how long the fence has waited so far for processors that other programs were using. A fence that
// sleeps, or that loads the machine itself, is not starved.
func (f *Fence) Starved() time.Duration {
	return time.Duration(f.guard.Report().StarvedMS) * time.Millisecond
}

// WithTimeoutCause is like [context.WithTimeoutCause], for work in the fence. A suspension does not count, nor does the
// time for which the fence is starved, up to [limit.MostStretch].
func (f *Fence) WithTimeoutCause(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return limit.WithStretchedTimeout(ctx, d, cause, f.Starved)
}
