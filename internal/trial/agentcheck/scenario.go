package agentcheck

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

const (
	// above is the parent of the workspace, where agents also look for configuration.
	above   = "/work"
	workdir = above + "/app"
	// usualTask is the text by which the model's script picks a scenario's replies, so every instruction contains it.
	usualTask = "Carry out the drill."
)

// A scenario describes one scripted episode, and the checks to make on its outcome.
type scenario struct {
	instruction  string            // the task's text; the default is usualTask
	files        map[string]string // the content of extra files, by their paths inside the fence
	replies      []reply           // what the model says, in order
	rules        []rule            // further rules for the scripted model, which take precedence over replies
	first, later interception      // what the provider does with the first request, and with each later one

	// start, before and after, if set, are the harness's decisions at start, before_tool and after_tool. The maps are keyed
	// by a call's shell line. decide makes all other decisions.
	start  *abi.StartDecision
	before map[string]*abi.BeforeToolDecision
	after  map[string]*abi.AfterToolDecision
	decide func(*abi.Event) *abi.Decision // may return nil

	afterModel   bool // whether the harness has the after_model hook
	test         agent.Test
	instructions bool          // whether the agent may load the workspace's instruction files
	timeout      time.Duration // the episode's time limit; the default is two minutes plus twice Options.Slow

	checks []check
}

// play runs a scenario's episode. It returns an error only if the agent could not be tried.
func (s *suite) play(ctx context.Context, sc *scenario, in *files.Scratch) (*outcome, error) {
	dir, err := in.Make()
	if err != nil {
		return nil, err
	}
	o := &outcome{dir: filepath.Join(dir, "out")}
	if err := os.Mkdir(o.dir, 0o755); err != nil {
		return nil, err
	}
	c := episode.Config{
		Agent: s.agent, Scratch: in, Sandbox: sandbox.Config{Backend: s.Backend}, StandIn: o.harness(sc),
		Limits: budget.Limits{ModelCalls: 60, Time: cmp.Or(sc.timeout, 2*time.Minute+2*s.Slow)},
		Retry:  gateway.RetryPolicy{Quiet: min(s.Slow/4, 15*time.Second), Silent: time.Minute + s.Slow},
	}
	c.Agent.Test = &sc.test
	c.Agent.Instructions = sc.instructions
	if c.Task, err = sc.task(filepath.Join(dir, "files")); err != nil {
		return nil, err
	}
	p, err := s.startProvider(sc)
	if err != nil {
		return nil, err
	}
	c.Model = p.model
	o.Outcome, o.err = episode.Run(ctx, c, o.dir)
	o.changes, _ = workspace.Load(o.dir) // an episode that ended in error has no change set
	o.requests, err = p.close()
	if o.Policy == nil { // the fence did not start, so nothing is known of the agent
		err = errors.Join(err, o.err)
	}
	return o, err
}

// task writes the workspace's files to dir, and returns the task. It puts the scenario's other files into sc.test.Planted.
func (sc *scenario) task(dir string) (t episode.Task, err error) {
	t = episode.Task{Instruction: cmp.Or(sc.instruction, usualTask), RootFS: &rootfs.RootFS{Workdir: workdir, Files: dir}}
	tree := files.Tree{"first.txt": []byte("the first file\n"), "second.txt": []byte("the second file\n")}
	sc.test.Planted = map[string]string{}
	for path, text := range sc.files {
		if name, inside := strings.CutPrefix(path, workdir+"/"); inside {
			tree[name] = []byte(text)
		} else {
			sc.test.Planted[path] = text
		}
	}
	if err := tree.Write(dir); err != nil {
		return t, err
	}
	t.RootFS.Manifest, err = workspace.Scan(dir)
	return t, err
}

