package episode

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// Events is the agent's own account of an episode, beside the gateway's.
type Events struct {
	adapter.Events
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// Mismatches says where the two differ. They are compared only if the agent exited by itself.
	Mismatches []string `json:"mismatches,omitempty"`
}

const maxModels = 8

// readEvents returns nil if the agent printed no event stream.
func (e *episode) readEvents() *Events {
	file, err := os.Open(filepath.Join(e.out, EventsFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	told := e.Agent.Events(file)
	told.Failure, told.Models = e.excerpt(told.Failure), told.Models[:min(len(told.Models), maxModels)]
	for i, name := range told.Models {
		told.Models[i] = e.excerpt(name)
	}
	told.FinalText = e.Secrets.Text(strings.TrimSpace(told.FinalText[:min(len(told.FinalText), maxOutput)]))
	return &Events{Events: told, InputTokens: told.Usage.InputTokens, OutputTokens: told.Usage.OutputTokens}
}

func (e *episode) excerpt(content string) string {
	return text.EscapeLine(fmt.Sprintf("%.300s", e.Secrets.Redact(content)))
}

// check lets the agent count anything from what its main conversation got to all that the episode spent.
func (v *Events) check(r gateway.Record, spent budget.Usage) {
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
	count := func(kind string, told, least, most int64) {
		if v.Terminal && v.Failure == "" && !r.Estimated && (told < least || told > most) {
			differs("the stream counts %d %s tokens, and the gateway %d, of which %d were the main agent's", told, kind, most, least)
		}
	}
	count("input", v.InputTokens, r.Delivered.InputTokens, spent.InputTokens)
	count("output", v.OutputTokens, r.Delivered.OutputTokens, spent.OutputTokens)
}

// explainExit is empty only for an agent that finished its task: an exit status of 0 does not show that.
func (e *episode) explainExit(exit agentExit, events *Events, r gateway.Record) string {
	var why string
	switch {
	case events != nil && events.Failure != "":
		why = events.Failure
	case exit != 0:
		log := strings.TrimSpace(e.stderr.String())
		why = cmp.Or(e.excerpt(log[strings.LastIndexByte(log, '\n')+1:]), r.Failure)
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

// neverWorked reports whether the agent failed before the model, the harness or an earlier step had acted. Only the
// set-up can be to blame for that.
func (e *episode) neverWorked(cause error, r gateway.Record, spent budget.Usage) bool {
	if spent.ModelCalls > 0 || e.meddled.Load() || e.Task.Before.Entries != nil || e.Agent.SolutionDir() != "" {
		return false
	}
	exit, exited := errors.AsType[agentExit](cause)
	switch {
	case !exited:
		return errors.Is(cause, adapter.ErrNoHooks)
	case e.Agent.PrintsEvents() || e.Agent.Name == agent.Builtin.Name:
		return true
	}
	return exit == exitNotExecutable || exit == exitNotFound || r.Failure != "" // a command may need no model
}

// setUpAdvice adds the next step to the reason why an agent never worked.
func (e *episode) setUpAdvice(reason string) error {
	if e.Agent.PrintsEvents() {
		return e.Agent.SetUpFailure(reason)
	}
	return fmt.Errorf("%s; the agent never got to a model call, so check how it is started", reason)
}
