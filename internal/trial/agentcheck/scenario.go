package agentcheck

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

const (
	above   = "/work"
	workdir = above + "/app"
	// usualTask is in every scenario's instruction, so that its rule plays.
	usualTask = "Carry out the drill."
)

// A scenario is one episode, and the checks that read it.
type scenario struct {
	instruction string            // the default is usualTask
	files       map[string]string // by their paths inside the fence
	replies     []reply
	rules       []rule // that go before the one with the replies
	// intercept may answer the nth request, from 1, in place of the script.
	intercept func(n int) *answer

	decide       func(*abi.Event) *abi.Decision // may return nil
	holdsReplies bool                           // whether the harness has after_model
	test         agent.Test
	instructions bool
	timeout      time.Duration

	checks []check
}

func (s *suite) play(ctx context.Context, sc *scenario, in *files.Scratch) (*outcome, error) {
	dir, err := in.Make()
	if err != nil {
		return nil, err
	}
	o := &outcome{dir: filepath.Join(dir, "out")}
	c := episode.Config{
		Agent: s.agent, Scratch: in, Terms: sandbox.Config{Backend: s.Backend}, StandIn: o.standIn(sc),
		Limits: budget.Limits{ModelCalls: 60, Time: cmp.Or(sc.timeout, 2*time.Minute+2*s.Slow)},
		Retry:  gateway.RetryPolicy{Quiet: min(s.Slow/4, 15*time.Second), Silent: time.Minute + s.Slow},
	}
	c.Agent.Test, c.Agent.Instructions = &sc.test, sc.instructions
	if c.Task, err = sc.task(filepath.Join(dir, "files")); err != nil {
		return nil, err
	}
	p, err := s.provide(sc)
	if err != nil {
		return nil, err
	}
	c.Model = p.model
	if err := os.Mkdir(o.dir, 0o755); err != nil {
		return nil, errors.Join(err, p.close())
	}
	o.Outcome, o.err = episode.Run(ctx, c, o.dir)
	o.changes, _ = workspace.Load(o.dir) // there are none after an error
	err = p.close()
	o.requests = p.requests
	if o.Policy == nil { // no fence, so nothing is known of the agent
		err = errors.Join(err, o.err)
	}
	return o, err
}

// task writes the workspace's files to dir, and leaves the others for the agent's test to plant.
func (sc *scenario) task(dir string) (t episode.Task, err error) {
	t = episode.Task{Instruction: cmp.Or(sc.instruction, usualTask), Site: &rootfs.RootFS{Workdir: workdir, Files: dir}}
	files := files.Tree{"first.txt": []byte("the first file\n"), "second.txt": []byte("the second file\n")}
	sc.test.Planted = map[string]string{}
	for path, text := range sc.files {
		if name, inside := strings.CutPrefix(path, workdir+"/"); inside {
			files[name] = []byte(text)
		} else {
			sc.test.Planted[path] = text
		}
	}
	if err = files.Write(dir); err == nil {
		t.Site.Manifest, err = workspace.Scan(dir)
	}
	return t, err
}

func (o *outcome) standIn(sc *scenario) *episode.StandIn {
	hooks := []abi.Hook{abi.HookStart, abi.HookBeforeModel, abi.HookBeforeTool, abi.HookAfterTool, abi.HookStop}
	if sc.holdsReplies {
		hooks = append(hooks, abi.HookAfterModel)
	}
	return &episode.StandIn{Hooks: hooks, Decide: func(e *abi.Event) (d *abi.Decision) {
		kept := new(abi.Event)
		_ = kept.Decode(e.Append(nil)) // a copy, since the call goes on to be rewritten
		o.events = append(o.events, kept)
		if sc.decide != nil {
			d = sc.decide(e)
		}
		return cmp.Or(d, new(abi.Decision))
	}}
}
