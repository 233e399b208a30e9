package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

func TestAZeroIsCheckedOnTheGraderThatGaveIt(t *testing.T) {
	t.Parallel()
	r := newRig(t).withGraders().open()
	r.Reps = 4
	r.task("task", "Work.", passesIf(`[ -f done ] && [ -z "$LACKING" ]`), "solution/solve.sh", ": > done")
	r.join(Player, "w")
	// This one lacks a program, so its host's state differs, and it fails every test in silence.
	m, grading, joined := r.machine("lacking"), make(chan bool, 1), make(chan bool)
	r.employ(r.workerConfig(Grader, "lacking"), func(l *lease, j *job, in, out string) (*outcome, error) {
		if j.Test != nil {
			j.Test.Verifier.Env = []string{"LACKING=1"}
			select {
			case grading <- true:
			default:
			}
			<-joined
		}
		o, err := m.do(l, j, in, out)
		if err == nil {
			o.Verdict.Observed.Host += "-lacking"
		}
		return o, err
	})
	wait := r.start(t.Context())
	receive(t, grading)
	r.join(Grader, "sound")
	until(t, func() bool { return len(r.c.Members()) == 3 })
	close(joined)
	results, summary := wait()
	if summary.Errors() == 0 {
		t.Error("the lacking grader's zeros gave no error")
	}
	for name, got := range results {
		want := trial.Graded
		if strings.HasPrefix(got.Grader, "lacking-") {
			want = trial.Error
		}
		if got.Status != want || want == trial.Graded && *got.Reward != 1 || exists(filepath.Join(r.Out, "oracle", name, "run-1")) {
			t.Errorf("got %+v", got)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestAnInviteIsReplacedOnlyByACoordinatorThatListens(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	file := r.config.Invites[Player]
	working := string(sure(os.ReadFile(file)))
	r.c.conn.Close()
	if err := r.c.invite(Player, file); err == nil || string(sure(os.ReadFile(file))) != working {
		t.Errorf("got %v, and the invite may have changed", err)
	}
}
