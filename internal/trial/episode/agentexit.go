package episode

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Events is what the agent's own event stream says about an episode.
type Events struct {
	adapter.Events
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// Mismatches lists how the agent's event stream differs from what the gateway saw. It is set only if the agent exited by itself.
	Mismatches []string `json:"mismatches,omitempty"`
}

const maxModels = 8

// readEvents reads the agent's event stream, bounded and without secrets. It returns nil if there is none.
func (e *episode) readEvents() *Events {
	file, err := os.Open(filepath.Join(e.out, EventsFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	events := e.Agent.Events(file)
	events.Failure = e.excerpt(events.Failure)
	events.Models = events.Models[:min(len(events.Models), maxModels)]
	for i, name := range events.Models {
		events.Models[i] = e.excerpt(name)
	}
	events.FinalText = e.Secrets.Text(strings.TrimSpace(events.FinalText[:min(len(events.FinalText), maxOutput)]))
	return &Events{Events: events, InputTokens: events.Usage.InputTokens, OutputTokens: events.Usage.OutputTokens}
}

func (e *episode) excerpt(content string) string {
	return text.EscapeLine(fmt.Sprintf("%.300s", e.Secrets.Redact(content)))
}

func (e *episode) lastLine(log *secret.Log) string {
	output := strings.TrimSpace(log.String())
	return e.excerpt(output[strings.LastIndexByte(output, '\n')+1:])
}

// compare fills in Mismatches by checking the agent's event stream against the gateway's record. A token count is accepted if it lies
// between the main conversation's and the whole episode's.
func (v *Events) compare(r gateway.Record, spent budget.Usage) {
	if v == nil {
		return
	}
	differs := func(format string, args ...any) { v.Mismatches = append(v.Mismatches, fmt.Sprintf(format, args...)) }
	for _, name := range v.Models {
		if len(r.Models) > 0 && !slices.Contains(r.Models, name) {
			differs("the stream names the model %q, which never answered", name)
		}
	}
	if !v.Terminal {
		differs("the stream has no terminal event")
	}
	count := func(kind string, counted, least, most int64) {
		if v.Terminal && v.Failure == "" && !r.Estimated && (counted < least || counted > most) {
			differs("the stream counts %d %s tokens, and the gateway %d, of which %d were the main agent's", counted, kind, most, least)
		}
	}
	count("input", v.InputTokens, r.Delivered.InputTokens, spent.InputTokens)
	count("output", v.OutputTokens, r.Delivered.OutputTokens, spent.OutputTokens)
}

// explainExit says why the agent did not finish its task, or returns "" if it did. An agent can fail and still exit with 0.
func (e *episode) explainExit(exit agentExit, events *Events, r gateway.Record) string {
	var why string
	switch {
	case events != nil && events.Failure != "":
		why = events.Failure
	case exit != 0:
		why = cmp.Or(e.lastLine(e.stderr), r.Failure)
	case r.Failure != "":
		why = r.Failure
	case events != nil && !events.Terminal:
		why = "its event stream has no terminal event"
	case events != nil && r.Stops == 0:
		why = "its stop hook never arrived"
	default:
		return ""
	}
	return strings.TrimSuffix(exit.Error()+": "+why, ": ")
}

// The statuses with which a shell says that it could not start a program.
const (
	exitNotExecutable agentExit = 126
	exitNotFound      agentExit = 127
)

func (e agentExit) neverStarted() bool { return e == exitNotExecutable || e == exitNotFound }

// neverWorked reports whether the agent failed before the model, the harness or an earlier step had acted. Only the way in
// which the agent is installed or started can be to blame for that.
func (e *episode) neverWorked(cause error, r gateway.Record, spent budget.Usage) bool {
	if spent.ModelCalls > 0 || e.harnessActed.Load() || e.Task.hasEarlierWork() || e.Agent.SolutionDir() != "" {
		return false
	}
	exit, exited := errors.AsType[agentExit](cause)
	switch {
	case !exited:
		return errors.Is(cause, adapter.ErrNoHooks)
	case e.Agent.AlwaysCallsModel():
		return true
	}
	return exit.neverStarted() || r.Failure != "" // a command may do its work without a model
}

// setUpAdvice returns the error for an agent that failed before its first model call: the reason, and what the user should check.
func (e *episode) setUpAdvice(reason string) error {
	if e.Agent.PrintsEvents() {
		return e.Agent.SetUpFailure(reason)
	}
	return fmt.Errorf("%s; the agent never got to a model call, so check how it is started", reason)
}
