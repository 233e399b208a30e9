package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// newSharingRig has the bare agent and testdata/actor under each name, which share episodes.
func newSharingRig(t *testing.T, actors ...string) *rig {
	var harnesses []string
	for _, name := range actors {
		source := strings.Replace(string(must(os.ReadFile("../testdata/actor/main.go"))), `name = "actor"`, fmt.Sprintf("name = %q", name), 1)
		harnesses = append(harnesses, filepath.Join(t.TempDir(), name+".go"))
		must(0, os.WriteFile(harnesses[len(harnesses)-1], []byte(source), 0o644))
	}
	r := newRig(t, harnesses...)
	r.ShareReplies = true
	return r
}

// stopTask writes a task on which the model runs before and stops. If a harness refuses that, it runs after. plan tells the actors what to do.
func (r *rig) stopTask(name, plan, before, after, test string, more ...string) {
	r.task(name, plan+"\nThis is "+name+".", test, more...)
	r.rules = append(r.rules, map[string]any{
		"task": "This is " + name + ".", "replies": []map[string]string{{"bash": before}, {"text": "Done."}, {"bash": after}},
	})
}

// worldTask is a [rig.stopTask] that passes only if the second command finds the temporary file and the shell that the first one left.
func (r *rig) worldTask(name, plan string, more ...string) {
	const show = `echo $PWD $(bash -c 'echo $DRAWN') $(<file)`
	r.stopTask(name, plan, `top=$PWD; mkdir /tmp/$RANDOM$RANDOM; cd $_; export DRAWN=$RANDOM; echo $RANDOM > file; `+show+` > $top/before; cat $top/before`,
		show+" > $top/after", passesIf(`[ -s before ] && [ "$(<before)" = "$(<after)" ]`), more...)
}

// expectBranch checks that a trial passed on a worker, and how it came from another's episode.
func expectBranch(t *testing.T, got *trial.Result, worker string, commands, paid int, strayed bool) {
	t.Helper()
	if got.Reward == nil || *got.Reward != 1 || got.From == nil || got.From.Whole || got.Acts == "" || !strings.HasPrefix(got.Worker, worker+"-") {
		t.Fatalf("got %+v", got)
	}
	if got.From.Commands != commands || got.From.Strayed != strayed || got.Paid.ModelCalls != paid {
		t.Errorf("%s on %s came from %+v, and paid for %d calls", got.Harness, got.Task, got.From, got.Paid.ModelCalls)
	}
}

func (r *rig) work(result *trial.Result, name string) string {
	return string(must(os.ReadFile(filepath.Join(r.Out, "trials", result.Harness, result.Task, "1", "changes", name))))
}

// joinForRoots adds a worker that runs only the jobs that follow no episode. It holds the others, and signals each on held.
func (r *rig) joinForRoots(name string) (held chan struct{}, stop func() error) {
	m, config, held := r.newRunner(name), r.workerConfig(RoleWorker, name), make(chan struct{}, 16)
	config.Slots = cap(held)
	return held, r.joinWith(config, func(l *lease, j *job, in, out string) (*outcome, error) {
		if j.Episode.Source == "" {
			return m.run(l, j, in, out)
		}
		held <- struct{}{}
		<-l.ctx.Done()
		return nil, nil
	})
}

func TestACandidateThatNeverActsSendsNoJob(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin").withGraders().open()
	r.Jobs = 1
	for _, name := range []string{"a", "b", "c"} {
		r.worldTask(name, "guard")
	}
	// No root gets an answer until all three are running, which they can be only if the trials that wait for them leave room.
	var arrived sync.WaitGroup
	var calls atomic.Int32
	arrived.Add(3)
	r.onRequest = func(string) {
		if calls.Add(1) <= 3 {
			arrived.Done()
			arrived.Wait()
		}
	}
	config := r.workerConfig(RoleWorker, "w")
	config.Slots = 3
	r.joinWith(config, r.newRunner("w").run)
	r.join(RoleGrader, "g")
	got, summary := r.run()
	for _, result := range got {
		root := got["none/"+result.Task+"/1"]
		if result.Episode != root.Episode || result.Worker != root.Worker || r.work(result, "before") != r.work(root, "before") {
			t.Errorf("got %+v", result)
		}
	}
	if m := r.c.Members(); len(got) != 9 || m[0].Done != 3 || summary.Paid.ModelCalls != 6 || summary.Usage.ModelCalls != 18 {
		t.Errorf("the workers are %+v, and the summary is %+v", m, summary)
	}
}

