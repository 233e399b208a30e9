// Package sandbox starts a fence with what the operator has configured for it: its limits, the hosts that it may reach and its
// environment variables. The agent and the oracle each have their own configuration.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/sandbox/network"
)

// Config is what one fence is allowed. The zero value allows no host and no variable, under the default limits.
type Config struct {
	Backend string   // see [fence.Spec]
	Hide    []string // see [fence.Spec]
	Limits  limit.Limits
	Hosts   egress.Rules
	Env     Env
	// Network, if set, is a private network that the fence joins as Member. The names in the fence's Spec are then the network's.
	Network *network.Private `json:"-"`
	Member  string           `json:"-"`
	// Visited says that [Fence.Visit] may give some of the fence's processes hosts later on, so they will need a resolver.
	Visited bool `json:",omitempty"`
	// Personal is set when the folders and streams are the user's own, as with `cavesson fence`. Disk and output are then
	// limited only if Limits sets them.
	Personal bool
}

// A Fence is a running fence with its limits, proxy and variables applied.
type Fence struct {
	*fence.Fence
	// Proxy is nil unless some hosts are allowed. If [fence.Spec.Gateway] was set, the caller serves the fence's listener, and must
	// hand Proxy the requests for which [egress.IsProxyRequest] is true.
	Proxy *egress.Proxy

	router       *egress.Router
	env          []string
	countsOutput bool
	guard        *limit.Guard
	stop         context.CancelFunc
}

// Start starts a fence. The caller closes it.
func (c Config) Start(ctx context.Context, spec fence.Spec) (_ *Fence, err error) {
	ownListener := !spec.Gateway
	spec.Backend = c.Backend
	spec.Hide = c.Hide
	spec.Gateway = spec.Gateway || len(c.Hosts) > 0
	if spec.Names, err = c.names(spec.Names); err != nil {
		return nil, err
	}
	var writable []string
	if !c.Personal || c.Limits.DiskBytes > 0 {
		writable = writtenBy(spec)
	}
	inner, guard, err := limit.Start(ctx, spec, c.Limits, writable...)
	if err != nil {
		return nil, err
	}
	f := &Fence{Fence: inner, guard: guard, countsOutput: !c.Personal || c.Limits.OutputBytes > 0}
	ctx, f.stop = context.WithCancel(ctx)
	if err := f.connect(ctx, c, spec.Names.Own()); err != nil {
		f.Close()
		return nil, err
	}
	if f.Proxy != nil && ownListener {
		f.Proxy.Serve(inner.Listener())
	}
	f.env = append(f.router.Env(), c.Env.Entries()...)
	return f, nil
}

