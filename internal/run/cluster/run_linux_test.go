package cluster

import (
	"compress/zlib"
	"crypto/rand"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/run/settings"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func passesIf(condition string) string {
	return "if { " + condition + "; } >&2; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
}

// repository returns the paths and contents of a git repository whose HEAD is an empty commit.
func repository() (files []string) {
	store := func(kind, content string) string {
		raw := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
		var packed strings.Builder
		w, id := zlib.NewWriter(&packed), fmt.Sprintf("%x", sha1.Sum(raw))
		must(w.Write(raw))
		must(0, w.Close())
		files = append(files, "environment/.git/objects/"+id[:2]+"/"+id[2:], packed.String())
		return id
	}
	head := store("commit", "tree "+store("tree", "")+"\nparent "+strings.Repeat("1", 40)+"\n")
	return append(files, "environment/.git/HEAD", head)
}

// There is a task for each way in which files can travel between the machines.
func TestTheRunFolderIsThatOfOneMachine(t *testing.T) {
	t.Parallel()
	r := newRig(t, "../testdata/trier").withGraders()
	ref := imagetest.PushTar(t, imagetest.Registry(t), "base", imagetest.Tiny(t), v1.Config{WorkingDir: "/srv"})
	image := fmt.Sprintf("[environment]\ndocker_image = %q\n", ref)
	noise := make([]byte, 3*chunkBytes)
	_, _ = rand.Read(noise) // it never fails
	r.task("files", "Move.", passesIf(`cmp copy big && [ "$(readlink link)" = /etc ] && [ -x run ] && [ ! -e old ] && [ -d empty ]`),
		"environment/big", string(noise), "environment/old", "x", "environment/odd\xff name", "y")
	r.scriptCommand("Move", "cp big copy; ln -s /etc link; touch run; chmod +x run; rm old; mkdir empty")
	r.task("git", "Work.", passesIf("[ -f .git/shallow ] && [ -f done ]"), repository()...)
	r.task("image", "Install.", passesIf("[ -f /opt/made ] && [ ! -e /etc/group ]"), "task.toml", image)
	r.scriptCommand("Install", "mkdir /opt; touch /opt/made; rm /etc/group")
	r.task("separate", "Work.", passesIf("[ -f /srv/done ]"), "task.toml", "artifacts = ['/srv/done']\n"+image+"[verifier]\nenvironment_mode = 'separate'\n")
	r.task("compose", "Fetch.", passesIf(`[ "$(cat /srv/got)" = given ]`), "tests/Dockerfile", "FROM "+ref+"\nCOPY test.sh /tests/\n",
		"task.toml", "artifacts = ['/srv/got']\n"+image+"[verifier]\nenvironment_mode = 'separate'\n", "environment/in", "given",
		"environment/docker-compose.yaml", "volumes: {both: }\nservices:\n  main: {volumes: ['both:/v']}\n"+
			"  copier: {image: '"+ref+"', command: cp /in /v/out, volumes: ['both:/v', './in:/in']}")
	r.scriptCommand("Fetch", "cp /v/out got")
	r.task("steps", "", "exit 1", "task.toml", "[[steps]]\nname = 'one'\n[[steps]]\nname = 'two'\n", "steps/one/instruction.md", "Work.", "steps/one/tests/test.sh", wantsDone,
		"steps/two/instruction.md", "Second.", "steps/two/workdir/setup.sh", "cp done given", "steps/two/tests/test.sh", passesIf("[ -f second ]"))
	r.check(os.Remove(r.Tasks + "/steps/instruction.md"))
	r.scriptCommand("Second", "cp given second")
	r.task("attempts", "Choose", wantsDone)
	r.task("fault", "panic", wantsDone)
	r.task("vandal", "Wreck.", "[ -e wrecked ] || echo 0 > /logs/verifier/reward.txt")
	r.scriptCommand("Wreck", "touch wrecked")
	r.task("broken", "Work.", "exit 3")
	want, _ := r.run()
	home := r.Out

	r.open().join(RoleWorker, "w")
	r.join(RoleGrader, "g")
	r.Out += "-cluster"
	clear(r.requests)
	got, _ := r.run()
	for name, reward := range map[string]float64{"files": 1, "git": 1, "image": 1, "separate": 1, "compose": 1, "steps": 1, "attempts": 1, "fault": 0, "vandal": 0} {
		result := got["trier/"+name+"/1"]
		ranThere := strings.HasPrefix(result.Worker, "w-") && strings.HasPrefix(result.Grader, "g-") == (name != "fault")
		if result.Reward == nil || *result.Reward != reward || !ranThere {
			t.Errorf("got %+v", result)
		}
	}
	varying := cmpopts.IgnoreFields(trial.Result{}, "Worker", "Grader", "StartedAt", "EpisodeMS", "GradingMS", "Limits")
	if diff := cmp.Diff(want, got, varying); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(filesIn(home))), slices.Sorted(maps.Keys(filesIn(r.Out)))); diff != "" {
		t.Error(diff)
	}
	if len(r.requests) != 1 || r.requests["w"] == 0 {
		t.Errorf("only the worker's key should have been used: %v", r.requests)
	}
	report, err := replay.Trial(t.Context(), &r.Builder, r.Out+"/trials/trier/attempts/1", "")
	if err != nil || report.Difference != nil || report.Events == 0 {
		t.Errorf("the replay gave %+v, %v", report, err)
	}
}

