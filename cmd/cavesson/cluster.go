package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
)

func clusterCommand() *cobra.Command {
	var out, keyFile string
	initialise := &cobra.Command{
		Use:   "init -o DIR",
		Short: "Write the configuration of a stand-alone nats-server",
		Example: `  cavesson cluster init -o nats
  (cd nats && nats-server -c nats.conf)
  cavesson run --config matrix.yaml --out first-run --nats tls://nats.example.com:4222 --invite invite.json`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := require(cmd, "out"); err != nil {
				return err
			}
			key, from, err := loadKey(keyFile, true)
			if err != nil {
				return err
			}
			file, err := key.WriteServerConfig(out)
			if err == nil {
				fmt.Println(text.EscapeLine(fmt.Sprintf("Wrote %s. Its server admits the coordinators that have %s, and their workers.", file, from)))
			}
			return err
		},
	}
	initialise.Flags().StringVarP(&out, "out", "o", "", "a new `folder`")
	settings.List{clusterKeySetting(&keyFile)}.Register(initialise.Flags())
	return group("cluster", "Set up a server that outlasts its coordinators", initialise)
}

// clusterFlags make a command a coordinator.
type clusterFlags struct {
	config                    cluster.Config
	invite, graderInvite, key string
}

func (f *clusterFlags) list() settings.List {
	return settings.List{
		{Name: "listen", Value: &f.config.Listen, SendsSecret: settings.Always,
			Help: "hand trials to workers, which connect to this `address`, such as :4222"},
		{Name: "nats", Value: &f.config.URLs, SendsSecret: settings.Always,
			Help: "the `URL` of your own NATS server; with --listen, where workers reach this machine"},
		{Name: "invite", Value: &f.invite, Path: settings.PlainPath, SendsSecret: settings.Always,
			Help: "the `file` to write, which lets a worker join"},
		{Name: "grader-invite", Value: &f.graderInvite, Path: settings.PlainPath, SendsSecret: settings.Always,
			Help: "grade on other machines, which join with this `file` and see the oracles"},
		{Name: "worker-timeout", Value: &f.config.Timeout, Default: cluster.DefaultTimeout.String(),
			Help: "how long a worker may be silent before its trials go to others"},
		clusterKeySetting(&f.key),
	}
}

func clusterKeySetting(to *string) settings.Setting {
	return settings.Setting{Name: "cluster-key", Value: to, Path: settings.PlainPath, SendsSecret: settings.Always,
		Help: "the `file` with the coordinator's secret (default ~/.config/cavesson/cluster.key)"}
}

func loadKey(path string, create bool) (key *cluster.Key, from string, err error) {
	if path == "" {
		if path, err = cluster.DefaultKeyFile(); err != nil {
			return nil, "", err
		}
	}
	key, err = cluster.LoadKey(path, create)
	return key, path, err
}

func (f *clusterFlags) on() bool { return f.config.Listen != "" || len(f.config.URLs) > 0 }

func (f *clusterFlags) check(o *run.Options) error {
	switch {
	case !f.on() && f.invite+f.graderInvite != "":
		return errors.New("an invite is for a cluster; add --listen :4222, or --nats URL")
	case f.on() && f.invite == "":
		return errors.New("workers need an invite to join; name the file to write with --invite")
	case f.config.Timeout < time.Second:
		return errors.New("--worker-timeout must be 1s or more")
	case f.graderInvite != "" && run.Within(f.graderInvite, f.invite):
		return errors.New("--invite and --grader-invite are one file, which would let every worker see the oracles; name two")
	}
	for _, url := range f.config.URLs {
		if strings.Contains(url, "@") {
			return errors.New("--nats holds a password, which every invite would carry; the credentials come from --cluster-key")
		}
	}
	for _, file := range []string{f.invite, f.graderInvite, f.key} {
		for _, dir := range []string{o.Out, o.Tasks} {
			if file != "" && dir != "" && run.Within(file, dir) {
				return fmt.Errorf("%s is a secret, and must not lie in %s; name a file beside that", file, dir)
			}
		}
	}
	return nil
}

// coordinate calls work with o's executor set, if a cluster was asked for. members is nil otherwise.
func (f *clusterFlags) coordinate(ctx context.Context, o *run.Options, work func(members func() []cluster.Member) error) (err error) {
	if !f.on() {
		return work(nil)
	}
	c := f.config
	if c.Key, f.key, err = loadKey(f.key, c.Listen != ""); err != nil {
		return err
	}
	c.Note, c.Invites = note, map[cluster.Role]string{cluster.Player: f.invite}
	o.Sandboxes.Hide = append(o.Sandboxes.Hide, f.key, f.invite)
	if f.graderInvite != "" {
		c.Invites[cluster.Grader] = f.graderInvite
		o.Sandboxes.Hide = append(o.Sandboxes.Hide, f.graderInvite)
	}
	coordinator, err := cluster.Open(ctx, c)
	if err != nil {
		return err
	}
	note(fmt.Sprintf("Copy %s to each worker, and there run: cavesson worker --join %s", f.invite, filepath.Base(f.invite)))
	if f.graderInvite != "" {
		note(fmt.Sprintf("Nothing is graded until a grader joins in the same way, with %s. It sees the oracles.", f.graderInvite))
	}
	o.Executor = coordinator
	err = work(coordinator.Members)
	for _, role := range []cluster.Role{cluster.Player, cluster.Grader} {
		if line := describeShares(coordinator.Members(), role); line != "" {
			note(line)
		}
	}
	if unclosed := coordinator.Close(); err == nil {
		return failed(unclosed)
	}
	return err
}
