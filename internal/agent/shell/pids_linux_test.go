package shell

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// A step is a command, and what it did.
type step struct {
	Command, Output string
	PID             int
}

// TestMain plays the steps on its input, if it is in a fence.
func TestMain(m *testing.M) {
	if os.Args[0] != fence.Self {
		m.Run()
		return
	}
	var steps []step
	must(0, json.NewDecoder(os.Stdin).Decode(&steps))
	s := must(New(os.Environ(), time.Minute))
	for i, recorded := range steps {
		s.StartNextAt(recorded.PID)
		output, end := s.output(recorded.Command)
		steps[i] = step{recorded.Command, output, end.PID}
	}
	must(0, json.NewEncoder(os.Stdout).Encode(steps))
}

func playInFence(t testing.TB, steps []step) (played []step) {
	f := must(sandbox.Config{}.Start(t.Context(), fence.Spec{Self: true}))
	defer f.Close()
	var out bytes.Buffer
	// The agent may run on a machine with many processors, where Go starts more threads.
	env := []string{"GOMAXPROCS=64", "GORACE=atexit_sleep_ms=0"}
	must(f.Run(t.Context(), fence.Command{Args: []string{fence.Self}, Env: env, Stdin: bytes.NewReader(must(json.Marshal(steps))), Stdout: &out, Stderr: &out}))
	if err := json.Unmarshal(out.Bytes(), &played); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return played
}

const showPIDs = `exec 2>/dev/null; sleep 100 >/dev/null & echo $$ $!; kill -9 $!; wait`

// playTwice records commands that print process ids, and plays all but the first again in another fence.
func playTwice(t testing.TB) (recorded, played []step) {
	// This starts no process, and sleeps on a terminal that nobody types in.
	awaitDrainer := fmt.Sprintf(`while read _ _ _ _ last </proc/loadavg; ((last < $$ + %d)); do read -t 0.02 </dev/ptmx; done; `, drainerPIDs)
	recorded = playInFence(t, []step{
		{Command: `for i in {1..20}; do /bin/true; done`, PID: 5000},
		{Command: showPIDs},
		{Command: `(/bin/true &); head -c 8M /dev/zero | tr '\0' x | fold; sleep 0.01; ` + showPIDs},
		{Command: awaitDrainer + showPIDs},
		{Command: showPIDs},
	})[1:]
	return recorded, playInFence(t, recorded)
}

func TestACommandGetsItsRecordedPIDs(t *testing.T) {
	t.Parallel()
	// On a busy machine, Go now and then starts a thread all the same. BenchmarkRecordedPIDs measures how often.
	recorded, played := playTwice(t)
	for tries := 1; tries < 4 && !slices.Equal(played, recorded); tries++ {
		recorded, played = playTwice(t)
	}
	for i := range recorded {
		if played[i] != recorded[i] {
			t.Errorf("%s printed %q, and had printed %q", played[i].Command, tail(played[i].Output), tail(recorded[i].Output))
		}
	}
	if first := recorded[0]; first.PID < 5020 || !strings.HasPrefix(first.Output, strconv.Itoa(first.PID)+" ") {
		t.Errorf("the recording starts with %+v", first)
	}
	if unaided := playInFence(t, []step{{Command: showPIDs}}); unaided[0] == recorded[0] {
		t.Error("the ids are the same without StartNextAt")
	}
}

func tail(text string) string { return text[max(0, len(text)-12):] }

func BenchmarkRecordedPIDs(b *testing.B) {
	var same, all float64
	for b.Loop() {
		recorded, played := playTwice(b)
		for i := range recorded {
			all++
			if played[i] == recorded[i] {
				same++
			}
		}
	}
	b.ReportMetric(100*same/all, "%same")
}

func TestASlowCommandLeavesNoProcess(t *testing.T) {
	t.Parallel()
	const count = `grep -las 'cavesson-drai[n]' /proc/[0-9]*/cmdline | wc -l`
	played := playInFence(t, []step{{Command: `until [ $(` + count + `) = 1 ]; do sleep 0.1; done`}, {Command: count}})
	if played[0].Output != "" || played[1].Output != "0\n" {
		t.Errorf("the commands did %+v", played)
	}
}

func TestAStateMovesToAnotherShell(t *testing.T) {
	t.Parallel()
	first, second := testShell(t), testShell(t)
	first.env = append(first.env, "odd.name=\xfe")
	first.output(setUp + `; bytes=$'\xff'; g() { echo '` + "\xfd" + `'; }; mkdir $'\xfc'`)
	first.dir += "/\xfc"
	var state State
	must(0, json.Unmarshal(must(json.Marshal(first.State())), &state))
	second.Restore(state)
	got, _ := second.output(`echo "${PWD##*/}" $bytes $(g) $(printenv odd.name); cd ..; ` + probe)
	if want := "\xfc \xff \xfd \xfe\n" + probed; got != want {
		t.Errorf("the second shell printed %q, want %q", got, want)
	}
}

func BenchmarkSkipPID(b *testing.B) {
	for b.Loop() {
		skipPID()
	}
}
