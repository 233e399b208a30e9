package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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
	initCmd := &cobra.Command{
		Use:   "init -o DIR",
		Short: "Write the configuration of a stand-alone nats-server",
		Example: `  cavesson cluster init -o nats
  (cd nats && nats-server -c nats.conf)
  cavesson run --config matrix.yaml --out first-run --nats tls://nats.example.com:4222 --invite invite.json`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := requireFlags(cmd, "out"); err != nil {
				return err
			}
			key, keyPath, err := loadClusterKey(keyFile, true)
			if err != nil {
				return err
			}
			file, err := key.WriteServerConfig(out)
			if err != nil {
				return err
			}
			line := fmt.Sprintf("Wrote %s. Its server admits the coordinators that have %s, and their workers.", file, keyPath)
			fmt.Println(text.EscapeLine(line))
			return nil
		},
	}
	initCmd.Flags().StringVarP(&out, "out", "o", "", "a new `folder`")
	settings.List{clusterKeySetting(&keyFile)}.Register(initCmd.Flags())
	return commandGroup("cluster", "Set up a server that outlasts its coordinators", initCmd)
}

// clusterFlags turn run, eval or evolve into a coordinator, which sends its trials to workers on other machines.
type clusterFlags struct {
	config                        cluster.Config
	invite, graderInvite, keyFile string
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
		clusterKeySetting(&f.keyFile),
	}
}

func clusterKeySetting(to *string) settings.Setting {
	return settings.Setting{Name: "cluster-key", Value: to, Path: settings.PlainPath, SendsSecret: settings.Always,
		Help: "the `file` with the coordinator's secret (default ~/.config/cavesson/cluster.key)"}
}

// loadClusterKey reads the key at path, or at the default path if that is empty. With create, it generates a missing key.
func loadClusterKey(path string, create bool) (key *cluster.Key, usedPath string, err error) {
	if path == "" {
		if path, err = cluster.DefaultKeyFile(); err != nil {
			return nil, "", err
		}
	}
	key, err = cluster.LoadKey(path, create)
	return key, path, err
}

func (f *clusterFlags) enabled() bool { return f.config.Listen != "" || len(f.config.URLs) > 0 }

// check refuses flags that do not fit together, or that would put a secret where others can read it.
func (f *clusterFlags) check(o *run.Options) error {
	switch {
	case !f.enabled() && f.invite+f.graderInvite != "":
		return errors.New("an invite is for a cluster; add --listen :4222, or --nats URL")
	case f.enabled() && f.invite == "":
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
	for _, file := range []string{f.invite, f.graderInvite, f.keyFile} {
		for _, dir := range []string{o.Out, o.Tasks} {
			if file != "" && dir != "" && run.Within(file, dir) {
				return fmt.Errorf("%s is a secret, and must not lie in %s; name a file beside that", file, dir)
			}
		}
	}
	return nil
}

// coordinate calls work. If the flags ask for a cluster, it first opens a coordinator and makes that o's executor, and it
// closes the coordinator afterwards. Otherwise work is given nil.
func (f *clusterFlags) coordinate(ctx context.Context, o *run.Options, work func(*cluster.Coordinator) error) error {
	if !f.enabled() {
		return work(nil)
	}
	coordinator, err := f.open(ctx, o)
	if err != nil {
		return err
	}
	o.Executor = coordinator
	err = work(coordinator)
	for _, role := range []cluster.Role{cluster.RoleWorker, cluster.RoleGrader} {
		if line := describeJobsDone(coordinator.Members(), role); line != "" {
			note(line)
		}
	}
	closeErr := coordinator.Close()
	if err != nil {
		return err
	}
	return failed(closeErr)
}

// open starts a coordinator, and tells the user how workers join it. It hides the key and the invites from o's fences.
func (f *clusterFlags) open(ctx context.Context, o *run.Options) (*cluster.Coordinator, error) {
	key, keyPath, err := loadClusterKey(f.keyFile, f.config.Listen != "")
	if err != nil {
		return nil, err
	}
	c := f.config
	c.Key = key
	c.Note = note
	c.Invites = map[cluster.Role]string{cluster.RoleWorker: f.invite}
	o.Sandboxes.Hide = append(o.Sandboxes.Hide, keyPath, f.invite)
	if f.graderInvite != "" {
		c.Invites[cluster.RoleGrader] = f.graderInvite
		o.Sandboxes.Hide = append(o.Sandboxes.Hide, f.graderInvite)
	}
	coordinator, err := cluster.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	note(fmt.Sprintf("Copy %s to each worker, and there run: cavesson worker --join %s", f.invite, filepath.Base(f.invite)))
	if f.graderInvite != "" {
		note(fmt.Sprintf("Nothing is graded until a grader joins in the same way, with %s. It sees the oracles.", f.graderInvite))
	}
	return coordinator, nil
}

// inRole returns the members that have a role, and the totals of their slots and jobs.
func inRole(all []cluster.Member, role cluster.Role) (members []cluster.Member, total cluster.Member) {
	for _, m := range all {
		if m.Role == role {
			members = append(members, m)
			total.Slots += m.Slots
			total.Busy += m.Busy
			total.Done += m.Done
		}
	}
	return members, total
}

// memberLines returns the progress display's lines for a cluster: one for each worker or, above maxMembers, one for each role.
func memberLines(all []cluster.Member, roles []cluster.Role, maxMembers int) (lines []string) {
	width := 0
	for _, m := range all {
		width = max(width, len(m.Name))
	}
	for _, role := range roles {
		members, total := inRole(all, role)
		if len(all) <= maxMembers {
			for _, m := range members {
				lines = append(lines, fmt.Sprintf("  %s %-*s  %s", role, width, m.Name, describeLoad(m)))
			}
		} else if total.Slots > 0 {
			present := slices.DeleteFunc(members, func(m cluster.Member) bool { return m.Slots == 0 })
			lines = append(lines, fmt.Sprintf("  %s: %s", plural(len(present), string(role)), describeLoad(total)))
		}
		if total.Slots == 0 {
			lines = append(lines, fmt.Sprintf("  waiting for a %s", role))
		}
	}
	return lines
}

func describeLoad(m cluster.Member) string {
	if m.Slots == 0 {
		return fmt.Sprintf("away, %d done", m.Done)
	}
	return fmt.Sprintf("%d of %d busy, %d done", m.Busy, m.Slots, m.Done)
}

// describeJobsDone says how many jobs a role's workers finished, naming the workers if they are few. It returns "" for no jobs.
func describeJobsDone(all []cluster.Member, role cluster.Role) string {
	const maxNamed = 8
	members, total := inRole(all, role)
	var counts []string
	for _, m := range members {
		if m.Done > 0 {
			counts = append(counts, fmt.Sprintf("%d by %s", m.Done, m.Name))
		}
	}
	if len(counts) == 0 {
		return ""
	}
	line := fmt.Sprintf("%s finished %s", plural(len(counts), string(role)), plural(total.Done, "job"))
	if len(counts) <= maxNamed {
		line += ": " + strings.Join(counts, ", ")
	}
	return line + "."
}
