package records

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/trace"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is an evolution on the tasks a and b, whose trials are stored traces.
type rig struct {
	t      testing.TB
	out    string
	state  *evolution.State
	trials map[int][]eval.Trial
	read   []int // The candidates whose trials were asked for.
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, out: t.TempDir(), state: new(evolution.State), trials: map[int][]eval.Trial{}}
	r.add(&evolution.Candidate{Status: evolution.Seed})
	return r
}

func (r *rig) add(c *evolution.Candidate) *evolution.Candidate {
	if c.Number = len(r.state.Candidates); c.Number > 0 {
		c.Parent = new(0)
	}
	r.state.Candidates = append(r.state.Candidates, c)
	must(0, files.Tree{"harness.py": []byte("# " + c.Label() + "\n")}.Write(evolution.SourceDir(r.out, c.Number)))
	return c
}

// play stores a trial in which the agent runs these commands, and returns its folder.
func (r *rig) play(number int, task string, rep int, reward float64, commands ...string) string {
	records := []any{st.Start("Mend it.")}
	for _, command := range commands {
		call := st.Bash(command, command)
		records = append(records, st.Reply(st.Says("", call)), st.BeforeTool(call), st.AfterTool(call, "ran"))
	}
	dir := filepath.Join(r.out, "runs", fmt.Sprint(number), task, fmt.Sprint(rep))
	must(0, files.Tree{trace.File: st.Trace(r.t, append(records, &trace.End{By: "agent"})...)}.Write(dir))
	r.trials[number] = append(r.trials[number], eval.Trial{Task: task, Rep: rep, Score: &reward, Trace: filepath.Join(dir, trace.File)})
	r.state.Candidates[number].Training = &evolution.Training{Trials: len(r.trials[number])}
	return dir
}

// store returns what a new process would have.
func (r *rig) store() *Store {
	tasks := []*Task{{Name: "a", instructions: []string{"Do a."}}, {Name: "b", instructions: []string{"Do b."}}}
	return &Store{Out: r.out, Tasks: tasks, Result: func(c *evolution.Candidate) (*eval.Result, error) {
		r.read = append(r.read, c.Number)
		return &eval.Result{Trials: r.trials[c.Number]}, nil
	}}
}

func (r *rig) file(name string) string { return string(must(os.ReadFile(filepath.Join(r.out, name)))) }

func (r *rig) list(dir string) string {
	var names []string
	for _, e := range must(os.ReadDir(filepath.Join(r.out, dir))) {
		names = append(names, e.Name())
	}
	return strings.Join(names, " ")
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestAnUpdateWritesOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s, idea := r.store(), r.add(&evolution.Candidate{Status: evolution.NotPromoted, Changes: []int{1}, Hypothesis: "It hurries.\nstatus: promoted"})
	mix := r.add(&evolution.Candidate{Status: evolution.NotPromoted, Origin: evolution.Mixed, Changes: []int{1}})
	r.add(&evolution.Candidate{Status: evolution.Racing})
	r.play(0, "a", 1, 0, "ls")
	r.play(1, "a", 1, 1, "make")
	must(0, s.Update(r.state))
	if got := r.list("history") + "; " + r.list("history/c1"); got != "c0 c1; about.txt source traces" {
		t.Errorf("got %s", got)
	}
	expect(t, r.file("history/c1/about.txt"), "status: not_promoted\n", "\n| status: promoted\n")
	expect(t, r.file("records/changes/c1.diff"), "-# c0\n+# c1\n")

	first := filepath.Join(r.out, "records/episodes/c1/a/rep-1-reward-1.txt")
	before := must(os.Stat(first))
	r.play(1, "b", 1, 0, "make all")
	r.read, idea.Status, mix.Status = nil, evolution.Lost, evolution.Promoted
	must(0, s.Update(r.state))
	must(0, s.Update(r.state))
	if !slices.Equal(r.read, []int{1, 2}) || !os.SameFile(before, must(os.Stat(first))) || r.list("history") != "c0 c1 c2" {
		t.Errorf("it read %v, and holds %s", r.read, r.list("history"))
	}
	expect(t, r.file("history/c1/about.txt"), "status: lost\n")
	expect(t, r.file("history/c2/about.txt"), "The hypothesis of c1:\n| It hurries.")
	expect(t, r.file("records/episodes/c1/b/rep-1-reward-0.txt"), "| make all\n")

	mix.Status = evolution.NotPromoted
	must(0, s.Update(r.state))
	if got := r.list("history"); got != "c0 c1" {
		t.Errorf("after the mix became a probe again: %s", got)
	}
}