// writtenBy lists the host's folders that a fence can write to. A single file counts with all of its folder.
func writtenBy(spec fence.Spec) (dirs []string) {
	if spec.Root != nil {
		// List only the overlay's upper folder. The rest of Changes holds no data, and overlayfs makes it unreadable, which the disk
		// limit would take for an attempt to hide files.
		dirs = append(dirs, filepath.Join(spec.Root.Changes, fence.Upper))
	}
	for _, m := range spec.Mounts {
		if !m.Writable && !m.Counted {
			continue
		}
		dir := m.Source
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			dir = filepath.Dir(dir)
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Run is [fence.Fence.Run] with the configured variables, which the command's own override, and with its output counted
// against the limit. If the fence was closed because the machine ran out of disk or memory, the error says so.
func (f *Fence) Run(ctx context.Context, c fence.Command) (exit int, err error) {
	if f.countsOutput {
		c.Stdout, c.Stderr = f.guard.Writer(c.Stdout), f.guard.Writer(c.Stderr)
	}
	return f.RunUncounted(ctx, c)
}

// RunUncounted is like [Fence.Run], but the output does not count against the limit. It is for our own programs, whose output is data
// that the caller bounds.
func (f *Fence) RunUncounted(ctx context.Context, c fence.Command) (exit int, err error) {
	c.Env = slices.Concat(f.env, c.Env)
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

// Programs returns the names of the processes that are running inside the fence.
func (f *Fence) Programs() []string { return f.guard.Programs() }

// RunsOnly is [limit.Guard.RunsOnly].
func (f *Fence) RunsOnly(dir string) bool { return f.guard.RunsOnly(dir) }

// Close ends every process and connection, and returns the report on the fence's limits. It is idempotent.
func (f *Fence) Close() limit.Report {
	f.stop()
	return f.guard.Close()
}

// Starved returns how long the fence has waited so far for processors that other programs were using. Sleeping does not count, nor
// does waiting behind the fence's own processes.
func (f *Fence) Starved() time.Duration {
	return time.Duration(f.guard.Report().StarvedMS) * time.Millisecond
}

// WithTimeoutCause is like [context.WithTimeoutCause], for work in the fence. Time spent suspended does not count. Nor does time
// spent waiting for a processor ([Fence.Starved]), until the timeout has lasted [limit.MaxStretch] times d.
func (f *Fence) WithTimeoutCause(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return limit.WithStretchedTimeout(ctx, d, cause, f.Starved)
}

// Env is the environment variables that the operator has named for a fence.
type Env struct {
	Values map[string]string
	// Private names the variables that may hold a secret: those taken from the host, and those with a name such as API_KEY.
	Private []string
	// Secrets are the values of Private variables that look like secrets. They must be kept out of everything that is stored.
	Secrets []string
}

// ParseEnv reads entries of the forms NAME=VALUE and NAME. The latter takes the host's value, through lookup.
func ParseEnv(texts []string, lookup func(string) (string, bool)) (Env, error) {
	e := Env{Values: map[string]string{}}
	for _, text := range texts {
		name, value, given := strings.Cut(text, "=")
		if !isName(name) || strings.ContainsRune(value, 0) {
			// The message does not quote the text, which may be a key.
			return e, errors.New("write NAME or NAME=VALUE, with only letters, digits and _ in the name")
		}
		if !given {
			var set bool
			if value, set = lookup(name); !set {
				return e, fmt.Errorf("%s is not set; set it, or write %[1]s=VALUE", name)
			}
		}
		private := !given || soundsSecret(name)
		if private {
			e.Private = append(e.Private, name)
		}
		if (private || secret.SuggestedBy(name)) && secret.InVariable(name, value) {
			e.Secrets = append(e.Secrets, value)
		}
		e.Values[name] = value
	}
	return e, nil
}

func isName(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') &&
		strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// soundsSecret reports whether a word of a variable's name ends in "key", "token" or the like, as in APIKEY but not GIT_AUTHOR_NAME.
func soundsSecret(name string) bool {
	return slices.ContainsFunc(strings.Fields("key token secret pass password passwd credential credentials auth"), func(word string) bool {
		return strings.Contains(strings.ToLower(name)+"_", word+"_")
	})
}

// Names returns the variables' names in order.
func (e Env) Names() []string { return slices.Sorted(maps.Keys(e.Values)) }

// Entries returns each variable as NAME=VALUE.
func (e Env) Entries() (entries []string) {
	for _, name := range e.Names() {
		entries = append(entries, name+"="+e.Values[name])
	}
	return entries
}

// NotOverridden returns the entries of a task's environment that e does not override.
func (e Env) NotOverridden(task []string) []string {
	return slices.DeleteFunc(slices.Clone(task), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := e.Values[name]
		return replaced
	})
}

// Digest returns a hash of the variables that are not private, or "" if there are none. So rotating an API key does not change it.
func (e Env) Digest() string {
	var parts []string
	for _, name := range e.Names() {
		if value := e.Values[name]; !slices.Contains(e.Private, name) && !slices.Contains(e.Secrets, value) {
			parts = append(parts, name, value)
		}
	}
	if parts == nil {
		return ""
	}
	return digest.Of(parts...)
}

// CheckKeys returns an error if a variable's value contains one of the model's keys.
func CheckKeys(keys []string, envs ...Env) error {
	for _, env := range envs {
		for name, value := range env.Values {
			if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(value, key) }) {
				return fmt.Errorf("%s holds the model's key, which never enters a fence; leave it out, or use another key", name)
			}
		}
	}
	return nil
}
