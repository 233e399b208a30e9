package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

type workerFlags struct {
	config              cluster.WorkerConfig
	join, backend, path string
	models              modelFlags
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
	flags := cmd.Flags()
	flags.StringVar(&f.join, "join", "", "the invite: the `file` that the coordinator wrote")
	flags.IntVar(&f.config.Slots, "jobs", 4, "trials at once")
	flags.StringVar(&f.config.Name, "name", "", "what results call this machine (default its host name)")
	f.models.registerProviders(flags)
	flags.StringSliceVar(&f.agents, "agent", nil, "an `agent` that is not simply on PATH: a recipe's file, or a name with --agent-path")
	flags.StringVar(&f.path, "agent-path", "", "the `file` that starts that agent")
	backendFlag(flags, &f.backend)
	return cmd
}

// resolve reads no settings file, whose keys are a run's.
func (f *workerFlags) resolve(cmd *cobra.Command) (own cluster.Machine, err error) {
	if err := cmp.Or(fillFromEnvironment(cmd.Flags()), require(cmd, "join"), fence.CheckBackend(f.backend)); err != nil {
		return own, err
	} else if f.config.Slots < 1 || f.config.Slots > cluster.MaxSlots {
		return own, fmt.Errorf("--jobs must be from 1 to %d, not %d", cluster.MaxSlots, f.config.Slots)
	} else if f.path != "" && len(f.agents) != 1 {
		return own, errors.New("--agent-path is for one agent; name it with --agent")
	}
	host, _ := os.Hostname() // then it has only its key's name
	f.config.Name, f.config.Note, own.BaseURL = cmp.Or(f.config.Name, host), note, f.models.baseURL
	if own.Catalog, err = f.models.catalog(); err != nil {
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
