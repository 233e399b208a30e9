package episode

import (
	"errors"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trial/gateway"
)

// What can end an episode.
const (
	ByAgent      = "agent" // it exited, with whatever status
	ByHarness    = "harness"
	ByTime       = "time"
	ByModelCalls = "model_calls"
	ByTokens     = "tokens"
	ByCost       = "cost"
	ByHooks      = "hooks" // the agent worked without them
	BySetup      = "setup" // of a later step, or of an attempt
	ByLimit      = "limit" // on the fence's memory, processes, disk or output
	ByFault      = "fault"
	ByError      = "error"
)

// Endings lists those constants.
var Endings = []string{ByAgent, ByHarness, ByTime, ByModelCalls, ByTokens, ByCost, ByHooks, BySetup, ByLimit, ByFault, ByError}

// A verdict is what becomes of a trial after its episode.
type verdict string

const (
	gradeWork verdict = "the tests grade the work"
	scoreZero verdict = "`harness_fault`, with a reward of 0"
	noReward  verdict = "`error`, with no reward"
)

// evidence is what is known of an episode once everything in its fence has ended.
type evidence struct {
	cause error
	// exceeded names the fence's limit that was passed, if any.
	exceeded string
	// faulted says that the cause is a fault of the harness's.
	faulted bool
	// neverWorked says that the agent failed before the model, the harness or an earlier step had done anything.
	neverWorked bool
	// inherited says that the set-up ran on the work of an earlier step, or for an attempt.
	inherited bool
}

// An ending is one way in which an episode can end.
type ending struct {
	by      string
	when    string
	verdict verdict
	applies func(evidence) bool
}

// endings is the one place that decides how an episode ended. The first row that applies holds. The last applies to
// everything, so that a cause which nobody foresaw is an error and never a zero. docs/comparing.md shows this table.
var endings = []ending{
	{ByLimit, "the fence passed a limit on memory, processes, disk or output", gradeWork, func(v evidence) bool {
		return v.exceeded != "" && (is[agentExit](v) || errors.Is(v.cause, fence.ErrClosed))
	}},
	{ByError, "the agent could not start, or failed before its first model call and before the harness had acted", noReward, func(v evidence) bool {
		return v.neverWorked
	}},
	{ByAgent, "the agent exited, with any status, and had not given up on the provider", gradeWork, is[agentExit]},
	{ByHooks, "the agent worked without its hooks", gradeWork, causedBy(adapter.ErrNoHooks)},
	{ByHarness, "the harness ended the episode, or adopted an attempt", gradeWork, is[harnessEnd]},
	{ByFault, "the harness trapped, passed a limit or made an invalid decision", scoreZero, func(v evidence) bool {
		return v.faulted
	}},
	{BySetup, "a later step's or an attempt's set-up failed on the work before it", gradeWork, func(v evidence) bool {
		return is[setUpFailure](v) && v.inherited
	}},
	{ByTime, "the episode's own time ran out", gradeWork, causedBy(budget.ErrTime)},
	{ByModelCalls, "`--max-model-calls` was reached", gradeWork, causedBy(budget.ErrCalls)},
	{ByTokens, "`--max-tokens` was reached", gradeWork, causedBy(budget.ErrTokens)},
	{ByCost, "`--max-episode-cost` was reached", gradeWork, causedBy(budget.ErrCost)},
	{ByAgent, "what ran in the fence brought down its first process", gradeWork, func(v evidence) bool {
		return errors.Is(v.cause, fence.ErrClosed) && !errors.Is(v.cause, fence.ErrKilled)
	}},
	{ByError, "anything else, such as the provider's failure, a kill from outside, `--max-cost` or an interrupt", noReward, func(evidence) bool {
		return true
	}},
}

func is[E error](v evidence) bool { return errors.As(v.cause, new(E)) }

func causedBy(cause error) func(evidence) bool {
	return func(v evidence) bool { return errors.Is(v.cause, cause) }
}

func (v evidence) ending() ending {
	return endings[slices.IndexFunc(endings, func(row ending) bool { return row.applies(v) })]
}

// modelIsDown reports whether the cause would end every other episode with this model too.
func (v evidence) modelIsDown() bool {
	outage, ok := errors.AsType[*gateway.Outage](v.cause)
	return ok && outage.Total
}
