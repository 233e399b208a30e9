package harness

import (
	"math/rand/v2"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// MainConversation names the agent's first, and usually only, conversation.
const MainConversation = abi.MainConversation

// Event is what every hook is told, and what every hook can decide.
type Event struct {
	// Turn is the agent's model call that this event belongs to, from 1. It is 0 at start.
	Turn int
	// Elapsed is the episode's time so far.
	Elapsed time.Duration
	// Left is the budget that the agent and the harness's effects still share.
	Left Budget
	// Seed is the same for every harness on one task and repetition of a run.
	Seed uint64
	// Conversation is [MainConversation], unless the agent holds several.
	Conversation string
	// SubAgent says that the conversation is a sub-agent's. Only the tool hooks fire for those.
	SubAgent bool

	decision *abi.Decision
}

// Budget is what an episode may spend.
type Budget struct {
	ModelCalls int
	Tokens     int
	Time       time.Duration
}

var (
	seed   uint64
	random *rand.Rand
)

func newEvent(e *abi.Event) Event {
	seed = e.Seed
	base := Event{
		Turn: int(e.Turn), Elapsed: milliseconds(e.ElapsedMS), Seed: e.Seed, Conversation: e.Conversation, SubAgent: e.SubAgent,
		decision: new(abi.Decision),
	}
	if e.Left != nil {
		base.Left = Budget{int(e.Left.ModelCalls), int(e.Left.Tokens), milliseconds(e.Left.TimeMS)}
	}
	return base
}

func milliseconds(n uint64) time.Duration { return time.Duration(n) * time.Millisecond }

// Note adds a line to the trace. The model never sees it.
func (e *Event) Note(text string) { e.decision.Notes = append(e.decision.Notes, text) }

// End finishes the episode when the hook returns, with this final text. The work so far is graded.
func (e *Event) End(finalText string) { e.decision.End = &finalText }

// Adopt finishes the episode when the hook returns, and has an attempt's workspace and final text graded in place of
// its own. [Event.End] afterwards changes only the text.
func (e *Event) Adopt(a AttemptResult) {
	e.decision.Adopt, e.decision.End = uint32(a.Number), &a.FinalText
}

// Rand returns the episode's random numbers, which follow its seed. Use it in hooks: the functions of math/rand were
// seeded before the harness was copied, so they give every episode the same numbers.
func Rand() *rand.Rand {
	if !sealed {
		panic("Rand follows the episode's seed, so call it in a hook, not in init")
	}
	if random == nil {
		random = rand.New(rand.NewPCG(seed, 1))
	}
	return random
}

// part returns *p, and allocates it on first use, so that a hook that decides nothing sends an empty decision.
func part[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func join(a, separator, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + separator + b
}
