//go:build data

package sympy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// An anyAgentModel plays each episode's commands through whichever shell tool an agent offers. It bills each turn as it was recorded.
type anyAgentModel struct {
	episodes []episode
	script   *script.Script

	mu sync.Mutex
	// first is the cost of each turn's first request, again that of its later ones, and own that of the turns after a refused stop.
	first, again, own float64
	asked             map[string]bool
}

func newAnyAgentModel(episodes []episode) *anyAgentModel {
	var rules []map[string]any
	for _, e := range episodes {
		var replies []map[string]string
		for _, turn := range e.Turns {
			// The recorded agent starts each command in a new shell, and Claude Code keeps its working folder.
			replies = append(replies, map[string]string{"bash": "cd /testbed\n" + turn.Command})
		}
		rules = append(rules, map[string]any{"task": instruction(e), "replies": replies})
	}
	played := must(script.Parse(must(json.Marshal(map[string]any{"rules": rules}))))
	return &anyAgentModel{episodes: episodes, script: played, asked: map[string]bool{}}
}

func (m *anyAgentModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	done := 0
	for _, message := range must(wire.ParseAt(wire.At(r.URL.Path), r.URL.Path, string(body))).Messages {
		if message.Role == abi.RoleAssistant {
			done++
		}
	}
	if i := slices.IndexFunc(m.episodes, func(e episode) bool { return bytes.Contains(body, []byte(instruction(e))) }); i >= 0 {
		m.charge(m.episodes[i], done)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	m.script.ServeHTTP(w, r)
}

func (m *anyAgentModel) charge(e episode, done int) {
	last := e.Turns[len(e.Turns)-1]
	next := turn{Prompt: last.Prompt + last.Output, Cached: last.Prompt, Output: 10}
	if done < len(e.Turns) {
		next = e.Turns[done]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch key := fmt.Sprint(e.Task, " ", done); {
	case done > len(e.Turns):
		m.own += next.dollars()
	case m.asked[key]:
		m.again += next.dollars()
	default:
		m.asked[key] = true
		m.first += next.dollars()
	}
}

// BenchmarkAgents measures how much of its full cost a check at the stop pays, for each agent that runs its commands again.
func BenchmarkAgents(b *testing.B) {
	r := newRig(b, chosenEpisodes(b))
	providers := map[string]string{"claude": "anthropic", "codex": "openai", "gemini": "gemini"}
	for _, name := range agent.NamesWithAdapter() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				path := filepath.Join(agenttest.Dir(b), "node_modules", ".bin", name)
				a, _, err := agent.Find(name, agent.Options{Path: path})
				must(0, err)
				m := newAnyAgentModel(r.model.episodes)
				server := httptest.NewServer(m)
				out := r.runAgent(providers[name], a.Adapter().Facts().ScriptedModelName, server.URL, "--agent", name, "--agent-path", path)
				server.Close()
				b.ReportMetric(100*(m.again+m.own)/(m.first+m.own), "%paid")
				b.ReportMetric(100*m.own/(m.first+m.own), "%least")
				b.ReportMetric(float64(r.totals(out)[stopCheck.name()].strayed), "strayed")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// runAgent runs the check at the stop beside the bare agent, and returns the run's folder.
func (r *rig) runAgent(provider, model, url string, args ...string) (out string) {
	out = filepath.Join(must(os.MkdirTemp(r.dir, "")), "out")
	if provider == "openai" {
		url += "/v1"
	}
	cmd := exec.Command(filepath.Join(r.dir, "cavesson"), append([]string{
		"run", "--share-replies", "--harness", "none", "--harness", stopCheck.path, "--jobs", strconv.Itoa(*jobs), "--out", out,
		"--tasks", r.dir + "/tasks", "--model", provider + "/" + model, "--base-url", url,
	}, args...)...)
	cmd.Env = append(os.Environ(),
		"DOCKER_CONFIG=/nonexistent", strings.ToUpper(provider)+"_API_KEY=sk-made-up-0123456789",
		"CAVESSON_CACHE_DIR="+filepath.Join(must(os.UserCacheDir()), "cavesson-test"),
	)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%q: %v\n%s", cmd.Args, err, output)
	}
	return out
}
