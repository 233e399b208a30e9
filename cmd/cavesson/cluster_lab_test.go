//go:build linux

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A lab is a temporary folder with two tasks, in which a test runs cavesson as if on several computers.
type lab struct {
	testing.TB
	dir string
}

const (
	oracleCanary = "CANARY-OF-THE-ORACLE"
	labKey       = "made-up-key-of-a-worker"
	// labScript takes callsEach model calls in each trial. It solves the task "even", and fails "odd".
	labScript = "rules: [{replies: [{bash: 'cat notes/given > done; chmod 750 done'}, {bash: 'ln -s done link; rm -r notes'}]}]"
	callsEach = 3
)

func newLab(t testing.TB) *lab {
	l := &lab{t, t.TempDir()}
	for name, wanted := range map[string]string{"even": "2", "odd": "3"} {
		l.write("tasks/"+name, map[string]string{
			"task.toml": "", "instruction.md": "Write an " + name + " number to done.", "environment/notes/given": "2",
			"solution/solve.sh": "echo " + wanted + " > link; rm -r notes # " + oracleCanary,
			"tests/test.sh":     `echo ` + oracleCanary + `; { [ "$(cat link)" = ` + wanted + ` ] && [ ! -e notes ] && echo 1 || echo 0; } > /logs/verifier/reward.txt`,
		})
	}
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) write(dir string, texts map[string]string) {
	tree := files.Tree{}
	for name, text := range texts {
		tree[name] = []byte(text)
	}
	l.must(tree.Write(l.path(dir)))
}

// example returns the path of one of the example harnesses.
func (l *lab) example(name string) string {
	path, err := filepath.Abs("../../examples/harnesses/" + name)
	l.must(err)
	return path
}

// until polls until a condition holds. what names it in the failure, if it never does.
func (l *lab) until(what string, holds func() bool) {
	l.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("waited in vain for %s", what)
		}
	}
}

// freeAddress returns an unused port on a random loopback address. Nothing else uses that address, so the port stays free
// from one coordinator to the next.
func (l *lab) freeAddress() string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.2:0", 1+rand.IntN(250), rand.IntN(250)))
	l.must(err)
	l.must(listener.Close())
	return listener.Addr().String()
}

// A computer has a home, a cache and temporary files of its own.
type computer struct {
	*lab
	name, home, temp string
	env              []string
	// inside calls a function on the computer's network.
	inside func(func())
}

func (l *lab) computer(name string, env ...string) *computer {
	c := &computer{lab: l, name: name, home: l.TempDir(), temp: l.TempDir(), inside: func(f func()) { f() }}
	c.env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.home, "TMPDIR=" + c.temp}, env...)
	return c
}

// builder returns a computer that uses the tests' shared cache, so that it builds harnesses quickly.
func (l *lab) builder(name string) *computer {
	return l.computer(name, "CAVESSON_CACHE_DIR="+sharedCacheDir(l))
}

// A process is a command that a test has started on a computer. It is ended when the test is.
type process struct {
	*computer
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	ended          chan struct{}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// start starts a command. It splits the line at spaces before it fills each %s from values, so a value may hold spaces.
func (c *computer) start(line string, values ...string) *process {
	c.Helper()
	argv := strings.Fields(line)
	for i, arg := range argv {
		if strings.Contains(arg, "%s") {
			argv[i] = strings.Replace(arg, "%s", values[0], 1)
			values = values[1:]
		}
	}
	p := &process{computer: c, cmd: exec.Command(argv[0], argv[1:]...), ended: make(chan struct{})}
	p.cmd.Dir = c.dir
	p.cmd.Env = c.env
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	var err error
	c.inside(func() { err = p.cmd.Start() })
	c.must(err)
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // the status stays in cmd.ProcessState
	}()
	c.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		if c.Failed() && p.stderr.String() != "" {
			c.Logf("on %s: %s\n%s%s", c.name, p.cmd, &p.stderr, &p.stdout)
		}
	})
	return p
}

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// signal sends a signal, and waits for the process to end.
func (p *process) signal(s syscall.Signal) {
	p.Helper()
	_ = p.cmd.Process.Signal(s) // it may have ended
	p.until("the end of "+p.cmd.String(), p.over)
}

