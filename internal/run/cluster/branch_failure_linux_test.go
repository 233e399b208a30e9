package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func TestABranchOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor")
	r.config.Timeout = 3 * time.Second
	r.open().worldTask("a", "stop")
	reached, _ := r.blockSecondCall("second")
	held, stop := r.joinForRoots("first")
	wait := r.start(t.Context())
	receive(t, held)
	_ = stop()

	// This worker pays for one call of the branch, and is then cut off.
	m, leases := r.newRunner("second"), make(chan *lease, 1)
	r.joinWith(r.workerConfig(RoleWorker, "second"), func(l *lease, j *job, in, out string) (*outcome, error) {
		leases <- l
		return m.run(l, j, in, out)
	})
	receive(t, reached)
	l := receive(t, leases)
	must(l.call(request{Op: opReport}))
	l.conn.Close()
	r.join(RoleWorker, "third")
	got, _ := wait()
	result := got["actor/a/1"]
	expectBranch(t, result, "third", 1, result.Paid.ModelCalls, false)
	if result.Usage.ModelCalls != 4 || result.Paid.ModelCalls < 3 || r.requests["third"] != 2 {
		t.Errorf("got %+v, after the requests %v", result, r.requests)
	}
}

// The coordinator is killed while the bare agent's root runs, or the branch of whichever actor came first. Its peers are waiting for it.
func TestARestartedCoordinatorTakesOverARootOrABranch(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]int32{"root": 2, "branch": 4} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSharingRig(t, "actor", "twin").open()
			r.worldTask("a", "stop")
			reached, release := r.blockCall("w", call)
			m, jobs := r.newRunner("w"), make(chan *lease, 8)
			r.joinWith(r.workerConfig(RoleWorker, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
				jobs <- l
				return m.run(l, j, in, out)
			})
			ctx, end := context.WithCancel(t.Context())
			wait := r.start(ctx)
			receive(t, reached)
			for range call/2 - 1 {
				receive(t, jobs)
			}
			l := receive(t, jobs)
			must(l.call(request{Op: opReport}))

			// A kill tells the worker nothing, and leaves the folder as it is now.
			r.c.conn.Close()
			r.check(files.CopyTree(r.Out, r.Out+"-killed"))
			end()
			wait()
			r.check(r.c.Close())
			r.Out, r.Resume = r.Out+"-killed", true
			r.open()
			waitUntil(t, func() bool { return r.c.Slots() > 0 })
			wait = r.start(t.Context())
			waitUntil(t, func() bool { return slices.ContainsFunc(r.c.Members(), func(m Member) bool { return m.Busy > 0 }) })
			release()
			wait()

			var paid budget.Usage
			for result, err := range must(runfolder.Open(r.Out)).Results() {
				r.check(err)
				paid.Add(result.Paid)
				if result.Reward == nil || (*result.Reward == 1) != (result.Harness != "none") {
					t.Errorf("got %+v", result)
				}
			}
			if r.requests["w"] != 4 || paid.ModelCalls != 4 {
				t.Errorf("%d requests, and the results paid %+v", r.requests["w"], paid)
			}
		})
	}
}

// The root's worker corrupts its tape. The branch must still get a world that agrees with what its model is told.
func TestABadTapeCostsOnlyItsSharing(t *testing.T) {
	t.Parallel()
	for name, corrupt := range map[string]func(out string) error{
		"tape": func(out string) error { return os.WriteFile(out+"/tape/tape.gz", []byte("junk"), 0o644) },
		"checkpoint": func(out string) error {
			for _, file := range must(filepath.Glob(out + "/tape/checkpoints/*")) {
				if data := must(os.ReadFile(file)); data[0] != '{' {
					must(0, os.WriteFile(file, []byte(strings.Repeat("x", len(data))), 0o644))
				}
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSharingRig(t, "actor").open()
			r.worldTask("a", "stop")
			m := r.newRunner("w")
			r.joinWith(r.workerConfig(RoleWorker, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
				o, err := m.run(l, j, in, out)
				if err == nil && j.Episode.Source == "" {
					err = corrupt(out)
				}
				return o, err
			})
			got, _ := r.run()
			expectBranch(t, got["actor/a/1"], "w", 0, map[string]int{"tape": 4, "checkpoint": 3}[name], true)
		})
	}
}

func TestABranchThatBreaksTheRulesRunsAgainWithoutItsSource(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor").open()
	r.worldTask("a", "stop")
	m := r.newRunner("w")
	r.joinWith(r.workerConfig(RoleWorker, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
		o, err := m.run(l, j, in, out)
		if err == nil && o.Episode.Followed != nil { // as if the source's replies had claimed too many tokens
			l.charge(budget.Usage{InputTokens: 1e13}, o.Episode.Paid)
		}
		return o, err
	})
	got, _ := r.run()
	result := got["actor/a/1"]
	expectBranch(t, result, "w", 0, result.Paid.ModelCalls, true)
	if !r.noted("runs again without the episode") || r.noted("gets no more work") || result.Usage.SharedCalls != 0 {
		t.Errorf("got %+v, and the notes %q", result, r.notes)
	}
}

func TestAnEpisodeThatEndsInErrorLeavesItsTape(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor").open()
	r.worldTask("a", "stop")
	m := r.newRunner("w")
	r.joinWith(r.workerConfig(RoleWorker, "w"), func(l *lease, j *job, in, out string) (*outcome, error) {
		o, err := m.run(l, j, in, out)
		if err == nil && j.Episode.Harness == nil {
			o.Error = "the disk failed"
		}
		return o, err
	})
	got, _ := r.run()
	expectBranch(t, got["actor/a/1"], "w", 1, 2, false)
}