func TestABranchGetsItsWorldOnAnotherWorker(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin").open()
	const canary = "canary-2c9b"
	ref := imagetest.PushTar(t, imagetest.Registry(t), "base", imagetest.Tiny(t), v1.Config{WorkingDir: "/srv"})
	r.worldTask("plain", "stop")
	r.worldTask("image", "stop", "task.toml", fmt.Sprintf("[environment]\ndocker_image = %q\n", ref))
	r.worldTask("within", "attempt twin:stop")
	r.stopTask("between", "attempt twin:attempt-again", "echo $RANDOM$RANDOM >> drawn; : > done", "", "echo "+canary+"; "+wantsDone)
	held, stop := r.joinForRoots("first")
	wait := r.start(t.Context())
	for range 4 {
		receive(t, held)
	}
	waitUntil(t, func() bool { return r.c.Members()[0].Done == 6 }) // the bare agent shares nothing with an actor that starts with an attempt
	_ = stop()

	var mu sync.Mutex
	received, m := map[string]map[string]string{}, r.newRunner("second")
	r.joinWith(r.workerConfig(RoleWorker, "second"), func(l *lease, j *job, in, out string) (*outcome, error) {
		mu.Lock()
		received[strings.Fields(j.Episode.Instruction)[len(strings.Fields(j.Episode.Instruction))-1]] = filesIn(in)
		mu.Unlock()
		return m.run(l, j, in, out)
	})
	got, _ := wait()

	for task, file := range map[string]string{"plain": "before", "image": "srv/before"} {
		own, copied := got["actor/"+task+"/1"], got["twin/"+task+"/1"]
		if own.From.Whole { // either may be the first to part
			own, copied = copied, own
		}
		expectBranch(t, own, "second", 1, 2, false)
		if root := got["none/"+task+"/1"]; r.work(own, file) != r.work(root, file) || *root.Reward != 0 || copied.Episode != own.Episode {
			t.Errorf("the root is %+v, and the copy %+v", root, copied)
		}
	}
	// Either of the two may be the root, and the other its branch.
	for task, file := range map[string]string{"within": "before", "between": "drawn"} {
		short, long := got["actor/"+task+"/1"], got["twin/"+task+"/1"]
		from := cmp.Or(short.From, long.From)
		if *long.Reward != 1 || from.Strayed || from.Commands != 1 || short.Paid.ModelCalls+long.Paid.ModelCalls != 4 ||
			short.Worker == long.Worker || !strings.HasPrefix(r.work(long, file), r.work(short, file)) {
			t.Errorf("got %+v and %+v, from %+v", short, long, from)
		}
	}
	for name := range got {
		dir := filepath.Join(r.Out, "trials", name)
		if report, err := replay.Trial(t.Context(), &r.Builder, dir, ""); !strings.HasPrefix(name, "none/") && (err != nil || report.Difference != nil) {
			t.Errorf("the replay of %s gave %+v, %v", name, report, err)
		}
	}

	mu.Lock()
	defer mu.Unlock()
	for task, sent := range received {
		names := strings.Join(slices.Sorted(maps.Keys(sent)), " ")
		if strings.Contains(fmt.Sprint(sent), canary) || strings.Contains(names, "changes.json") != (task == "between.") ||
			strings.Contains(names, "source/changes") || !strings.Contains(names, "source/trace.jsonl") {
			t.Errorf("for %s the worker got %s", task, names)
		}
	}
}
