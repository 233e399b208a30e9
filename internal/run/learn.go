package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// learnTimeout limits one call of a learn hook, unless the operator gives --timeout.
const learnTimeout = 30 * time.Minute

// A learning is the work of making one candidate's memory. Its folder is named by a digest of everything that affects the memory, so
// runs that share a [Pool] learn only once.
type learning struct {
	plan     *Plan // the plan of the training episodes
	shown    settings.Learning
	dir      string
	config   episode.Config
	episodes *runfolder.Folder // the run folder of the training episodes; nil unless the learn hook is shown episodes
	book     *ledgerBook
	usage    budget.Usage // what the episodes and batches so far used, whichever run paid for them
}

// learn runs c's learn hook. It returns the memory from all training tasks, then any for [runfolder.MemoryRecord.HeldOut], and what
// making them would have used with nothing shared.
func (r *Run) learn(ctx context.Context, c candidate) (memories []string, usage *budget.Usage, err error) {
	p := r.plan
	book := &ledgerBook{Book: r.account.Book(), enter: func(u budget.Usage) error { return r.folder.AddLearningSpend(c.Label, u) }}
	defer func() {
		if book.err != nil {
			err = book.err
		}
	}()
	l := r.newLearning(c, book)
	if err := os.MkdirAll(l.dir, 0o755); err != nil {
		return nil, nil, err
	}
	release, err := files.WaitForLock(ctx, l.dir+".lock")
	if err != nil {
		return nil, nil, err
	}
	defer release()
	p.note("%s is learning from %d training tasks.", c.Label, len(l.plan.tasks))
	if err := runfolder.SaveModule(l.dir, c.harness.digest, c.harness.Wasm); err != nil {
		return nil, nil, err
	}
	if p.Learn.Episodes {
		if err := l.play(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, pass := range p.learningPasses(l.plan.tasks) {
		memory, err := l.teach(ctx, pass)
		if err != nil {
			return nil, nil, err
		}
		memories = append(memories, memory)
	}
	return memories, &l.usage, nil
}

// A pass is a named set of training tasks, from which one memory is learnt.
type pass struct {
	name  string
	tasks []*task.Task
}

// learningPasses returns the sets of tasks to learn a memory from, starting with all the training tasks. If the run also scores any
// of them, two more sets each omit one half, so that no trial uses a memory learnt from its own task.
func (p *Plan) learningPasses(taught []*task.Task) []pass {
	all := []pass{{"all", taught}}
	if !slices.ContainsFunc(p.tasks, func(t *task.Task) bool { _, taught := p.trainingSet.half(t); return taught }) {
		return all
	}
	for without := range 2 {
		rest := slices.DeleteFunc(slices.Clone(taught), func(t *task.Task) bool { half, _ := p.trainingSet.half(t); return half == without })
		all = append(all, pass{fmt.Sprint("without-", without+1), rest})
	}
	return all
}

func (r *Run) newLearning(c candidate, book *ledgerBook) *learning {
	p, q := r.plan, *r.plan.training // q is a copy, for this candidate alone
	q.candidates, q.harnesses, q.Agents = []candidate{c}, []*harness{c.harness}, []agent.Agent{c.agent}
	q.Pool = &Pool{Dir: p.topFolder(), Book: book}
	l := &learning{plan: &q, shown: p.Learn, book: book}
	l.dir = filepath.Join(p.topFolder(), runfolder.LearningDir, learningName(q.record(), p.recordLearning()))
	q.Out = filepath.Join(l.dir, "episodes")
	l.config = r.episodeOf(c, budget.AccountIn(book, p.MaxCost))
	l.config.Seed = q.Seed
	l.config.Limits.Time = cmp.Or(l.config.Limits.Time, learnTimeout)
	return l
}

// learningName names a [learning]'s folder: a digest of the training plan, without the fields that a resume may change.
func learningName(r runfolder.Record, shown *runfolder.LearningRecord) string {
	r.Learning = shown
	r.CreatedAt, r.MaxCost, r.Cavesson, r.Skipped = time.Time{}, 0, "", nil
	r.Harnesses[0].Toolchain, r.Harnesses[0].Source, r.Agents[0].Agent = "", "", agent.Agent{}
	r.Models, r.Aliases = slices.Concat(r.Models, r.Aliases), nil
	for i := range r.Models {
		r.Models[i].Price = nil
	}
	for i := range r.Tasks {
		r.Tasks[i].RewardFiles, r.Tasks[i].Grading = nil, nil
	}
	return digest.Of(adapter.JSON(r))[len("sha256:"):][:32]
}

// play runs the training episodes that have not finished yet. They are stored as a separate run.
func (l *learning) play(ctx context.Context) error {
	r, err := l.plan.Create()
	if err != nil {
		return err
	}
	s, err := r.Execute(ctx, func(*trial.Result) {})
	l.episodes = &r.folder.Folder
	switch err := errors.Join(err, r.Close()); {
	case err != nil:
		return err
	case s.Left+s.Errors() == 0:
		l.usage.Add(s.Usage)
		return nil
	case s.MaxCostReached:
		return budget.ErrRunCost
	}
	return fmt.Errorf("%d of its training episodes ended in error, and are tried again next time. The first: %s", s.Errors(), s.FirstError)
}

// teach calls the learn hook on p's tasks in batches, and returns the final memory. It skips a batch whose memory is already saved.
func (l *learning) teach(ctx context.Context, p pass) (memory string, err error) {
	for n, tasks := 1, p.tasks; len(tasks) > 0; n++ {
		var batch []abi.Example
		if batch, err = l.batch(tasks); err != nil {
			return "", err
		}
		tasks = tasks[len(batch):]
		dir := filepath.Join(l.dir, p.name, strconv.Itoa(n))
		before := memory
		if memory, err = ReadMemory(filepath.Join(dir, "memory")); err != nil {
			memory, err = l.teachBatch(ctx, batch, before, dir)
		}
		if err != nil {
			return "", err
		}
		if err := l.countBatch(dir); err != nil {
			return "", err
		}
	}
	return memory, nil
}

// batchUsageFile holds what the learn hook used on one batch, for the later runs that reuse its memory.
const batchUsageFile = "usage.json"

// teachBatch calls the learn hook once, and saves the new memory in dir.
func (l *learning) teachBatch(ctx context.Context, batch []abi.Example, memory, dir string) (string, error) {
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	config, earlier := l.config, l.book.paidSoFar()
	config.Memory, config.Replies = memory, replylog.Open(dir+".replies")
	memory, err := episode.Learn(ctx, config, batch, dir)
	if err != nil {
		if !episode.WasCutShort(ctx, err) {
			config.Replies.Remove()
		}
		return "", err
	}
	used := l.book.paidSoFar().Since(earlier)
	used.Add(config.Replies.Reused())
	if err := files.SaveJSON(filepath.Join(dir, batchUsageFile), used); err != nil {
		return "", err
	}
	if err := files.Save(filepath.Join(dir, "memory"), []byte(memory)); err != nil {
		return "", err
	}
	config.Replies.Remove()
	return memory, nil
}

// countBatch adds what the finished batch in dir used to the learning's usage.
func (l *learning) countBatch(dir string) error {
	path := filepath.Join(dir, batchUsageFile)
	if !files.Exists(path) { // Release 1.0.0 did not write it.
		return nil
	}
	data, err := files.Read(path, 1<<20)
	if err != nil {
		return err
	}
	var used budget.Usage
	if err := json.Unmarshal(data, &used); err != nil {
		return fmt.Errorf("%s is damaged (%w); remove its folder, and run again with --resume", path, err)
	}
	l.usage.Add(used)
	return nil
}

// A ledgerBook is a [budget.Book] that also enters each model call in the run's ledger, so that a resume counts its cost.
type ledgerBook struct {
	budget.Book
	enter func(budget.Usage) error

	mu   sync.Mutex
	paid budget.Usage
	err  error
}

func (b *ledgerBook) paidSoFar() budget.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paid
}

func (b *ledgerBook) Add(u budget.Usage) {
	b.Book.Add(u)
	if u.Tokens() > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		u.ModelCalls = 1 // A budget counts the call apart from its tokens.
		b.paid.Add(u)
		err := b.enter(u)
		if b.err == nil {
			b.err = err
		}
	}
}
