package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// Each worker runs a real episode, and then corrupts what it returns in one way.
func TestABadOutcomeBansItsWorkerAndTheTrialGoesToAnother(t *testing.T) {
	t.Parallel()
	write := func(name, text string) func(*lease, *outcome, string) error {
		return func(_ *lease, _ *outcome, out string) error { return files.Tree{name: []byte(text)}.Write(out) }
	}
	edit := func(change func(*outcome)) func(*lease, *outcome, string) error {
		return func(_ *lease, o *outcome, _ string) error { change(o); return nil }
	}
	for want, corrupt := range map[string]func(l *lease, o *outcome, out string) error{
		`holds "result.json"`:   write("result.json", `{"reward": 1}`),
		`holds "attempts"`:      write("attempts/1/trace.jsonl", ""),
		"done":                  write("changes/done", "not what the index says"),
		"cannot use the change": write("changes.json", `{"version": 1, "entries": [{"path": "../outside"}]}`),
		"not of the right kind": func(_ *lease, _ *outcome, out string) error {
			return errors.Join(os.RemoveAll(out+"/"+episode.StderrFile), os.Mkdir(out+"/"+episode.StderrFile, 0o755))
		},
		"it has no trace":         func(_ *lease, _ *outcome, out string) error { return os.Remove(filepath.Join(out, "trace.jsonl")) },
		"not that of an episode":  edit(func(o *outcome) { o.Episode.EndedBy = "\x1b[2J" }),
		"a fault that cannot be":  edit(func(o *outcome) { o.Episode.EndedBy, o.Episode.Fault = episode.ByFault, new(host.Fault) }),
		"does not fit its":        edit(func(o *outcome) { o.Episode.Adopted = 1 }),
		`holds "tape"`:            write("tape/tape.gz", ""),
		"acts that are no digest": edit(func(o *outcome) { o.Episode.Acts = "\x1b[2J" }),
		"that it was to follow":   edit(func(o *outcome) { o.Error, o.Episode.Followed = "failed", new(branch.Report) }),
		"cannot be read":          edit(func(o *outcome) { o.Episode.Reason = strings.Repeat("x", maxOutcomeBytes) }),
		"a spend that cannot be": func(l *lease, _ *outcome, _ string) error {
			l.charge(budget.Usage{}, budget.Usage{InputTokens: -1e6})
			return nil
		},
		"no part of its job": func(l *lease, _ *outcome, _ string) error {
			_, _ = l.try(l.ctx, request{Op: opNeed, Object: "sha256:tests"})
			return nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).open()
			r.task("a", "Work.", wantsDone)
			m := r.newRunner("w")
			stop := r.joinWith(r.workerConfig(RoleWorker, "bad\x1b"), func(l *lease, j *job, in, out string) (*outcome, error) {
				o, err := m.run(l, j, in, out)
				if err != nil {
					return nil, err
				}
				return o, corrupt(l, o, out)
			})
			wait := r.start(t.Context())
			waitUntil(t, func() bool {
				return r.noted("gets no more work") || len(r.c.Members()) == 1 && r.c.Members()[0].Done > 0
			})
			_ = stop()
			r.joinWith(r.workerConfig(RoleWorker, "good"), m.run)
			got, _ := wait()
			result := got["none/a/1"]
			if !r.noted(want) || r.noted("\x1b") || !strings.HasPrefix(result.Worker, "good-") || *result.Reward != 1 || result.Usage.ModelCalls != 2 {
				t.Errorf("got %+v, and the notes %q", result, r.notes)
			}
		})
	}
}
