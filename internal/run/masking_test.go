package run

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// lookup has the host's variables for these tests.
func lookup(name string) (string, bool) {
	value, ok := map[string]string{
		"NODE_ENV": "production", "DEPLOY": "q8Kq2LmZp0RtY7vB", "STAND_IN": "your-api-key", "REAL": "sk-q3Zr81LmWx09Tt", "WORKSPACE": "wrkspc_01Jw8Kq2LmZp",
	}[name]
	return value, ok
}

// serveAs gives the rig a model at this handler, whose key is in the variable keyVar, and which takes an extra header.
func (r *rig) serveAs(keyVar string, handler http.Handler) {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	catalog := model.NewCatalog(func(name string) string {
		value, _ := lookup(name)
		return value
	})
	if err := catalog.Define("p format=openai url=" + server.URL + "/v1 key=" + keyVar + " header=workspace:WORKSPACE"); err != nil {
		r.t.Fatal(err)
	}
	r.Models = []*model.Model{must(catalog.Resolve("p/m", ""))}
}

func TestOrdinaryWordsAreNotMasked(t *testing.T) {
	t.Parallel()
	r := newRig(t, puppet)
	r.Sandboxes.Agent.Env = must(sandbox.ParseEnv([]string{"NODE_ENV", "DEPLOY"}, lookup))
	r.task("task", "Write.", `[ "$(cat work)" = "production your-api-key production ****************" ] && touch done; `+wantsDone)
	r.serveAs("STAND_IN", must(script.Parse([]byte(`rules: [{replies: [{bash: "echo production your-api-key $NODE_ENV $DEPLOY | tee work"}]}]`))))
	r.run()
	r.expect("puppet", "task", trial.Graded, 1, "")
	if trace := r.file("puppet", "task", "trace.jsonl"); !strings.Contains(trace, "production your-api-key production [secret]") {
		t.Errorf("the harness was told %s", trace)
	}
}

// The command spells the key in two parts, since a reply that quotes the real key loses it.
func TestTheModelsKeyIsNotLookedForInTheAgentsFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.task("task", "Write.", `[ "$(cat work)" = sk-q3Zr81LmWx09Tt ] && touch done; `+wantsDone)
	r.serveAs("REAL", must(script.Parse([]byte(`rules: [{replies: [{bash: "echo sk-q3Zr81''LmWx09Tt > work"}]}]`))))
	r.run()
	r.expect(runfolder.Bare, "task", trial.Graded, 1, "")
}

func TestAnErrorThatQuotesTheKeyAndAHeaderIsStoredWithoutThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare)
	r.task("task", "Write.", wantsDone)
	r.serveAs("REAL", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Error(w, "got "+req.Header.Get("Authorization")+" for "+req.Header.Get("Workspace"), http.StatusBadRequest)
	}))
	r.run()
	r.expect(runfolder.Bare, "task", trial.Error, -1, "got Bearer [secret] for [secret]")
	for _, name := range []string{"REAL", "WORKSPACE"} {
		value, _ := lookup(name)
		if files := holding(r.Out, value); files != nil {
			t.Errorf("%s is in %q", name, files)
		}
	}
}
