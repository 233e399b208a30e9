package run

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// faults brings a provider's and a machine's failures on a run, at random points.
type faults struct {
	*rig
	script    *script.Script
	interrupt context.CancelFunc

	mu      sync.Mutex
	random  *rand.Rand
	rate    float64
	burst   int // requests that are still to meet the latest fault
	current func(http.ResponseWriter, *http.Request)
	met     int
}

var vocabulary = strings.Fields(`the a your request account key model budget region tool context token limit policy invalid
	unsupported exceeded expired missing upstream proxy error failed not is was too many long try later <b> "quoted" 請求`)

func (f *faults) words() string {
	words := make([]string, 1+f.random.IntN(8))
	for i := range words {
		words[i] = vocabulary[f.random.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

func (f *faults) errorBody() string {
	shapes := []string{`{"error":{"message":%q,"type":"invalid_request_error"}}`, `{"error":%q}`, `{"detail":%q}`, `<html>%s</html>`, "%s"}
	return fmt.Sprintf(shapes[f.random.IntN(len(shapes))], f.words())
}

var finishField = regexp.MustCompile(`"(finish_reason|stop_reason|finishReason)":"\w+"|"(status)":"completed"`)

// draw picks a fault.
func (f *faults) draw() func(http.ResponseWriter, *http.Request) {
	statuses := []int{200, 301, 400, 400, 400, 401, 402, 403, 404, 408, 409, 418, 422, 429, 500, 502, 503, 529}
	status, body, finish, share := statuses[f.random.IntN(len(statuses))], f.errorBody(), f.words(), f.random.Float64()
	spoil := func(change func(string) string) func(http.ResponseWriter, *http.Request) {
		return func(w http.ResponseWriter, req *http.Request) {
			whole := httptest.NewRecorder()
			f.script.ServeHTTP(whole, req)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			fmt.Fprint(w, change(whole.Body.String()))
		}
	}
	switch f.random.IntN(14) {
	case 0:
		return func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	case 1, 2:
		return spoil(func(reply string) string { return reply[:int(share*float64(len(reply)))] })
	case 3, 4: // the reply would end the work if it were believed
		return func(w http.ResponseWriter, req *http.Request) {
			format := wire.At(req.URL.Path)
			reply := format.WriteReply(&wire.Request{Stream: true}, &wire.Reply{Message: abi.Message{Role: abi.RoleAssistant, Text: "I will"}})
			fmt.Fprint(w, finishField.ReplaceAllString(reply, `"$1$2":`+strconv.Quote(finish)))
		}
	case 5:
		return func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }
	case 6:
		interrupt := f.interrupt
		return spoil(func(reply string) string {
			time.AfterFunc(time.Duration(share*float64(50*time.Millisecond)), interrupt)
			return reply
		})
	case 7:
		return spoil(func(reply string) string { killFences(); return reply })
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (f *faults) inject(w http.ResponseWriter, req *http.Request) bool {
	f.mu.Lock()
	if f.burst == 0 && f.random.Float64() < f.rate {
		f.current, f.burst = f.draw(), []int{1, 1, 1, 2, 5}[f.random.IntN(5)]
		f.met++
	}
	fault, due := f.current, f.burst > 0
	f.burst = max(f.burst-1, 0)
	f.mu.Unlock()
	if due {
		fault(w, req)
	}
	return due
}

// cutPower empties some files of the trials that are yet to be graded, as a power cut can.
func (f *faults) cutPower() {
	for _, journal := range must(filepath.Glob(filepath.Join(f.Out, "trials", "*/*/*", trial.JournalFile))) {
		_ = filepath.WalkDir(filepath.Dir(journal), func(path string, entry fs.DirEntry, _ error) error {
			if entry.Type().IsRegular() && entry.Name() != trial.ResultFile && f.random.IntN(4) == 0 {
				return os.Truncate(path, 0)
			}
			return nil
		})
	}
}

// killFences kills this process's children. A test that calls it must not run in parallel, so that they are its own fences.
func killFences() {
	for _, file := range must(filepath.Glob("/proc/[0-9]*/status")) {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
			_ = must(os.FindProcess(must(strconv.Atoi(strings.Split(file, "/")[2])))).Kill()
		}
	}
}

var faultSeeds = flag.Uint64("fault-seeds", 4, "how many seeds the test of random faults tries")

func TestEveryRewardIsTheTrueOneWhateverFails(t *testing.T) {
	for seed := range *faultSeeds {
		provider := wire.Formats[seed%4].API().Name
		t.Run(fmt.Sprint(seed, "-", provider), func(t *testing.T) { runWithFaults(t, seed, provider) })
	}
}

func runWithFaults(t *testing.T, seed uint64, provider string) {
	f := &faults{rig: newRig(t, runfolder.Bare, puppet), random: rand.New(rand.NewPCG(seed, 0))}
	f.provider, f.Resume, f.Reps, f.ShareReplies, f.serve = provider, true, 2, seed%3 == 0, f.inject
	f.Retry = gateway.RetryPolicy{First: time.Millisecond, Down: 5 * time.Millisecond, Outage: 5 * time.Millisecond, Silent: 10 * time.Millisecond}
	const test = "if grep -qx right answer; then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
	truth := map[string]float64{"right": 1, "wrong": 0}
	for name := range truth {
		f.task(name, "steer "+name, test) // which the puppet edits, so that its rejections need a control
		f.plays("steer "+name, "echo right > answer", "mv answer draft", "echo "+name+" > answer")
	}
	f.script = must(script.Parse(must(json.Marshal(map[string]any{"rules": f.rules}))))

	for round := 0; ; round++ {
		ctx, interrupt := context.WithCancel(t.Context())
		run := f.create()
		f.mu.Lock()
		f.rate, f.interrupt = 0.15, interrupt
		if round >= 2 {
			f.rate, f.burst = 0, 0
			run.plan.Retry.Silent = time.Minute
		}
		f.mu.Unlock()
		summary, _ := run.Execute(ctx, func(result *trial.Result) {
			if result.Reward != nil && (*result.Reward != truth[result.Task] || result.Reason != "") {
				t.Errorf("%s on %s got %v: %s", result.Harness, result.Task, *result.Reward, result.Reason)
			}
		})
		interrupt()
		f.close()
		if summary.Left+summary.Errors() == 0 {
			break
		}
		if round >= 2 {
			t.Fatalf("with nothing failing, a resume left %+v", summary)
		}
		f.mu.Lock()
		f.cutPower()
		f.mu.Unlock()
	}
	results := 0
	for result, err := range must(runfolder.Open(f.Out)).Results() {
		results++
		if err != nil || result.Reward == nil || *result.Reward != truth[result.Task] {
			t.Errorf("stored: %+v, %v", result, err)
		}
	}
	if results != 8 || f.met == 0 {
		t.Errorf("%d results, after %d faults", results, f.met)
	}
}
