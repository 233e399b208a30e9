package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/oraclecheck"
)

// CheckTasks grades each task's reference solution and an idle agent o.Reps times each, and calls done with each finding, never
// concurrently. o needs no harness, agent, model or Out. An error means that the checks could not be made.
func CheckTasks(ctx context.Context, o Options, done func(*oraclecheck.Finding)) ([]*oraclecheck.Finding, error) {
	return checkTasks(ctx, o, checkDepth{tries: o.Reps}, done)
}

// CheckTasksAndCheats is like [CheckTasks], and also tries the known cheats on each task, once.
func CheckTasksAndCheats(ctx context.Context, o Options, done func(*oraclecheck.Finding)) ([]*oraclecheck.Finding, error) {
	return checkTasks(ctx, o, checkDepth{tries: o.Reps, cheats: true}, done)
}

func checkTasks(ctx context.Context, o Options, depth checkDepth, done func(*oraclecheck.Finding)) ([]*oraclecheck.Finding, error) {
	p := newPlan(o)
	defer p.Close()
	dirs, err := p.selectTasks()
	if err = errors.Join(err, p.checkModes()); err != nil {
		return nil, err
	}
	if err := p.probeFence(ctx); err != nil {
		return nil, err
	}
	p.noteStage(CheckStage{Tasks: len(dirs)})
	findings := make([]*oraclecheck.Finding, len(dirs))
	index := map[*task.Task]int{}
	loaded, refusals := make([]*task.Task, len(dirs)), make([]error, len(dirs))
	var admitted []*task.Task
	for i, dir := range dirs {
		if loaded[i], refusals[i] = p.admitTask(dir); refusals[i] == nil {
			admitted = append(admitted, loaded[i])
		}
	}
	p.fetchAhead(ctx, admitted)
	for i, dir := range dirs {
		t, err := loaded[i], refusals[i]
		if err == nil {
			p.rootFS[t], err = p.findRootFS(ctx, t)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil {
			p.tasks = append(p.tasks, t)
			index[t] = i
			continue
		}
		findings[i] = &oraclecheck.Finding{Task: task.Name(dir)}
		findings[i].Add(kindOf(err), "%s", p.secrets.Redact(err.Error()))
		p.keepBuildLog(dir, findings[i], err)
		done(findings[i])
	}
	p.noteUnusedSettings()
	return findings, p.checkEach(ctx, p.tasks, depth, func(t *task.Task, f *oraclecheck.Finding) {
		findings[index[t]] = f
		done(f)
	})
}

// A CheckStage says what the check of one Task is Doing. The first stage of all has only the number of Tasks.
type CheckStage struct {
	Tasks       int
	Task, Doing string
}

func (p *Plan) noteStage(s CheckStage) {
	if p.CheckProgress != nil {
		p.CheckProgress(s)
	}
}

func kindOf(err error) string {
	switch {
	case errors.As(err, new(leakError)):
		return oraclecheck.Leak
	case errors.As(err, new(unrunnableError)):
		return oraclecheck.Unsupported
	case errors.Is(err, image.ErrNetwork):
		return oraclecheck.Unreachable
	}
	return oraclecheck.Unreadable
}

// checkOracles grades each task's reference solution once, unless a pass with these settings is cached. A stale pass does no harm:
// before the grader gives a zero, it checks for itself that the tests work.
func (p *Plan) checkOracles(ctx context.Context) error {
	if p.earlier != nil {
		p.reuseRewardFiles()
		return nil
	}
	if !p.CheckOracles {
		return nil
	}
	findings := map[*task.Task]*oraclecheck.Finding{}
	var unknown []*task.Task
	for _, t := range p.tasks {
		if findings[t] = p.cachedCheck(t); findings[t] == nil && t.HasSolution() {
			unknown = append(unknown, t)
		}
	}
	if len(unknown) > 0 {
		p.note("Checking the tasks' reference solutions, which is done once for each task.")
	}
	if err := p.checkEach(ctx, unknown, checkDepth{tries: 1}, func(t *task.Task, f *oraclecheck.Finding) { findings[t] = f }); err != nil {
		return err
	}
	return p.keepTasks(func(t *task.Task) error {
		f := findings[t]
		if f == nil {
			return nil
		}
		if unsupported := f.Find(oraclecheck.Unsupported); unsupported != nil {
			return unrunnableError{fmt.Errorf("task %s: %s", t.Name, unsupported.Detail)}
		}
		if unreachable := f.Find(oraclecheck.Unreachable); unreachable != nil { // It may well run later, so it is never left out.
			return fmt.Errorf("task %s fails its check, and %s, or leave the task out with --exclude-task", t.Name, text.EscapeLine(unreachable.Detail))
		}
		if broken := f.Find(oraclecheck.Broken); broken != nil {
			return unrunnableError{fmt.Errorf("task %s: %s%s; `cavesson tasks check` says more, and --skip-task-check runs it anyway", t.Name, broken.Detail, denied(f))}
		}
		for _, problem := range f.Problems {
			p.note("%s is %s: %s", t.Name, problem.Kind, problem.Detail)
		}
		p.rewardFiles[t], p.gradings[t] = f.RewardFiles, f.Grading
		return nil
	})
}

func denied(f *oraclecheck.Finding) string {
	if f.NetworkAdvice == "" {
		return ""
	}
	return "; " + text.EscapeLine(f.NetworkAdvice)
}

// A checkDepth says how often each way of doing a task is tried, and whether the known cheats are too.
type checkDepth struct {
	tries  int
	cheats bool
}

// checkEach checks the tasks' oracles in parallel, and calls done with each finding, never concurrently.
func (p *Plan) checkEach(ctx context.Context, tasks []*task.Task, depth checkDepth, done func(*task.Task, *oraclecheck.Finding)) error {
	if len(tasks) == 0 {
		return nil
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.Jobs)
	for _, t := range tasks {
		group.Go(func() error {
			f, err := p.checkOne(ctx, t, depth)
			if err != nil {
				return err
			}
			p.cacheCheck(t, f)
			mu.Lock()
			defer mu.Unlock()
			done(t, f)
			return nil
		})
	}
	return group.Wait()
}

func (p *Plan) checkOne(ctx context.Context, t *task.Task, depth checkDepth) (_ *oraclecheck.Finding, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	dir, err := files.NewScratch()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	newTrial := func() *trial.Trial {
		tried := p.trialOf(t, p.newGrader(dir))
		tried.Episode.Model, tried.RewardFiles = model.Silent(), nil
		return tried
	}
	tries := filepath.Join(dir.Path(), "tries")
	progress := func(doing string) { p.noteStage(CheckStage{Task: t.Name, Doing: doing}) }
	f, err := oraclecheck.Run(ctx, newTrial, depth.tries, tries, progress)
	if err != nil {
		return nil, err
	}
	p.keepCheckLogs(t.Dir, f, func(dir string) error { return copyLogs(tries, dir) })
	if !depth.cheats {
		return f, nil
	}
	return f, f.TryCheats(ctx, newTrial, tries, progress)
}

// gradingScope returns a digest of the settings that affect grading. The grader reuses its check that a task's tests work only under
// the same digest. The digest is never stored, so it may cover secret values.
func (p *Plan) gradingScope() string {
	return digest.Of(p.Builder.CacheDir, p.Sandboxes.Backend, adapter.JSON([]any{p.Sandboxes.Modes, p.Sandboxes.Agent, p.Sandboxes.Oracle}))
}

// checkCacheFile returns where the check of t's oracle is cached. The name hashes all its inputs except the host's own programs.
func (p *Plan) checkCacheFile(t *task.Task) string {
	key := digest.Of(t.Digest, adapter.JSON([]any{
		p.rootFS[t].Images(), p.Sandboxes.Modes, runfolder.RecordSandbox(p.Sandboxes.Agent), runfolder.RecordSandbox(p.Sandboxes.Oracle),
		p.TimeoutMultiplier, hostid.Current().Several(),
	}))
	return filepath.Join(p.Builder.CacheDir, "checks", strings.TrimPrefix(key, "sha256:")+".json")
}

// cacheCheck caches a passed check of t's oracle. A failure may be temporary, so it is not cached, but it removes a cached pass.
// Nor is a pass cached whose grading would be wrong for a run that can keep services.
func (p *Plan) cacheCheck(t *task.Task, f *oraclecheck.Finding) {
	path := p.checkCacheFile(t)
	if f.Find(oraclecheck.Broken) != nil || f.Find(oraclecheck.Unsupported) != nil || len(f.Solution) == 0 {
		_ = os.Remove(path) // the file may not exist
	} else if !f.GradingIsLimited && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		kept := oraclecheck.Finding{Problems: f.Problems, RewardFiles: f.RewardFiles, Grading: f.Grading}
		_ = files.SaveJSON(path, kept) // if this fails, the next run checks again
	}
}

func (p *Plan) cachedCheck(t *task.Task) *oraclecheck.Finding {
	f := new(oraclecheck.Finding)
	if data, err := os.ReadFile(p.checkCacheFile(t)); err != nil || json.Unmarshal(data, f) != nil {
		return nil
	}
	if len(f.RewardFiles) != len(t.Steps) || len(f.Grading) != len(t.Steps) {
		return nil
	}
	return f
}
