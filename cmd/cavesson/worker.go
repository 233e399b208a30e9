package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

type workerFlags struct {
	config              cluster.WorkerConfig
	join, backend, path string
	models              settings.Models
	agents              []string
}

func workerCommand() *cobra.Command {
	var f workerFlags
	cmd := &cobra.Command{
		Use:   "worker --join FILE",
		Short: "Run trials for a coordinator, until interrupted",
		Long: `Run trials for a coordinator, until interrupted. With a grader's invite, grade them instead.

A worker uses its own keys, from OPENAI_API_KEY and the like. It outlasts its coordinator, and serves the next.`,
		Example: `  cavesson run --config matrix.yaml --out first-run --listen :4222 --invite invite.json   # on the coordinator
  cavesson worker --join invite.json --jobs 8`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			own, err := f.resolve(cmd)
			if err != nil {
				return err
			}
			return cluster.Work(cmd.Context(), f.config, own)
		},
	}
	f.list().Register(cmd.Flags())
	return cmd
}

func (f *workerFlags) list() settings.List {
	return slices.Concat(settings.List{
		{Name: "join", Value: &f.join, Help: "the invite: the `file` that the coordinator wrote"},
		{Name: "jobs", Value: &f.config.Slots, Default: "4", Help: "trials at once"},
		{Name: "name", Value: &f.config.Name, Help: "what results call this machine (default its host name)"},
		{Name: "agent", Value: &f.agents, Help: "an `agent` that is not simply on PATH: a recipe's file, or a name with --agent-path"},
		{Name: "agent-path", Value: &f.path, Help: "the `file` that starts that agent"},
		settings.Backend(&f.backend),
	}, f.models.List().Only("base-url", "provider"))
}

// resolve reads no settings file, whose keys are a run's.
func (f *workerFlags) resolve(cmd *cobra.Command) (own cluster.Machine, err error) {
	if err := cmp.Or(f.list().FillFromEnvironment(cmd.Flags()), require(cmd, "join"), fence.CheckBackend(f.backend)); err != nil {
		return own, err
	} else if f.config.Slots < 1 || f.config.Slots > cluster.MaxSlots {
		return own, fmt.Errorf("--jobs must be from 1 to %d, not %d", cluster.MaxSlots, f.config.Slots)
	} else if f.path != "" && len(f.agents) != 1 {
		return own, errors.New("--agent-path is for one agent; name it with --agent")
	}
	host, _ := os.Hostname() // then it has only its key's name
	f.config.Name, f.config.Note, own.BaseURL = cmp.Or(f.config.Name, host), note, f.models.BaseURL
	if own.Catalog, err = f.models.Catalog(); err != nil {
		return own, err
	} else if err := checkBaseURL(own.BaseURL); err != nil {
		return own, err
	} else if f.config.Invite, err = cluster.ReadInvite(f.join); err != nil {
		return own, err
	}
	for _, name := range f.agents {
		a, _, err := agent.Find(name, agent.Options{Path: f.path})
		if own.Agents = append(own.Agents, a); err != nil {
			return own, err
		}
	}
	own.Builder, err = newBuilder("")
	own.Builder.Backend, own.Builder.Hide = f.backend, []string{f.join, own.Builder.CacheDir}
	if home, _ := os.UserHomeDir(); home != "" && home != "/" {
		own.Builder.Hide = append(own.Builder.Hide, home)
	}
	return own, err
}

// checkBaseURL finds now what any provider would refuse at the first trial, which may be hours away.
func checkBaseURL(url string) error {
	catalog := model.NewCatalog(func(string) string { return "" })
	catalog.Keyless = true
	_, err := catalog.Resolve("openai/any", url)
	return err
}
