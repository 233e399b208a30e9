package episode

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// The agent's logs in a trial's folder. An agent that prints an event stream has EventsFile in place of StdoutFile.
const (
	StdoutFile = "agent.stdout"
	StderrFile = "agent.stderr"
	EventsFile = "agent.events.jsonl"
)

// mounts returns the agent's read-only inputs. Those that lie in the folder inputs, each at its path inside the fence,
// are filled after the start hook, which needs the fence and may change the task and the tools.
func (e *episode) mounts(inputs string) ([]fence.Mount, error) {
	mounts := append(e.Agent.Mounts(), fence.Mount{Source: inputs + agent.InstructionFile, Target: agent.InstructionFile})
	if err := writeFile(inputs+agent.InstructionFile, ""); err != nil {
		return nil, err
	}
	for _, dir := range e.Agent.ConfigDirs() {
		if err := os.MkdirAll(inputs+dir, 0o755); err != nil {
			return nil, err
		}
		mounts = append(mounts, fence.Mount{Source: inputs + dir, Target: dir})
	}
	if e.Task.Files != nil {
		if err := e.Task.Files(inputs + stepDir); err != nil {
			return nil, err
		}
		mounts = append(mounts, fence.Mount{Source: inputs + stepDir, Target: stepDir})
	}
	mounts = append(mounts, e.Inputs...)
	if e.Guest != nil {
		mounts = append(mounts, e.Guest.Mounts()...)
	}
	return mounts, fence.Give(inputs)
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// work fires the start hook, and runs the agent.
func (e *episode) work(inputs string) error {
	if err := e.setUp(); err != nil {
		return err
	}
	e.phase = PhaseStart
	instruction, err := e.start()
	if err != nil {
		return err
	}
	e.phase = PhaseAgent
	command, files := e.Agent.Launch(e.Model, adapter.Setup{Task: instruction, Token: e.token, Workdir: e.Task.Site.Workdir, HarnessTools: e.gateway.Tools()})
	if err := e.place(inputs, files); err != nil {
		return err
	}
	command.Env, command.Stdout, command.Stderr = append(e.env(), command.Env...), e.stdout, e.stderr
	if !e.Agent.PrintsEvents() {
		return e.run(command)
	}
	file, err := os.Create(filepath.Join(e.out, EventsFile))
	if err != nil {
		return err
	}
	events := e.Secrets.Writer(file)
	command.Stdout = events
	cause := e.run(command)
	if err := errors.Join(events.Close(), file.Close()); err != nil {
		return err
	}
	return cause
}

func (e *episode) run(command fence.Command) error {
	exit, err := e.fence.Run(e.ctx, command)
	if err != nil {
		return err
	}
	if exit == fence.ExitKilled {
		e.fence.NoteKilled()
	}
	return agentExit(exit)
}

// place writes the agent's files. The writable folders exist only inside the fence.
func (e *episode) place(inputs string, files map[string]string) error {
	const write = `mkdir -p "${1%/*}" && rm -rf "$1" && cat >"$1"`
	for _, path := range slices.Sorted(maps.Keys(files)) {
		target := path
		if below, ok := strings.CutPrefix(path, fence.Home+"/"); ok {
			target = e.copy.Home() + "/" + below
		} else if !strings.HasPrefix(path, fence.State+"/") {
			if err := writeFile(inputs+path, files[path]); err != nil {
				return err
			}
			continue
		}
		var complaint bytes.Buffer
		err := e.run(fence.Command{Args: []string{"/bin/sh", "-c", write, "sh", target}, Env: e.env(), Stdin: strings.NewReader(files[path]), Stderr: &complaint})
		if !errors.Is(err, agentExit(0)) {
			_, _ = fmt.Fprintf(e.stderr, "writing %s: %s\n", path, text.EscapeLine(complaint.String()))
			return err
		}
	}
	return fence.Give(inputs)
}

func (e *episode) saveLogs() error {
	save := func(name, text string) error {
		return os.WriteFile(filepath.Join(e.out, name), []byte(e.Secrets.Redact(text)), 0o644)
	}
	err := save(StderrFile, e.stderr.String())
	if !e.Agent.PrintsEvents() {
		err = errors.Join(err, save(StdoutFile, e.stdout.String()))
	}
	if e.fence != nil && e.fence.Proxy != nil {
		err = errors.Join(err, e.fence.Proxy.Save(e.out, e.Secrets.Redact))
	}
	return err
}
