package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A loop is an agent on a provider that enforces its vendor's rules.
type loop struct {
	*rig
	server *providertest.Server
	model  *model.Model
	// reasoning is a text that a request has once for each reply whose reasoning it sends back. It is empty if the model has none.
	reasoning string
	history   []string
}

// longTask is long enough for every provider to cache.
var longTask = user(strings.Repeat("A long task. ", 1400))

// everyProvider runs a test on a model of each format, streamed and not.
func everyProvider(t *testing.T, test func(*testing.T, *loop)) {
	for ref, reasoning := range map[string]string{
		"anthropic/claude-sonnet-5-5":            `"signature":"c2ln`,
		"openai-responses/gpt-6.3-astra":         `"encrypted_content":"gAAA`,
		"gemini/gemini-3.5-flash":                `"thoughtSignature":"YSB0`,
		"openai/gpt-4o":                          "",
		"openrouter/anthropic/claude-sonnet-5.5": "",
	} {
		for name, stream := range map[string]bool{"whole": false, "streamed": true} {
			t.Run(ref+","+name, func(t *testing.T) {
				t.Parallel()
				test(t, newLoop(t, ref, reasoning, stream))
			})
		}
	}
}

func newLoop(t *testing.T, ref, reasoning string, stream bool) *loop {
	server := providertest.Start(t, `rules: [{replies: [`+strings.Repeat("{text: Looking., bash: ls},", 8)+`]}]`)
	m := must(model.Resolve(ref, server.BaseURL(ref), providertest.Getenv))
	r := &rig{t: t, format: wire.Named(m.Format()), stream: stream, config: Config{Model: m, ToolHooks: true}}
	r.start()
	return &loop{rig: r, server: server, model: m, reasoning: reasoning, history: r.format.Encode(longTask)}
}

func (l *loop) ask() (status int, answer string) {
	body := l.format.Compose(l.model.FitDraft(wire.Draft{
		System: "sys", Messages: l.history, Tools: []abi.Tool{{Name: "bash"}, {Name: "view"}},
		Params: abi.ModelParams{Model: l.model.Name}, Cache: true, Stream: l.stream,
	}))
	res, answer := do(l.request(l.format.API().Path(l.model.Name, l.stream), body))
	return res.StatusCode, answer
}

// turn makes one model call with these decisions, answers the reply's calls, and returns the reply as the agent read it.
func (l *loop) turn(before *abi.BeforeModelDecision, after *abi.AfterModelDecision) *wire.Reply {
	l.t.Helper()
	l.decide = func(e *abi.Event) *abi.Decision {
		if e.BeforeModel != nil {
			return &abi.Decision{BeforeModel: before}
		}
		return &abi.Decision{AfterModel: after}
	}
	status, answer := l.ask()
	l.decide = nil
	reply, echo, err := wire.ReadAnswer(l.format, answer)
	if status != http.StatusOK || err != nil || wire.IsObject(answer) == l.stream {
		l.t.Fatalf("got %d, %v: %s (ended: %v)", status, err, answer, l.cause())
	}
	l.history = append(l.history, echo)
	next := responseTo(reply.Message, "output")
	l.history = append(l.history, l.format.Encode(next)...)
	return reply
}

func (l *loop) lastSent() *wire.Request {
	sent := l.server.Requests()
	return must(l.format.Parse(sent[len(sent)-1].Body))
}

func (l *loop) sentTools() (names []string) {
	for _, tool := range l.lastSent().Tools {
		names = append(names, tool.Name)
	}
	return names
}

// expectReasoning expects that the provider has refused nothing, and that its last request had the reasoning of so many replies.
func (l *loop) expectReasoning(replies int) {
	l.t.Helper()
	l.same([]string(nil), l.server.Refusals())
	if got := strings.Count(l.lastSent().Body, l.reasoning); l.reasoning != "" && got != replies {
		l.t.Errorf("the request has the reasoning of %d replies, want %d", got, replies)
	}
}

// denial returns what the agent is told instead of running a call, or "" if it may run it.
func (l *loop) denial(call abi.ToolCall) string {
	if d := must(agentHooks{l.Gateway}.BeforeTool("", &call)); d.Deny != nil {
		return *d.Deny
	}
	return ""
}
