package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/atif"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// writeRecords audits the latest step in dir, and stores the audits, the receipt and the trajectory there. It also stores the result
// if the trial is over. Syncing the files is left to the caller.
func (t *Trial) writeRecords(dir string) error {
	if t.Throwaway {
		return nil
	}
	r := &t.Result
	audits := []audit.Report{t.audit(dir, audit.Input{
		Trace: strings.NewReader(""), Changes: t.changes, Workdir: t.RootFS.Agent.Workdir, Commands: t.Audited,
		Path: t.oraclePath(), Stat: t.RootFS.Tests[t.stepIndex()].Stat,
		Reward: r.Reward, ModelCalls: r.Usage.ModelCalls, EventsDiffer: r.Events != nil && len(r.Events.Mismatches) > 0,
		LeftBehind: t.verdict.LeftBehind, StrayReward: t.verdict.Stray, Screened: t.verdict.Screened.Findings,
	})}
	records := map[string]any{ReceiptFile: &t.Receipt, AuditFile: audits[0], atif.File: t.trajectory(dir)}
	for i, attempt := range episode.AttemptDirs(dir) {
		report := t.audit(attempt, audit.Input{Workdir: t.RootFS.Agent.Workdir, Commands: t.Audited})
		audits = append(audits, report)
		records[filepath.Join(branch.AttemptDir("", i+1), AuditFile)] = report
	}
	t.noteAudits(audits)
	if t.isOver() {
		records[ResultFile] = r
	}
	for name, record := range records {
		if err := writeJSON(filepath.Join(dir, name), record); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON(path string, v any) error {
	data, err := files.EncodeJSON(v, "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// audit audits an episode from in and from the trace in dir, if there is one. It removes secrets from the report.
func (t *Trial) audit(dir string, in audit.Input) audit.Report {
	in.Task = t.AuditedTask()
	if file, err := os.Open(filepath.Join(dir, trace.File)); err == nil {
		defer file.Close()
		in.Trace = file
	}
	report := audit.Trial(in)
	secret.Clean(&report, t.Episode.Secrets.Redact)
	return report
}

func (t *Trial) trajectory(dir string) *atif.Trajectory {
	r := &t.Result
	session := fmt.Sprintf("%s/%s/%d", r.Harness, r.Task, r.Rep)
	info := atif.Info{Agent: r.Agent, Version: r.AgentVersion, Model: r.Model, SessionID: session, Usage: r.Usage}
	if file, err := os.Open(filepath.Join(dir, trace.File)); err == nil {
		defer file.Close()
		if trajectory, err := atif.Build(file, info); err == nil {
			return trajectory
		}
	}
	empty, _ := atif.Build(strings.NewReader(""), info) // Build fails only on an I/O error
	return empty
}

func (t *Trial) oraclePath() []string {
	path, named := t.Sandboxes.Oracle.Env.Values["PATH"]
	for _, entry := range append(fence.Env(), t.RootFS.Tests[t.stepIndex()].EnvWith(t.step().Verifier.Env)...) {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok && !named {
			path = value
		}
	}
	return strings.Split(path, ":")
}
