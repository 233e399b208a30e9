package oracle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
)

// confirm takes the outcome of a run of the tests, and returns a reward under [Full] only if the oracle is known to
// work. A sign of trouble never makes an error by itself: a control must fail too.
func (g *Grader) confirm(ctx context.Context, job Job, v Verdict, err error) (Verdict, error) {
	for regrades := 0; ; regrades++ {
		if missing, ok := errors.AsType[NoReward](err); ok {
			v.Reward, v.Rewards, v.Reason = 0, nil, string(missing)+", though they grade the untouched workspace"
			err = g.checkGivesReward(ctx, job, v, missing)
		}
		if err != nil {
			return v, err
		}
		if g.Work == SolutionsWork && v.Reward >= Full {
			g.evidenceFor(job, v).trust(v.Observed.Signs)
		}
		if job.Solution == nil && v.Reward >= Full && len(v.Observed.Signs) > 0 { // the tests can do without what they lacked
			g.evidenceFor(job, v).excuse(v.Observed.Signs)
		}
		if v.Reward >= Full || job.Unscored || g.Work != AgentsWork && job.Solution != nil {
			return v, nil
		}

		var c *control
		if c, err = g.passingControl(ctx, job, v); err != nil || c == nil {
			return v, err
		}
		hostChanged, outage := c.Observed.Host != v.Observed.Host, v.Observed.has(unreachable)
		switch {
		case job.inPlace && (hostChanged || outage):
			return v, errors.New("the tests met a fault that has passed since, and in the agent's fence they cannot run again; run again with --resume")
		case hostChanged && regrades == maxRegrades:
			return v, errors.New("the host's programs kept changing while the tests ran; run again with --resume")
		case job.inPlace || !hostChanged && regrades >= regradesFor(v.Observed):
			g.evidenceFor(job, v).excuse(v.Observed.Signs)
			if outage && v.Reason == "" {
				v.Reason = "the tests failed to reach an allowed host each time that they ran on this work, but not in the controls between"
			}
			return v, nil
		}

		// The fault may have passed between the tests and the control.
		if err := setLogsAside(job.LogDir, regrades+1); err != nil {
			return v, err
		}
		job.Machine = c.Grader
		v, err = g.test(ctx, job)
	}
}

const maxRegrades = 2

// regradesFor returns how often work is graded again beside a passing control. With no network and the same programs,
// nothing can have passed, and another run would only give flaky work a second chance.
func regradesFor(o Observed) int {
	switch {
	case o.has(unreachable):
		return maxRegrades
	case o.Online && len(o.Signs) > 0:
		return 1
	}
	return 0
}

// checkGivesReward asks whether an oracle that gave no reward works at all: code that hangs or kills its tests must not
// turn its zero into an error. It is asked each time, since what it needs may have gone down since the last.
func (g *Grader) checkGivesReward(ctx context.Context, job Job, v Verdict, missing NoReward) error {
	job.Machine, job.inPlace = v.Grader, false
	_, err := g.testControl(ctx, job, job.Untouched, UntouchedDir)
	if errors.As(err, new(NoReward)) {
		return fmt.Errorf("the oracle is broken: even on the untouched workspace, %w; mend tests/test.sh, whose output a run keeps under oracle/", err)
	}
	if err != nil {
		return fmt.Errorf("%s, and the untouched workspace could not be graded: %w", missing, err)
	}
	return nil
}

// setLogsAside keeps the logs of the nth run of the tests from those of the next.
func setLogsAside(dir string, n int) error {
	aside := filepath.Join(dir, fmt.Sprint("run-", n))
	if err := os.MkdirAll(aside, 0o755); err != nil {
		return err
	}
	for _, name := range []string{LogFile, egress.File} {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
