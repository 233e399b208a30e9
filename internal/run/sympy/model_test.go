//go:build data

package sympy

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// An episode is a line of sympy-episodes.jsonl.gz.
type episode struct {
	Task  string
	Turns []turn
}

type turn struct {
	Command string
	Prompt  int      `json:"prompt_tokens"`
	Cached  int      `json:"cached_tokens"`
	Output  int      `json:"completion_tokens"`
	Cost    *float64 `json:"cost_usd"`
}

// prices are the dollars for a million tokens at which the episodes were recorded. The product is given them, as it is for any provider.
const prices = "openai/recorded: {input: 2, cache_read: 0.2, output: 12}"

func (t turn) dollars() float64 {
	return (2*float64(t.Prompt-t.Cached) + 0.2*float64(t.Cached) + 12*float64(t.Output)) / 1e6
}

// readEpisodes returns the episodes in the data's folder. It checks that our prices give each recorded cost.
func readEpisodes(t testing.TB) (all []episode) {
	file, err := os.Open(filepath.Join(os.Getenv("CAVESSON_DATA"), "sympy-episodes.jsonl.gz"))
	if err != nil {
		t.Fatalf("%v; run `make test-data DATA=FOLDER` or `make bench-sympy DATA=FOLDER`", err)
	}
	defer file.Close()
	for lines := json.NewDecoder(must(gzip.NewReader(file))); lines.More(); {
		var e episode
		must(0, lines.Decode(&e))
		for i, turn := range e.Turns {
			if turn.Cost != nil && math.Abs(*turn.Cost-turn.dollars()) > 1e-9 {
				t.Fatalf("turn %d of %s cost $%v, but our prices give $%v", i+1, e.Task, *turn.Cost, turn.dollars())
			}
		}
		all = append(all, e)
	}
	return all
}

// A bill is what the model was asked for, in dollars.
type bill struct {
	total float64
	// afterAct has, by candidate, the cost of the requests that show its act. Those are its turns from its first act on, and the least
	// that it can pay. They are found by their text alone, so they owe nothing to the product's own idea of where a candidate acts.
	afterAct map[string]float64
}

// A model is a provider that plays each episode's commands in order, whatever they print, and reports their recorded tokens.
type model struct {
	episodes []episode

	mu   sync.Mutex
	bill bill
}

// takeBill returns the bill since the last call.
func (m *model) takeBill() bill {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.bill
	m.bill = bill{afterAct: map[string]float64{}}
	return taken
}

// callID finds a call's number. The last in a request gives the turn, even if a harness has dropped earlier messages.
var callID = regexp.MustCompile(`"recorded_call_(\d+)"`)

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	i := slices.IndexFunc(m.episodes, func(e episode) bool { return bytes.Contains(body, []byte(instruction(e))) })
	if err != nil || i < 0 {
		http.Error(w, "the request names no episode", http.StatusBadRequest)
		return
	}
	turns, done := m.episodes[i].Turns, 0
	if ids := callID.FindAllSubmatch(body, -1); ids != nil {
		done = must(strconv.Atoi(string(ids[len(ids)-1][1])))
	}
	// The recorded agent stops with a command, and ours with a reply. That reply, and any after a refused stop, reads a cached prompt.
	last := turns[len(turns)-1]
	next := turn{Prompt: last.Prompt + last.Output, Cached: last.Prompt, Output: 10}
	message, finish := `"content": "Done."`, "stop"
	if done < len(turns) {
		next, finish = turns[done], "tool_calls"
		arguments := must(json.Marshal(map[string]string{"command": next.Command}))
		message = fmt.Sprintf(`"content": null, "tool_calls": [{"id": "recorded_call_%d", "type": "function", "function": {"name": "bash", "arguments": %s}}]`,
			done+1, must(json.Marshal(string(arguments))))
	}
	m.charge(body, next.dollars())
	time.Sleep(*modelDelay)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id": "1", "object": "chat.completion", "created": 1, "model": "recorded",
		"choices": [{"index": 0, "finish_reason": %q, "message": {"role": "assistant", %s}}],
		"usage": {"prompt_tokens": %d, "prompt_tokens_details": {"cached_tokens": %d}, "completion_tokens": %d, "total_tokens": %d}}`,
		finish, message, next.Prompt, next.Cached, next.Output, next.Prompt+next.Output)
}

func (m *model) charge(request []byte, dollars float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bill.total += dollars
	for _, c := range candidates {
		if bytes.Contains(request, []byte(c.mark)) {
			m.bill.afterAct[c.name()] += dollars
		}
	}
}
