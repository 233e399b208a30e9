package episode

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

const providerKey = "sk-made-up-0123456789"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// actor returns the module built from testdata/actor, which all the tests share.
var actor = sync.OnceValue(func() *host.Module {
	builder := build.Builder{CacheDir: filepath.Join(must(os.UserCacheDir()), "cavesson-test")}
	return must(builder.Load(context.Background(), "testdata/actor")).Module
})

// A rig is an episode of the built-in agent in a real fence, against a provider on loopback that plays a script. The
// workspace starts with one file, named given.
type rig struct {
	Config
	t     *testing.T
	out   string
	rules []map[string]any
	// provider, if set, answers in place of the script.
	provider http.HandlerFunc
}

// newRig also makes the test parallel.
func newRig(t *testing.T, instruction string) *rig {
	t.Parallel()
	public := t.TempDir()
	must(0, files.Tree{"given": []byte("public")}.Write(public))
	r := &rig{t: t, out: t.TempDir()}
	r.Config = Config{
		Task:  Task{Instruction: instruction, RootFS: &rootfs.RootFS{Workdir: "/app", Files: public, Manifest: must(workspace.Scan(public))}},
		Agent: agent.Builtin, Grant: []abi.Effect{abi.EffectExec, abi.EffectAttempt},
		Retry:   gateway.RetryPolicy{First: time.Millisecond, Down: time.Millisecond},
		Secrets: secret.Set{}.With(providerKey), Scratch: must(files.NewScratch()),
	}
	t.Cleanup(func() { _ = r.Scratch.Close() })
	return r
}

// plays has the model run these commands, one in each turn, if the instruction holds task. After them it says "Done.".
func (r *rig) plays(task string, commands ...string) {
	var replies []map[string]string
	for _, c := range commands {
		replies = append(replies, map[string]string{"bash": c})
	}
	r.rules = append(r.rules, map[string]any{"task": task, "replies": replies})
}

func (r *rig) startProvider() {
	r.plays("no instruction holds this", "true")
	var handler http.Handler = must(script.Parse(must(json.Marshal(map[string]any{"rules": r.rules}))))
	if r.provider != nil {
		handler = r.provider
	}
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	r.Model = must(model.Resolve("openai/m", server.URL+"/v1", func(string) string { return providerKey }))
}

// run runs an episode that must end in this way, without an error.
func (r *rig) run(endedBy string) Outcome {
	r.t.Helper()
	r.startProvider()
	o, err := Run(r.t.Context(), r.Config, r.out)
	if err != nil || o.EndedBy != endedBy {
		r.t.Fatalf("want an end by %q; got %+v, %v", endedBy, o, err)
	}
	return o
}

// fail runs an episode that must end in an error that holds text, and must store no change set.
func (r *rig) fail(ctx context.Context, text string) Outcome {
	r.t.Helper()
	r.startProvider()
	o, err := Run(ctx, r.Config, r.out)
	if err == nil || !strings.Contains(err.Error(), text) || o.EndedBy != ByError {
		r.t.Fatalf("want an error with %q; got %+v, %v", text, o, err)
	}
	if _, err := workspace.Load(r.out); err == nil {
		r.t.Error("a failed episode stored a change set")
	}
	return o
}

func (r *rig) same(want, got any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Error(diff)
	}
}

// changed returns the content of each file in the change set that is stored in dir.
func changed(dir string) map[string]string {
	changes := must(workspace.Load(dir))
	contents := map[string]string{}
	for _, e := range changes.Entries {
		if e.Kind == workspace.File {
			contents[string(e.Path)] = string(must(changes.Head(e, 1<<20)))
		}
	}
	return contents
}

func (r *rig) file(name string) string { return string(must(os.ReadFile(filepath.Join(r.out, name)))) }

// outline returns the trace's records: the hook of each event, and the type of each other record.
func (r *rig) outline() string {
	records := must(trace.NewReader(strings.NewReader(r.file(trace.File))))
	var words []string
	for {
		record, err := records.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(words, " ")
		}
		if must(record, err).Event != nil {
			record.Type = record.Event.Hook.String()
		}
		words = append(words, record.Type)
	}
}