func (p *process) exits(status int) *process {
	p.Helper()
	p.until("the end of "+p.cmd.String(), p.over)
	if p.cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%s: %v, want status %d", p.cmd, p.cmd.ProcessState, status)
	}
	return p
}

// says waits until the standard error matches a pattern.
func (p *process) says(pattern string) *process {
	p.Helper()
	said := regexp.MustCompile(pattern)
	p.until(pattern, func() bool { return p.over() || said.MatchString(p.stderr.String()) })
	if !said.MatchString(p.stderr.String()) {
		p.Fatalf("%s ended without saying %q", p.cmd, pattern)
	}
	return p
}

// prints decodes the standard output, which must be JSON, into v.
func (p *process) prints(v any) {
	p.Helper()
	p.must(json.Unmarshal([]byte(p.stdout.String()), v))
}

// A provider serves a scripted model on its computer's loopback address. It refuses a request without labKey.
type provider struct {
	*lab
	url   string
	calls atomic.Int64
	// before, if set, is told the number of each call, and can delay it.
	before atomic.Pointer[func(call int64)]
}

func (c *computer) provider(rules string) *provider {
	played, err := script.Parse([]byte(rules))
	c.must(err)
	p := &provider{lab: c.lab}
	c.env = append(c.env, "OPENAI_API_KEY="+labKey, "ANTHROPIC_API_KEY="+labKey)
	c.inside(func() {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("Authorization")), labKey) {
				http.Error(w, "wrong key", http.StatusUnauthorized)
				return
			}
			call := p.calls.Add(1)
			if before := p.before.Load(); before != nil {
				(*before)(call)
			}
			played.ServeHTTP(w, r)
		}))
		p.url = server.URL
		c.Cleanup(server.Close)
	})
	return p
}

func (c *computer) worker(p *provider, jobs int) *process {
	return c.start("cavesson worker --join invite.json --base-url %s/v1 --jobs %s --name %s", p.url, fmt.Sprint(jobs), c.name)
}

func (l *lab) results(out string) (all []*trial.Result) {
	l.Helper()
	stored, err := runfolder.Open(l.path(out))
	l.must(err)
	for r, err := range stored.Results() {
		l.must(err)
		all = append(all, r)
	}
	return all
}

var (
	// timings matches times and measurements. It matches fuel too, which varies because a harness is given the times.
	timings = regexp.MustCompile(`,?\s*"(\w+_at|\w+_ms|hook_us|mtime_ns|timestamp|peak|fuel)": ?("[^"]*"|[\d.e-]+)|after [\d.]+m?s`)
	// providerAddress matches the provider's address, which a coordinator does not know.
	providerAddress = regexp.MustCompile(`"address": "[^"]*"`)
	// machineFiles matches the files that depend on where a run took place: the probe of the fence, the ledger, the record of
	// the models that this machine has called, and what is kept of failed tries.
	machineFiles = regexp.MustCompile(`^(probe\.json|ledger\.db|answered/|tries/|oracle/.*\.try-\d+/)`)
)

// contents returns a run's files by name, without anything that tells where, when or at which try a trial ran.
func (l *lab) contents(out string) map[string]string {
	texts := map[string]string{}
	folder := os.DirFS(l.path(out))
	l.must(fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || machineFiles.MatchString(name) {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		if d.Name() == trial.ResultFile {
			var r trial.Result
			l.must(json.Unmarshal(data, &r))
			r.Worker, r.Grader, r.Try, r.Paid = "", "", 0, budget.Usage{}
			data, err = json.MarshalIndent(r, "", " ")
		}
		texts[name] = timings.ReplaceAllString(providerAddress.ReplaceAllString(string(data), ""), "")
		return err
	}))
	return texts
}

// sameRuns fails the test unless a run on one machine and a run on a cluster wrote the same files.
func (l *lab) sameRuns(alone, spread string) {
	l.Helper()
	want, got := l.contents(alone), l.contents(spread)
	if want, got := slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)); !slices.Equal(want, got) {
		l.Fatalf("one machine wrote\n%q\nand the cluster\n%q", want, got)
	}
	for name := range want {
		if changes := diff.Diff(alone, []byte(want[name]), spread, []byte(got[name])); changes != nil {
			l.Fatalf("%s differs:\n%s", name, changes)
		}
	}
}
