// Package oraclecheck finds out whether a task's oracle can be believed: its reference solution must score in full, and doing
// nothing must not.
package oraclecheck

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// Run tries a task so many times each way, in dir. newTrial gives trials of it that have not begun, each with
// a grader of its own. The error is for tries that could not be made.
func Run(ctx context.Context, newTrial func() *trial.Trial, tries int, dir string) (*Finding, error) {
	t := newTrial().Task
	f := &Finding{Task: t.Name, Problems: []Problem{}, Solution: []*float64{}, written: make([]map[string]bool, len(t.Steps))}
	ways := []string{"idle"}
	if t.HasSolution() {
		ways = []string{"solution", "idle"}
	}
	for i := range tries {
		for _, way := range ways {
			solving, try := way == "solution", filepath.Join(dir, fmt.Sprintf("%s-%d", way, i+1))
			r, err := f.try(ctx, newTrial(), solving, try)
			if err != nil {
				return nil, err
			}
			f.judge(r, solving, try)
		}
	}
	f.conclude(t.Reward)
	return f, nil
}

func (f *Finding) try(ctx context.Context, t *trial.Trial, solving bool, dir string) (*trial.Result, error) {
	out, logs := filepath.Join(dir, "trial"), filepath.Join(dir, "oracle")
	t.Episode.Agent = agent.Command(":")
	t.Sandboxes.Agent.Hosts = watched(t.Sandboxes.Agent.Hosts)
	t.Sandboxes.Oracle.Hosts = watched(t.Sandboxes.Oracle.Hosts)
	t.Grader.Work = oracle.NoWork
	if solving {
		t.Grader.Work, t.Adjust = oracle.SolutionsWork, t.Solve
	}
	t.Throwaway = true
	t.OnVerdict = func(step int, v oracle.Verdict) {
		for _, file := range v.Files {
			if f.written[step] == nil {
				f.written[step] = map[string]bool{}
			}
			f.written[step][file] = true
		}
	}
	t.Begin()
	if err := t.Run(ctx, out, logs); err != nil {
		return nil, err
	}
	f.noteHosts(dir)
	return &t.Result, context.Cause(ctx)
}

// watched adds a rule that opens nothing. A fence with no rule has no proxy, which would leave its attempts unseen.
func watched(rules egress.Rules) egress.Rules {
	nothing, _ := egress.OfTask(false, []string{"nothing.invalid"}) // it parses
	return slices.Concat(rules, nothing)
}