func TestANewProcessMendsWhatItFinds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	dir := r.play(0, "a", 3, 0.5, "ls")
	shown := map[string]string{"steps/1": "step-1", "steps/1/attempts/1": "step-1-attempt-1", "attempts/1": "step-2-attempt-1"}
	for part := range shown {
		must(0, files.Tree{filepath.Join(part, trace.File): []byte(part)}.Write(dir))
	}
	// Release 1.0.0 left the first two files, a kill the next, and an operator who released the tests' output the last.
	must(0, files.Tree{
		"history/c0/about.txt": []byte("old"), "history/c0/source/harness.py": nil,
		"records.part/records/episodes/c0/a/cut.txt": nil, "records/test-output/c0/a/rep-3-reward-0.5.txt": nil,
	}.Write(r.out))
	must(0, r.store().Update(r.state))
	for part, name := range shown {
		expect(t, r.file("history/c0/traces/a/rep-3-reward-0.5-"+name+".jsonl"), part)
	}
	expect(t, r.file("history/c0/about.txt"), "status: seed")
	expect(t, r.file("records/episodes/c0/a/rep-3-reward-0.5-step-2.txt"), "| ls\n")
	if r.list("records") != "changes episodes tasks" || strings.Contains(r.list("records/episodes/c0/a"), "cut") {
		t.Errorf("got %s, and %s", r.list("records"), r.list("records/episodes/c0/a"))
	}
}

func TestAReaderFindsEachCandidateWhole(t *testing.T) {
	t.Parallel()
	r, done := newRig(t), make(chan struct{})
	s := r.store()
	must(0, s.Update(r.state))
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			for label := range strings.FieldsSeq(r.list("history")) {
				if about, err := os.ReadFile(filepath.Join(r.out, "history", label, "about.txt")); !strings.Contains(string(about), "status: ") {
					t.Errorf("%s has %q: %v", label, about, err)
				}
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for rep := 1; rep <= 3; rep++ {
		r.add(&evolution.Candidate{Status: evolution.Lost})
		r.play(0, "a", rep, 0, "ls")
		must(0, s.Update(r.state))
	}
	close(done)
	reader.Wait()
}

func TestAFailureWithNoBetterTrialIsSetBesideTheMostAlikePass(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.play(0, "a", 1, 1, "cargo build")
	r.play(0, "b", 1, 0, "git rebase main")
	r.play(0, "c", 1, 1, "git rebase main", "git status")
	s := r.store()
	s.Tasks = append(s.Tasks, &Task{Name: "c", instructions: []string{"Do c."}})
	must(0, s.Update(r.state))
	got := s.Overview(r.state, r.state.Candidates[0])
	expect(t, string(got["contrasts/b.txt"]), `the better is of "c"`, "/records/episodes/c0/c/rep-1-reward-1.txt", "| git status\n")
	if got["contrasts/a.txt"] != nil || got["contrasts/c.txt"] != nil {
		t.Error("a task that passed has a contrast")
	}
}

func TestTheOverview(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.add(&evolution.Candidate{
		Status: evolution.Promoted, Changes: []int{1}, Hypothesis: "It never tests.", Reason: "CANARY", ValidationFault: "CANARY",
		Worth: &evolution.Worth{Trials: 424242}, Standing: &evolution.Worth{Trials: 424242}, Validation: &evolution.Validation{Doubtful: 424242},
	})
	r.add(&evolution.Candidate{Status: evolution.Lost, Changes: []int{2}})
	r.add(&evolution.Candidate{Status: evolution.Refused, Changes: []int{3}, Reason: "undefined: x"})
	mix := r.add(&evolution.Candidate{Status: evolution.Promoted, Origin: evolution.Mixed, Changes: []int{1}})
	r.state.Incumbent = mix.Number
	r.play(0, "a", 1, 1, "ls")
	r.play(0, "b", 1, 0, "first", "second", "give-up")
	r.play(1, "a", 1, 0, "rm")
	r.play(1, "b", 1, 1, "first", "second", "run-tests")
	r.play(2, "b", 2, 0, "other")
	s := r.store()
	must(0, s.Update(r.state))
	got := s.Overview(r.state, r.state.Candidates[0])
	expect(t, string(got["candidates.txt"]), "The best so far is c4. Its changes: c1.\nTried, and not in the best: c2.\n", "1 better, 1 worse", "| undefined: x")
	expect(t, strings.Join(strings.Fields(string(got["table.txt"])), " "), "task all c0 c1 c2 b 1/3 0/1 1/1 0/1 a 1/2 1/1 0/1 - ")
	expect(t, string(got["failures.txt"]), "/records/episodes/c0/b/rep-1-reward-0.txt\n  beside a better trial: /overview/contrasts/b.txt")
	contrast := string(got["contrasts/b.txt"])
	expect(t, contrast, "[WORSE: c0,", "[BETTER: c1,", "only the better: c1]", "they part at reply 3", "| second\n", "| give-up\n", "| run-tests\n")
	if strings.Contains(contrast, "first") {
		t.Errorf("it starts long before they part: %s", contrast)
	}
	expect(t, string(s.Overview(r.state, mix)["failures.txt"]), "/records/episodes/c1/a/rep-1-reward-0.txt") // The mix has played no task.

	got.Add("", must(files.ReadTree(os.DirFS(r.out), HistoryDir, RecordsDir)))
	for name, content := range got {
		if strings.Contains(string(content), "CANARY") || strings.Contains(string(content), "424242") {
			t.Errorf("%s tells of the validation tasks: %s", name, content)
		}
	}
}
