package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/claude"
	"github.com/cavesson-dev/cavesson/internal/agent/codex"
	"github.com/cavesson-dev/cavesson/internal/agent/gemini"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const maxSettings = 1 << 20

var adapters = []adapter.Adapter{claude.Adapter, codex.Adapter, gemini.Adapter}

func adapterNamed(name string) adapter.Adapter {
	for _, a := range adapters {
		if a.Facts().Name == name {
			return a
		}
	}
	return nil
}

// Names lists the agents that need no more than their name.
func Names() []string {
	names := []string{Builtin.Name}
	for _, a := range adapters {
		names = append(names, a.Facts().Name)
	}
	return names
}

func choices() string { return english.WordSeries(Names(), "or") }

// Options are what an operator may say about an agent that has an adapter.
type Options struct {
	// Path is the file that starts it. The default is found on PATH.
	Path string
	// Settings is a file in the agent's own format.
	Settings string
	// Instructions lets the workspace's instruction files load.
	Instructions bool
}

// Find returns the agent that a name or a recipe's file stands for, and the keys that were dropped from its settings.
// It starts nothing.
func Find(name string, o Options) (a Agent, dropped []string, err error) {
	ad := adapterNamed(name)
	switch {
	case ad != nil:
		a = Agent{Name: name, Instructions: o.Instructions}
		if a.Install, err = locate(ad, o.Path); err != nil {
			return Agent{}, nil, err
		}
		a.Version = a.Install.Version
		a.Settings, dropped, err = readSettings(ad, o.Settings)
		return a, dropped, err
	case name == Builtin.Name:
		return Builtin, nil, nil
	case IsRecipe(name):
		a, err = loadRecipe(name)
		return a, nil, err
	}
	if near := text.Nearest(name, Names()); near != "" {
		return a, nil, fmt.Errorf("unknown agent %q; did you mean %q?", name, near)
	}
	return a, nil, fmt.Errorf("unknown agent %q; use %s, describe it in a .yaml file, or start it with --agent-cmd", name, choices())
}

func locate(ad adapter.Adapter, path string) (install *adapter.Install, err error) {
	f := ad.Facts()
	if path == "" {
		if path, err = exec.LookPath(f.Name); err != nil {
			return nil, fmt.Errorf("%s is not on PATH; install it (npm install -g %s@%s), or name it with --agent-path", f.Name, f.Package, f.Tested)
		}
	}
	file, err := resolve(path)
	if err != nil {
		return nil, fmt.Errorf("the agent's path: %w; name the file that starts %s", err, f.Title)
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name the one that starts %s", path, f.Title)
	}
	return ad.Locate(file)
}

// resolve returns an absolute path with no link in it.
func resolve(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist", path)
	}
	return abs, err
}

func readSettings(ad adapter.Adapter, path string) (kept string, dropped []string, err error) {
	if path == "" {
		return "", nil, nil
	}
	text, err := text.ReadFile(path, maxSettings)
	if err != nil {
		return "", nil, fmt.Errorf("the agent's settings: %w", err)
	}
	if kept, dropped, err = ad.Settings(string(text)); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return kept, dropped, nil
}
