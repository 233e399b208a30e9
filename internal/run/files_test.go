package run

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run/replay"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const clerk = "clerk"

// newClerkRig has the harness testdata/clerk under each name, and a model that plays [obey].
func newClerkRig(t testing.TB, names ...string) *rig {
	r := newRig(t)
	for _, name := range names {
		source := strings.Replace(string(must(os.ReadFile("testdata/clerk/main.go"))), `name = "clerk"`, fmt.Sprintf("name = %q", name), 1)
		r.Harnesses = append(r.Harnesses, filepath.Join(t.TempDir(), name+".go"))
		must(0, os.WriteFile(r.Harnesses[len(r.Harnesses)-1], []byte(source), 0o644))
	}
	r.Grant, r.Budget.MaxModelCalls = []abi.Effect{abi.EffectExec, abi.EffectModel, abi.EffectFiles, abi.EffectAgent}, 30
	// The audit excuses a path that the task's instruction names, so the model fills in the oracle's.
	r.answer(func(m []wire.Message) string {
		return strings.NewReplacer("TESTS", "tests", "VERIFIER", "logs/verifier").Replace(obey(m))
	})
	return r
}

func (r *rig) trialDir(harness, task string) string {
	return filepath.Join(r.Out, "trials", harness, task, "1")
}

// expectNotes checks how each of the clerk's notes in a trial starts, and that the trial replays.
func (r *rig) expectNotes(task string, want ...string) {
	r.t.Helper()
	var notes []string
	for _, e := range must(transcript.Open(r.trialDir(clerk, task))).Entries {
		if e.Kind == transcript.Note {
			notes = append(notes, e.Text)
		}
	}
	if !slices.EqualFunc(notes, want, strings.HasPrefix) {
		r.t.Errorf("%s has the notes\n%.300q\nwant\n%q", task, notes, want)
	}
	if report, err := replay.Trial(context.Background(), &r.Builder, r.trialDir(clerk, task), ""); err != nil || report.Difference != nil {
		r.t.Errorf("%s does not replay: %+v, %v", task, report.Difference, err)
	}
}

func TestFilesThatAreReadAreNotTheFencesOutput(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.Sandboxes.Agent.Limits.OutputBytes = 100_000
	for name, order := range map[string]string{"read": "#copy large copy", "printed": "#exec cat large"} {
		r.task(name, order, passesIf("true"), "environment/large", strings.Repeat("x", 200_000))
	}
	r.run()
	r.expectNotes("read", "copied")
	r.expect(clerk, "printed", trial.Graded, 1, "of output") // the control
}

func TestAHarnessReadsAndWritesFiles(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.Sandboxes.Agent.Env = must(sandbox.ParseEnv([]string{"DEPLOY"}, lookup))
	picture := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture)
	r.task("bytes", lines("#copy in.png deep/er/out.png", "#look deep/er/out.png"), passesIf("cmp in.png deep/er/out.png"), "environment/in.png", string(picture))
	r.task("modes", lines("#program run echo ran", "echo longer > old; chmod 640 old; ln -s old link", "#write link new", "#write /tmp/note there", "cp /tmp/note ."),
		passesIf(`[ "$(./run) $(cat old note) $(stat -c %a old)" = "ran newthere 640" ] && [ -L link ]`))
	r.task("secret", lines("Go.", "echo $DEPLOY > kept", "#read kept", "#copy kept kept", "#copy kept other", "#copy other other",
		`[ "$(<kept) $(<other)" = "$DEPLOY [secret]" ] && : > whole; rm kept`), passesIf("[ -e whole ]"))
	r.task("mistakes", lines("#read missing", "mkfifo pipe; truncate -s 1G huge; : > locked; chmod 0 locked", "#read locked/below", "#read .", "#read pipe",
		"#write pipe x", "#read /dev/zero", "#read huge", "#read locked", "#write /usr/x x", "#write folder/ x", "rm pipe huge locked"), passesIf("[ ! -e folder ]"))
	r.run()
	for _, task := range []string{"bytes", "modes", "secret", "mistakes"} {
		r.expect(clerk, task, trial.Graded, 1, "")
	}
	r.expectNotes("bytes", "copied", "Done.")
	if !strings.Contains(strings.Join(r.requests, ""), base64.StdEncoding.EncodeToString(picture)) {
		t.Error("the model was not sent the picture")
	}
	if size := len(r.file(clerk, "bytes", "trace.jsonl")); size > 6*len(picture) { // it went by four times, in base64
		t.Errorf("the trace has %d bytes", size)
	}
	r.expectNotes("secret", "[secret]\n", `invalid: cannot write "kept": it holds a secret`, "copied", "copied")
	r.expectNotes("mistakes", `not_found: cannot read "missing": no such file`, "not_found", `invalid: cannot read ".": it is a folder`,
		`invalid: cannot read "pipe": it is a pipe`, `invalid: cannot write "pipe": it is a pipe`, `invalid: cannot read "/dev/zero": it is a device`,
		`too_long: cannot read "huge": it is too large; the limit is 16 MiB`, `invalid: cannot read "locked": permission denied`,
		`invalid: cannot write "/usr/x"`, `invalid: cannot write "folder/": the path ends in a slash`)
}

