//go:build data

package sympy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A rig is the binary, a task for each episode, and the model that plays them.
type rig struct {
	t     testing.TB
	dir   string
	url   string
	model *model
}

func instruction(e episode) string { return "Mend the bug of " + e.Task + "." }

// oracle passes an episode that got as far as its last command, which stages its work.
const oracle = "cd /testbed; if git diff --cached --quiet; then echo 0; else echo 1; fi > /logs/verifier/reward.txt"

func newRig(t testing.TB, episodes []episode) *rig {
	r := &rig{t: t, dir: t.TempDir(), model: &model{episodes: episodes}}
	server := httptest.NewServer(r.model)
	t.Cleanup(server.Close)
	r.url = server.URL
	if output, err := exec.Command("go", "build", "-o", r.dir, "../../../cmd/cavesson").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	tree := files.Tree{"prices.yaml": []byte(prices)}
	config := fmt.Appendf(nil, "[agent]\ntimeout_sec = 3600\n[environment]\ndocker_image = %q\n", pushImage(t))
	for _, e := range episodes {
		tree.Add("tasks/"+e.Task, files.Tree{"task.toml": config, "instruction.md": []byte(instruction(e)), "tests/test.sh": []byte(oracle)})
	}
	must(0, tree.Write(r.dir))
	return r
}

func pushImage(t testing.TB) (ref string) {
	layer, err := os.ReadFile(os.Getenv("CAVESSON_TEST_SYMPY"))
	if err != nil {
		t.Fatalf("CAVESSON_TEST_SYMPY names no layer (%v); run make test-data or make bench-sympy, which build it", err)
	}
	// One episode runs pip install. It fails either way, but without an index it does so at once.
	config := v1.Config{Env: []string{"PATH=/python/bin:/usr/bin:/bin", "PIP_NO_INDEX=1"}, WorkingDir: "/testbed"}
	img := imagetest.New(t, config, must(os.ReadFile(imagetest.DebianWithUsers(t))), layer)
	return imagetest.Push(t, imagetest.Registry(t), "sympy", img) + "@" + must(img.Digest()).String()
}

// An outcome is what one command did.
type outcome struct {
	out  string
	wall time.Duration
	cpu  time.Duration // of the whole process tree
	bill bill
}

// cavesson runs run or eval into a new folder.
func (r *rig) cavesson(share bool, args ...string) outcome {
	o := outcome{out: filepath.Join(must(os.MkdirTemp(r.dir, "")), "out")}
	cmd := exec.Command(filepath.Join(r.dir, "cavesson"), append(args, fmt.Sprint("--share-replies=", share), "--out", o.out,
		"--tasks", r.dir+"/tasks", "--model", "openai/recorded", "--base-url", r.url+"/v1", "--prices", r.dir+"/prices.yaml")...)
	cmd.Env = append(os.Environ(), "OPENAI_API_KEY=sk-made-up-0123456789", "DOCKER_CONFIG=/nonexistent",
		"CAVESSON_CACHE_DIR="+filepath.Join(must(os.UserCacheDir()), "cavesson-test"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	r.model.takeBill()
	started := time.Now()
	stdout, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%q: %v\n%s\n%s", cmd.Args, err, stdout, &stderr)
	}
	o.wall, o.bill = time.Since(started), r.model.takeBill()
	o.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return o
}

// totals are one candidate's sums over the trials of a run.
type totals struct {
	// full is what the trials were charged, as if each had run alone.
	full, paid    float64
	reward        float64
	commands      int
	savedCommands int
	whole         int // the trials that were copied
	strayed       int
}

// totals returns each candidate's, by its name. It fails unless every trial was graded.
func (r *rig) totals(run string) map[string]totals {
	all, folder := map[string]totals{}, must(runfolder.Open(run))
	for result, err := range folder.Results() {
		if must(result, err).Status != trial.Graded || result.EndedBy != "agent" {
			r.t.Fatalf("a trial did not finish: %s", must(json.Marshal(result)))
		}
		sum := all[result.Harness]
		full, _ := result.Usage.Cost()
		paid, _ := result.Paid.Cost()
		sum.full += float64(full) / 1e9
		sum.paid += float64(paid) / 1e9
		sum.reward += *result.Reward
		events := must(os.ReadFile(filepath.Join(folder.TrialDir(result.Harness, result.Task, result.Rep), trace.File)))
		sum.commands += bytes.Count(events, []byte(`"event":{"hook":"after_tool"`))
		if from := result.From; from != nil {
			sum.savedCommands += from.Commands
			if from.Whole {
				sum.whole++
			}
			if from.Strayed {
				sum.strayed++
			}
		}
		all[result.Harness] = sum
	}
	return all
}

// megabytes returns the size of the files under dir. One with several hard links counts once.
func megabytes(dir string) (sum float64) {
	must(0, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			info := must(entry.Info())
			sum += float64(info.Size()) / float64(info.Sys().(*syscall.Stat_t).Nlink) / 1e6
		}
		return err
	}))
	return sum
}
