//go:build peers && linux

package bench

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// BenchmarkLongEpisode runs one episode under a harness that has every hook, and then has each reader open it. It fails
// if a command, a hook call or a message is lost.
func BenchmarkLongEpisode(b *testing.B) {
	cavesson, harness := buildCavesson(b), filepath.Join(b.TempDir(), "everyhook.wasm")
	prepare(b, cavesson, "build", "testdata/everyhook", "-o", harness)
	for _, turns := range []int{200, 2000} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			for b.Loop() {
				longEpisode(b, cavesson, harness, turns)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func longEpisode(b *testing.B, cavesson, harness string, turns int) {
	model := &counter{commands: turns - 1}
	server := httptest.NewServer(model)
	defer server.Close()
	out := filepath.Join(b.TempDir(), "out")
	trial := out + "/trials/everyhook/task/1"
	use := func(want string, args ...string) {
		cmd := exec.Command(cavesson, append(args, "--json")...)
		cmd.Env = append(os.Environ(), madeUpKey)
		c, output, err := costOf(cmd)
		if err != nil || !bytes.Contains(output, []byte(want)) {
			b.Fatalf("want %s; got %v\n%s", want, err, output)
		}
		b.ReportMetric(c.wall, args[0]+"-ms")
		b.ReportMetric(c.cpu, args[0]+"-cpu-ms")
		b.ReportMetric(c.memory, args[0]+"-MiB")
	}
	use(`"reward": 1,`, "run", "--harness", harness, "--tasks", writeTask(b, model.commands), "--out", out,
		"--model", "openai/m", "--base-url", server.URL+"/v1", "--max-model-calls", strconv.Itoa(turns), "--timeout", "1h")
	use(fmt.Sprintf(`"events": %d,`, 4*turns), "replay", trial)
	use(`"trials": 1,`, "report", out, "-o", filepath.Join(b.TempDir(), "report"))
	use("everyhook", "compare", out)

	calls, last := model.take()
	trace := must(os.ReadFile(trial + "/trace.jsonl"))
	reminders := (turns - 1) / 100 // the reminders that the harness added before the last request
	counted := fmt.Sprint("counted ", turns, 2*turns-1+reminders, turns, turns-1, turns-1, 1)
	if edits := bytes.Count(last, []byte(`result `)); len(calls) != turns || edits != turns-1 || !bytes.Contains(trace, []byte(counted)) {
		b.Fatalf("%d model calls, of which the last had %d edited results; want %q in %s", len(calls), edits, counted, trace[len(trace)-500:])
	}
	b.ReportMetric(float64(len(trace)/turns), "trace-B/turn")
	b.ReportMetric(float64(len(last))/1000, "last-request-KB")
	b.ReportMetric(ms(calls[50].Sub(calls[0]))/50, "early-turn-ms")
	b.ReportMetric(ms(calls[turns-1].Sub(calls[turns-51]))/50, "late-turn-ms")
}