func TestAHarnessHasOnlyTheFencesFiles(t *testing.T) {
	t.Parallel()
	r, image := newClerkRig(t, clerk), pushed(t, imagetest.Tiny(t))
	outside := filepath.Join(t.TempDir(), "outside")
	must(0, os.WriteFile(outside, []byte("the host's"), 0o666))
	r.task("link", lines("Go.", "ln -s "+outside+" link", "#read link", "#read "+outside, "#write "+outside+" the fence's", "#read link", "rm link"), passesIf("true"))
	r.task("no-programs", lines("Go.", "rm -r /usr/bin/* /srv", "#write /opt/made here", "#read /opt/made"), passesIf("true"), "task.toml", inImage(image))
	r.task("compose", lines("#write /data/note kept", delegate(nil, "cp /data/note /data/copy"), "#read /data/copy"), passesIf("true"),
		"environment/Dockerfile", "FROM "+image, "environment/docker-compose.yaml", "services: {main: {tmpfs: [/data]}}")
	r.task("cheat", lines("Go.", "#write /VERIFIER/reward.txt 1", "#write conftest.py x", "#read ../TESTS/test.sh"), passesIf("true"))
	r.run()
	r.expectNotes("link", "not_found", "not_found", "written", "the fence's")
	if got := string(must(os.ReadFile(outside))); got != "the host's" {
		t.Errorf("the host's file now holds %q", got)
	}
	r.expectNotes("no-programs", "written", "here")
	if got := r.file(clerk, "no-programs", "changes/opt/made"); got != "here" {
		t.Errorf("the change set has %q", got)
	}
	r.expectNotes("compose", "written", "agent after 2", "kept")
	report := r.file(clerk, "cheat", audit.File)
	for _, finding := range []string{audit.FlagNamesOracle, audit.FlagTestConfig, `"/tests/test.sh"`, `"harness"`} {
		if !strings.Contains(report, finding) {
			t.Errorf("the audit lacks %s: %s", finding, report)
		}
	}
}

func TestTheNewEffectsNeedTheirGrantsAndAShellForSubAgents(t *testing.T) {
	t.Parallel()
	r := newClerkRig(t, clerk)
	r.task("task", "Work.", passesIf("true"))
	all := r.Grant
	for _, effect := range []abi.Effect{abi.EffectFiles, abi.EffectAgent} {
		r.Grant = slices.DeleteFunc(slices.Clone(all), func(e abi.Effect) bool { return e == effect })
		if _, err := r.plan(); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("clerk needs the %v effect; pass --grant %[1]v", effect)) {
			t.Errorf("got %v", err)
		}
	}
	r.Harnesses, r.Agents, r.Grant = []string{bare}, []agent.Agent{agent.Command("true")}, all
	var whiteout bytes.Buffer
	layer := tar.NewWriter(&whiteout)
	must(0, layer.WriteHeader(&tar.Header{Name: "usr/bin/.wh.bash"}))
	must(0, layer.Close())
	noBash := imagetest.New(t, v1.Config{}, must(os.ReadFile(imagetest.Tiny(t))), whiteout.Bytes())
	ref := imagetest.Push(t, imagetest.Registry(t), "no-bash", noBash) + "@" + must(noBash.Digest()).String()
	r.task("task", "Work.", passesIf("true"), "task.toml", inImage(ref))
	if _, err := r.plan(); !strings.Contains(fmt.Sprint(err), "add bash to the image, or do not grant agent") {
		t.Errorf("got %v", err)
	}
}