func TestAMemoryTravelsAndSolutionsGoToGraders(t *testing.T) {
	t.Parallel()
	r := newRig(t, "../testdata/learner").withGraders().open()
	r.task("a", "win", wantsDone, "solution/solve.sh", "touch done")
	r.task("b", "win again", wantsDone, "solution/solve.sh", "touch done")
	r.task("unsolvable", "win", wantsDone, "solution/solve.sh", "true")
	r.Learn = settings.Learning{Episodes: true, Tasks: r.Tasks, Only: []string{"a"}}
	r.CheckOracles, r.SkipUnsupported = true, true
	r.join(RoleWorker, "w")
	r.join(RoleGrader, "g")
	got, _ := r.run()
	if trace := filesIn(r.Out)["trials/learner/b/1/trace.jsonl"]; len(got) != 4 || !strings.Contains(trace, "win[] 1") {
		t.Errorf("%d results, and the trace %s", len(got), trace)
	}
	if workers := r.c.Members(); workers[0].Done != 5 {
		t.Errorf("the worker should have had one training episode and four trials: %+v", workers)
	}
}

func TestTheLimitOnCostHoldsAcrossWorkers(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	r.prices, r.Reps = must(price.Parse([]byte("openai/m: {input: 1000, output: 1000}"))), 9
	r.task("a", "Work.", wantsDone)
	r.task("b", "Work.", wantsDone)
	r.join(RoleWorker, "x")
	r.join(RoleWorker, "y")
	_, whole := r.run()
	cost, _ := whole.Paid.Cost()
	clear(r.requests)
	r.Out, r.MaxCost = r.Out+"-limited", cost/4
	got, summary := r.run()
	// The limit allows a quarter of the 36 calls, and each of the four slots may have one more under way.
	asked := r.requests["x"] + r.requests["y"]
	paid, _ := summary.Paid.Cost()
	if !summary.MaxCostReached || paid < r.MaxCost || asked > 10+4 || summary.Paid.ModelCalls != asked || whole.Paid.ModelCalls != 36 {
		t.Errorf("%d requests, and the summary %+v", asked, summary)
	}
	for name, result := range got {
		if result.Reward != nil && *result.Reward == 0 {
			t.Errorf("the limit gave %s a zero", name)
		}
	}
}

// Every number of an episode's limits is set by reflection, so that a field which is added later is checked too.
func TestAnEpisodesLimitsReachItsWorkerWhole(t *testing.T) {
	var sent episodeJob
	for field, value := range reflect.ValueOf(&sent.Limits).Elem().Fields() {
		if value.CanInt() {
			value.SetInt(int64(len(field.Name)))
		}
	}
	sent.Account, sent.Gate = budget.NewAccount(1, 0), func() error { return nil }
	var got episodeJob
	must(0, json.Unmarshal(must(json.Marshal(sent)), &got))
	want := sent.Limits
	want.Account, want.Gate = nil, nil // these stay on the coordinator
	if want.ModelCalls == 0 || !reflect.DeepEqual(got.Limits, want) {
		t.Errorf("got %+v, want %+v", got.Limits, want)
	}
}
