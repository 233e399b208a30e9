package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/atif"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// The records in a trial's folder.
const (
	ResultFile  = "result.json"
	ReceiptFile = "receipt.json"
	AuditFile   = "audit.json"
)

// Records audits the latest step in dir, and returns what to store there by file name. Until the trial has a status, that
// is no result.
func (t *Trial) Records(dir string) map[string]any {
	r := &t.Result
	in := audit.Input{
		Trace: strings.NewReader(""), Changes: t.changes, Workdir: t.Sites.Agent.Workdir, Path: t.oraclePath(), Commands: t.Audited,
		Reward: r.Reward, ModelCalls: r.Usage.ModelCalls, LeftBehind: t.Verdict.LeftBehind,
		StrayReward: t.Verdict.Stray, Stat: t.Sites.Tests[t.at()].Stat,
		EventsDiffer: r.Events != nil && len(r.Events.Mismatches) > 0,
	}
	r.Reason, r.Flags = t.Episode.Secrets.Redact(r.Reason), append([]string{}, r.Flags...)
	records := map[string]any{ReceiptFile: &t.Receipt, AuditFile: t.audit(dir, in), atif.File: t.trajectory(dir)}
	for i, attempt := range episode.AttemptDirs(dir) {
		records[filepath.Join(episode.AttemptDir("", i+1), AuditFile)] = t.audit(attempt, audit.Input{Workdir: in.Workdir, Commands: in.Commands})
	}
	if r.Status != "" {
		records[ResultFile] = r
	}
	return records
}

// audit reads the trace in dir, and adds what it finds to the result's flags.
func (t *Trial) audit(dir string, in audit.Input) audit.Report {
	if file, err := os.Open(filepath.Join(dir, trace.File)); err == nil {
		defer file.Close()
		in.Trace = file
	}
	report := audit.Trial(in)
	secret.Clean(&report, t.Episode.Secrets.Redact)
	for _, flag := range report.Flags {
		if !slices.Contains(t.Result.Flags, flag) {
			t.Result.Flags = append(t.Result.Flags, flag)
		}
	}
	return report
}

func (t *Trial) trajectory(dir string) *atif.Trajectory {
	r := &t.Result
	info := atif.Info{Agent: r.Agent, Version: r.AgentVersion, Model: r.Model, SessionID: fmt.Sprintf("%s/%s/%d", r.Harness, r.Task, r.Rep), Usage: r.Usage}
	if file, err := os.Open(filepath.Join(dir, trace.File)); err == nil {
		defer file.Close()
		if trajectory, err := atif.Build(file, info); err == nil {
			return trajectory
		}
	}
	empty, _ := atif.Build(strings.NewReader(""), info) // only a failed read is an error
	return empty
}

func (t *Trial) oraclePath() []string {
	path, named := t.OracleTerms.Env.Values["PATH"]
	for _, entry := range append(fence.Env(), t.Sites.Tests[t.at()].With(t.step().Verifier.Env)...) {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok && !named {
			path = value
		}
	}
	return strings.Split(path, ":")
}