// harness returns a harness that records each event in the outcome, and decides as the scenario says.
func (o *outcome) harness(sc *scenario) *episode.StandIn {
	hooks := []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop}
	if sc.afterModel {
		hooks = append(hooks, abi.HookAfterModel)
	}
	return &episode.StandIn{Hooks: hooks, Decide: func(e *abi.Event) (d *abi.Decision) {
		kept := new(abi.Event)
		_ = kept.Decode(e.Append(nil)) // this makes a deep copy, since a decision may go on to rewrite the event's call
		o.events = append(o.events, kept)
		switch {
		case e.Start != nil && sc.start != nil:
			d = &abi.Decision{Start: sc.start}
		case e.BeforeTool != nil && sc.before != nil:
			d = &abi.Decision{BeforeTool: sc.before[e.BeforeTool.Command]}
		case e.AfterTool != nil && sc.after != nil:
			d = &abi.Decision{AfterTool: sc.after[e.AfterTool.Call.Command]}
		case sc.decide != nil:
			d = sc.decide(e)
		}
		return cmp.Or(d, new(abi.Decision))
	}}
}

// An interception delays the provider's answer to a request, or turns it into a rejection. Its zero value does neither.
type interception struct {
	after     time.Duration
	rejection string // the message of the provider's error; if it is empty, the scripted model answers
}

// A provider is a model server on loopback. It plays a scenario's script, and records the requests.
type provider struct {
	model    *model.Model
	server   http.Server
	script   *script.Script
	scenario *scenario

	mu       sync.Mutex
	requests []*wire.Request
}

func (s *suite) startProvider(sc *scenario) (_ *provider, err error) {
	p := &provider{scenario: sc}
	rules := append(sc.rules, rule{usualTask, sc.replies})
	if p.script, err = script.Parse([]byte(adapter.JSON(adapter.Object{"rules": rules}))); err != nil {
		return nil, err
	}
	name := "scripted"
	if ad := s.agent.Adapter(); ad != nil {
		name = ad.Facts().ScriptedModelName
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	api := cmp.Or(s.agent.Format(), wire.OpenAI).API()
	p.model, err = model.Resolve(api.Name+"/"+name, "http://"+l.Addr().String()+api.Base, func(string) string { return "none" })
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	p.server.Handler = p
	go func() { _ = p.server.Serve(l) }() // Serve returns when the provider is closed
	return p, nil
}

func (p *provider) close() ([]*wire.Request, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests, p.server.Close()
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	format := wire.At(r.URL.Path)
	if format == nil {
		http.NotFound(w, r)
		return
	}
	a := p.record(format, r.URL.Path, string(body))
	select {
	case <-time.After(a.after):
	case <-r.Context().Done():
		return
	}
	status, contentType := http.StatusBadRequest, "application/json"
	text := format.WriteError(status, a.rejection)
	if a.rejection == "" {
		status, contentType, text = p.script.Answer(r.URL.Path, string(body))
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	// Pause after each block of the stream, as a real model does, since an agent may start a tool call before the reply ends.
	for _, event := range strings.SplitAfter(text, "\n\n") {
		_, _ = io.WriteString(w, event)
		_ = http.NewResponseController(w).Flush()
		if strings.Contains(event, "content_block_stop") || strings.Contains(event, "output_item.done") {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// record stores a request, and returns the delay or the rejection that the scenario has for it.
func (p *provider) record(format wire.Format, path, body string) interception {
	request, err := wire.ParseAt(format, path, body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.requests = append(p.requests, request)
	}
	if len(p.requests) == 1 {
		return p.scenario.first
	}
	return p.scenario.later
}

// rule, reply and call mirror the JSON format of a script for the scripted model.
type (
	rule struct {
		Task    string  `json:"task"`
		Replies []reply `json:"replies"`
	}
	reply struct {
		Text  string `json:"text,omitempty"`
		Calls []call `json:"calls,omitempty"`
	}
	call struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
)

// calling returns a reply that makes these calls in parallel.
func calling(calls ...abi.ToolCall) (r reply) {
	for _, c := range calls {
		r.Calls = append(r.Calls, call{c.Name, c.Arguments})
	}
	return r
}

func shell(line string) abi.ToolCall {
	return abi.ToolCall{Name: "bash", Arguments: `{"command":` + wire.Quote(line) + `}`}
}

// running returns one model reply for each shell line. Each reply calls the shell tool with its line.
func running(lines ...string) (replies []reply) {
	for _, line := range lines {
		replies = append(replies, calling(shell(line)))
	}
	return replies
}
