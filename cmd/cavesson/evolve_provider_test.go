//go:build linux && tools

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// hintSlots is how many places the seed has for a hint. They lie far enough apart for any two changes to merge.
const hintSlots = 150

// hintedSeed returns a harness that gives the agent its odd hints at the start, and its even ones at the first stop, where they branch.
func hintedSeed() string {
	var slots strings.Builder
	for n := range hintSlots {
		fmt.Fprintf(&slots, "# before %d\n# slot %d\n# after %d\n\n", n, n, n)
	}
	return "from cavesson import harness\n\nHINTS = []\n\n" + slots.String() + `
late = [f"hint-{n}" for n in HINTS if n % 2 == 0]


@harness.on_start
def early(start):
    start.append_system(" ".join(["Work."] + [f"hint-{n}" for n in HINTS if n % 2 == 1]))


@harness.on_stop
def again(stop):
    if late:
        stop.continue_with(" ".join(late))
        late.clear()
`
}

// A nightProvider plays the agent's model and the proposer's. What it says depends only on the request, but each reply has a number
// of its own, by which a test finds out what became of it.
type nightProvider struct {
	// anySlot has the proposer pick its slot by chance. Proposals that start together see one history, and would all pick the same.
	anySlot bool

	mu       sync.Mutex
	answered int
	// outages has, by the number of answers so far, how many requests fail next. down makes all fail.
	outages map[int]int
	down    bool
	failed  int
	// Once it has given upTo answers, unless that is 0, it leaves all requests waiting. holdsProposer does that to the proposer's,
	// and holdsTest to the last of each trial of one test task.
	upTo, waiting            int
	holdsProposer, holdsTest bool
	// byProposer has the numbers of the proposer's replies.
	byProposer []int
}

func (p *nightProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a request that a kill cut short does not parse
	format := wire.At(r.URL.Path)
	request, err := wire.ParseAt(format, r.URL.Path, string(body))
	if err != nil {
		return
	}
	isProposer := request.Model == "proposer"
	endsTest := strings.Contains(request.Body, "Do task 41") && strings.Contains(request.Body, "rm -f done")
	number, status := p.admit(isProposer, endsTest)
	switch status {
	case http.StatusOK:
	case 0:
		<-r.Context().Done()
		return
	case http.StatusBadGateway:
		panic(http.ErrAbortHandler) // drops the connection
	default:
		http.Error(w, "try later", status)
		return
	}
	reply := &wire.Reply{Message: work(request)}
	if isProposer {
		reply.Message = p.propose(request)
	}
	reply.Message.Text += fmt.Sprintf(" (reply %d)", number)
	reply.Usage.InputTokens, reply.Usage.OutputTokens = 900, 100
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, format.WriteReply(request, reply)) // its client may have been killed
}

// admit returns a request's status, which is 0 if it must wait for ever, and the number of its reply if it gets one.
func (p *nightProvider) admit(isProposer, endsTest bool) (number, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.upTo > 0 && p.answered >= p.upTo || isProposer && p.holdsProposer || endsTest && p.holdsTest:
		p.waiting++
		return 0, 0
	case p.down || p.outages[p.answered] > 0:
		p.outages[p.answered]--
		p.failed++
		return 0, []int{http.StatusServiceUnavailable, http.StatusBadGateway, http.StatusTooManyRequests}[p.failed%3]
	}
	p.answered++
	if isProposer {
		p.byProposer = append(p.byProposer, p.answered)
	}
	return p.answered, http.StatusOK
}

func (p *nightProvider) set(change func(*nightProvider)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p)
}

func (p *nightProvider) answers() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered
}

// isAsked reports whether a request has been left waiting.
func (p *nightProvider) isAsked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting > 0
}

// printsADuration is a command whose output differs each time, as that of most test runners does.
const printsADuration = `echo "took $RANDOM ms"`

var (
	hintPattern      = regexp.MustCompile(`hint-(\d+)`)
	taskPattern      = regexp.MustCompile(`Do task (\d+)`)
	candidatePattern = regexp.MustCompile(`(?m)^c\d+$`)
)

// work is the agent's model. It passes a task if its hints are worth more than that task's difficulty.
func work(r *wire.Request) abi.Message {
	task := taskPattern.FindStringSubmatch(r.Body)
	results := r.Messages[len(r.Messages)-1].ToolResults
	switch {
	case task == nil || len(results) > 0 && !strings.Contains(results[0].Output, "took"):
		return abi.Message{Role: abi.RoleAssistant, Text: "Done."}
	case len(results) == 0:
		return running(r, printsADuration)
	}
	skill := 0
	for _, hint := range hintPattern.FindAllStringSubmatch(r.Body, -1) {
		n, _ := strconv.Atoi(hint[1])
		skill += []int{-1, 1, 1, 0, 0, -1, 0}[n%7]
	}
	if difficulty, _ := strconv.Atoi(task[1]); skill > difficulty%10 {
		return running(r, "touch done")
	}
	return running(r, "rm -f done")
}

// propose is the proposer's model. It reads the history, fills the next slot, and checks and tries its draft.
func (p *nightProvider) propose(r *wire.Request) abi.Message {
	var results []abi.ToolResult
	for _, m := range r.Messages {
		results = slices.Concat(results, m.ToolResults)
	}
	switch len(results) {
	case 0:
		return running(r, "ls /history; ls -l; find /history /overview /records -type f | sort | xargs cat | cksum; "+printsADuration)
	case 1:
		slot := len(candidatePattern.FindAllString(results[0].Output, -1))
		if p.anySlot {
			slot = rand.N(hintSlots)
		}
		return running(r, fmt.Sprintf("sed -i 's/^# slot %d$/HINTS.append(%d)/' harness.py", slot, slot))
	case 2:
		return calling(r, "check_draft", "{}")
	case 3:
		return calling(r, "try_draft", `{"tasks":["t10"]}`)
	}
	return abi.Message{Role: abi.RoleAssistant, Text: "A hint should help."}
}

func running(r *wire.Request, command string) abi.Message {
	return calling(r, "bash", `{"command":`+wire.Quote(command)+`}`)
}

func calling(r *wire.Request, tool, arguments string) abi.Message {
	call := abi.ToolCall{ID: fmt.Sprint("call_", len(r.Messages)), Name: tool, Arguments: arguments}
	return abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{call}}
}
