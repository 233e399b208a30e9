package run

import (
	"cmp"
	"context"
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
)

// learnTimeout is each batch's, unless the operator sets one.
const learnTimeout = 30 * time.Minute

// A lesson is one candidate's learning. Its folder is named after all that the outcome depends on, so the runs of a
// pool learn once, and all get the same memory.
type lesson struct {
	plan     *Plan // of the training episodes
	shown    settings.Learning
	dir      string
	config   episode.Config
	episodes *runfolder.Folder // nil unless they are shown
}

// learn returns the memory from all the training tasks, and then any of [MemoryRecord.Without].
func (r *Run) learn(ctx context.Context, c candidate) (memories []string, err error) {
	p, book := r.plan, &learningBook{Book: r.account.Book(), folder: r.folder, label: c.Label}
	defer func() { err = cmp.Or(book.err, err) }()
	l := r.newLesson(c, book)
	if err := os.MkdirAll(l.dir, 0o755); err != nil {
		return nil, err
	}
	release, err := files.WaitForLock(ctx, l.dir+".lock")
	if err != nil {
		return nil, err
	}
	defer release()
	p.note("%s is learning from %d training tasks.", c.Label, len(l.plan.tasks))
	if err = runfolder.SaveModule(l.dir, c.harness.digest, c.harness.Wasm); err == nil && p.Learn.Episodes {
		err = l.play(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, pass := range p.passes(l.plan.tasks) {
		memory, err := l.teach(ctx, pass)
		if err != nil {
			return nil, err
		}
		memories = append(memories, memory)
	}
	return memories, nil
}

// A pass is the tasks that one memory is learnt from.
type pass struct {
	name  string
	tasks []*task.Task
}

// passes leaves out each half in turn, if the run scores any of the tasks that are taught.
func (p *Plan) passes(taught []*task.Task) []pass {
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

func (r *Run) newLesson(c candidate, book budget.Book) *lesson {
	p, q := r.plan, *r.plan.training
	q.candidates, q.harnesses, q.Agents = []candidate{c}, []*harness{c.harness}, []agent.Agent{c.agent}
	q.Pool = &Pool{Dir: p.top(), Book: book}
	l := &lesson{plan: &q, shown: p.Learn, dir: filepath.Join(p.top(), runfolder.LearningDir, lessonName(q.record(), p.recordLearning()))}
	q.Out = filepath.Join(l.dir, "episodes")
	l.config = r.episodeOf(c, budget.AccountIn(book, p.MaxCost))
	l.config.Seed = q.Seed
	l.config.Limits.Time = cmp.Or(l.config.Limits.Time, learnTimeout)
	return l
}

// lessonName leaves out of a plan what a resume may change.
func lessonName(r runfolder.Record, shown *runfolder.LearningRecord) string {
	r.CreatedAt, r.MaxCost, r.Cavesson, r.Skipped, r.Learning = time.Time{}, 0, "", nil, shown
	r.Harnesses[0].Toolchain, r.Agents[0].Agent = "", agent.Agent{}
	r.Models, r.Aliases = slices.Concat(r.Models, r.Aliases), nil
	for i := range r.Models {
		r.Models[i].Price = nil
	}
	for i := range r.Tasks {
		r.Tasks[i].RewardFiles = nil
	}
	return digest.Of(adapter.JSON(r))[len("sha256:"):][:32]
}

// play makes or finishes the training episodes, which are a run of their own.
func (l *lesson) play(ctx context.Context) error {
	r, err := l.plan.Create()
	if err != nil {
		return err
	}
	s, err := r.Execute(ctx, func(*trial.Result) {})
	l.episodes, err = &r.folder.Folder, cmp.Or(err, r.Close())
	switch {
	case err != nil || s.Left+s.Errors() == 0:
		return err
	case s.MaxCostReached:
		return budget.ErrRunCost
	}
	return fmt.Errorf("%d of its training episodes ended in error, and are tried again next time. The first: %s", s.Errors(), s.FirstError)
}

// teach shows the harness the tasks of a pass, a batch at a time. A batch that has left a memory is not shown again.
func (l *lesson) teach(ctx context.Context, p pass) (memory string, err error) {
	for n, tasks := 1, p.tasks; len(tasks) > 0; n++ {
		var batch []abi.Example
		if batch, err = l.batch(tasks); err != nil {
			return "", err
		}
		dir, config := filepath.Join(l.dir, p.name, strconv.Itoa(n)), l.config
		tasks, config.Memory = tasks[len(batch):], memory
		if memory, err = readMemory(filepath.Join(dir, "memory")); err == nil {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return "", err
		}
		if memory, err = episode.Learn(ctx, config, batch, dir); err != nil {
			return "", err
		}
		if err := files.Save(filepath.Join(dir, "memory"), []byte(memory)); err != nil {
			return "", err
		}
	}
	return memory, nil
}

// A learningBook also enters what is paid in the ledger of the run that asked, so that a resume counts it.
type learningBook struct {
	budget.Book
	folder *runfolder.Writer
	label  string

	mu  sync.Mutex
	err error
}

func (b *learningBook) Add(u budget.Usage) {
	b.Book.Add(u)
	if u.Tokens() > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		if err := b.folder.AddLearningSpend(b.label, u); b.err == nil {
			b.err = err
		}
	}
}
