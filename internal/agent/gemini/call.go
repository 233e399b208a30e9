package gemini

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

// A call is one that the model made. Hook messages name no call, so they are paired with these by their arguments.
type call struct {
	abi.ToolCall
	subAgent string

	// The rest belongs to the session's lock.
	stage stage
	input string // the arguments that it runs with
	began time.Time
	edit  edit
}

type stage int

const (
	proposed stage = iota
	begun
	ended
)

func progress(calls []*call) (sum stage) {
	for _, c := range calls {
		sum += c.stage
	}
	return sum
}

// advance moves on the call at this stage that is most like a message's. If there is none, it returns one without an id.
func (s *session) advance(name, input string, from stage) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, best := &call{began: time.Now()}, -1
	for _, calls := range slices.Backward(s.open) { // an old reply may be one that the agent dropped
		for _, c := range calls {
			if c.stage != from || c.Name != name || best == identical {
				continue
			}
			if like := likeness(c.input, input); like > best {
				found, best = c, like
			}
		}
	}
	found.stage++
	return found
}

const identical = math.MaxInt

// likeness counts the arguments on which two calls agree, since some tools tidy theirs before the hook.
func likeness(a, b string) (n int) {
	var x, y adapter.Object
	_, _ = json.Unmarshal([]byte(a), &x), json.Unmarshal([]byte(b), &y) // anything else has no arguments
	for key, value := range x {
		if other, ok := y[key]; ok && reflect.DeepEqual(value, other) {
			n++
		}
	}
	if n == len(x) && n == len(y) {
		return identical
	}
	return n
}

// An edit changes a result on its way to the model. Gemini CLI's hooks can replace one only with an error, and what
// they add is escaped.
type edit struct {
	abi.AfterToolDecision
	denied, answered bool
}

func (e edit) apply(r abi.ToolResult) abi.ToolResult {
	r.Output = history.Output(r.Output, &e.AfterToolDecision)
	r.IsError = e.denied || r.IsError && !e.answered
	return r
}
