// Package oracle grades a stored change set with a task's hidden tests, in a fence that nothing else has run in.
package oracle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/capped"
	"github.com/cavesson-dev/cavesson/internal/fence"
	"github.com/cavesson-dev/cavesson/internal/scratch"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/workspace"
)

// LogFile is the name of the tests' output in the folder given to Grade.
const LogFile = "output.txt"

const maxOutput = 1 << 20

// A Grader grades change sets. It is safe for concurrent use.
type Grader struct {
	Scratch *scratch.Dir
	Hide    []string // see [fence.Spec]

	sound sync.Map // the digests of tasks whose oracles give a reward for the untouched workspace
}

// A Verdict is a reward.
type Verdict struct {
	Reward float64
	// Reason is empty unless the tests gave no reward. It never quotes them, since proposers read it.
	Reason string
}

// Grade runs t's tests on its public files with changes applied, and stores their output in logDir. An error is our
// side's failure, or the oracle's.
func (g *Grader) Grade(ctx context.Context, t *task.Task, changes workspace.Changes, logDir string) (Verdict, error) {
	if err := os.MkdirAll(logDir, 0o755); err != nil {
		return Verdict{}, err
	}
	reward, err := g.test(ctx, t, changes, filepath.Join(logDir, LogFile))
	missing, ok := errors.AsType[noReward](err)
	if !ok {
		return Verdict{Reward: reward}, err
	}
	// Code that hangs or kills its tests must not turn its zero into an error, so ask whether the oracle works at all.
	if _, known := g.sound.Load(t.Digest); !known {
		log := filepath.Join(logDir, "untouched-"+LogFile)
		if _, err := g.test(ctx, t, workspace.Changes{}, log); errors.As(err, new(noReward)) {
			return Verdict{}, fmt.Errorf("the oracle is broken: even on the untouched workspace, %w; mend tests/test.sh, whose output is under oracle/", err)
		} else if err != nil {
			return Verdict{}, err
		}
		g.sound.Store(t.Digest, true)
	}
	return Verdict{Reason: string(missing) + ", though they grade the untouched workspace"}, nil
}

func (g *Grader) test(ctx context.Context, t *task.Task, changes workspace.Changes, log string) (float64, error) {
	dir, err := g.Scratch.Make()
	if err != nil {
		return 0, err
	}
	defer func() { _ = scratch.Remove(dir) }() // what stays is removed with the whole scratch folder
	work, tests, verifier := filepath.Join(dir, "work"), filepath.Join(dir, "tests"), filepath.Join(dir, "verifier")
	for _, step := range []func() error{
		func() error { return errors.Join(os.Mkdir(work, 0o755), os.Mkdir(verifier, 0o755)) },
		func() error { return workspace.Copy(t.Files, work, t.Manifest) },
		func() error { return changes.Apply(work) },
		func() error { return t.StageTests(tests) },
		func() error { return fence.Give(dir) },
	} {
		if err := step(); err != nil {
			return 0, fmt.Errorf("preparing the oracle: %w", err)
		}
	}
	output := capped.New(maxOutput)
	err = run(ctx, t, output, fence.Spec{
		Dir: t.Workdir, Hide: g.Hide, Files: []fence.File{{Path: "/logs/agent/final.txt", Data: []byte(changes.Final)}},
		Mounts: []fence.Mount{
			{Source: work, Target: t.Workdir, Writable: true},
			{Source: tests, Target: "/tests"},
			{Source: verifier, Target: "/logs/verifier", Writable: true},
		},
	})
	if err := os.WriteFile(log, []byte(output.String()), 0o644); err != nil {
		return 0, err
	}
	if err != nil {
		return 0, err
	}
	return readReward(verifier)
}

// run returns once every process that the tests started has ended. Their exit status means nothing.
func run(ctx context.Context, t *task.Task, output *capped.Buffer, spec fence.Spec) error {
	f, err := fence.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer f.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, t.VerifierTimeout, noReward(fmt.Sprintf("the tests ran for more than %v", t.VerifierTimeout)))
	defer cancel()
	// A script's first line picks its interpreter. Without one, bash runs it.
	_, err = f.Run(ctx, fence.Command{Args: []string{"/bin/bash", "-c", "/tests/test.sh"}, Env: t.VerifierEnv, Stdout: output, Stderr: output})
	if errors.Is(err, fence.ErrClosed) {
		return noReward("the tests brought their fence down")
	}
	return err
}
