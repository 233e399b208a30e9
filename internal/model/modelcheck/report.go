package modelcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A Report is the result of a check, as `cavesson doctor --model` prints it.
type Report struct {
	Model   string `json:"model"`
	Address string `json:"address"`
	// Format names the wire format in which the last request was sent.
	Format string `json:"format"`
	// OK is true if an agent can work on the model. If not, Problem and Advice say why, and what to do.
	OK      bool   `json:"ok"`
	Problem string `json:"problem,omitempty"`
	Advice  string `json:"advice,omitempty"`
	// Findings lists what the test call showed, by topic. It is empty if the model did not answer.
	Findings []Finding `json:"findings"`
	// Usage is the test call's token counts, and Price the model's rates. Each is null if it is unknown.
	Usage      *budget.Usage `json:"usage"`
	Price      *price.Price  `json:"price"`
	Traits     price.Traits  `json:"traits"`
	DurationMS int64         `json:"duration_ms"`
}

// A Finding is what the test call showed on one topic: format, tools, effort, caching, usage, price, context or retirement.
type Finding struct {
	Topic string `json:"topic"`
	// Warning is true if the user should act on the finding.
	Warning bool   `json:"warning"`
	Text    string `json:"text"`
}

func (c *check) newReport() *Report {
	m := c.model
	return &Report{Model: m.Ref, Address: m.Origin(), Format: m.Format(), OK: true, Findings: []Finding{}, Price: m.Price, Traits: m.Traits}
}

func (r *Report) note(topic, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Topic: topic, Text: fmt.Sprintf(format, args...)})
}

func (r *Report) warn(topic, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Topic: topic, Warning: true, Text: fmt.Sprintf(format, args...)})
}

// fail marks the check as failed. It replaces any earlier problem, so callers report the most fundamental problem last.
func (r *Report) fail(problem, advice string) { r.OK, r.Problem, r.Advice = false, problem, advice }

func (c *check) addFindings(r *Report, reply *wire.Reply) {
	if reply.Usage.Tokens() > 0 {
		usage := c.model.Priced(reply.Usage)
		if reply.Cost != nil {
			usage = usage.WithCost(*reply.Cost)
		}
		usage.ModelCalls = 1
		r.Usage = &usage
	}
	c.reportFormat(r)
	reportTools(r, reply)
	c.reportEffort(r)
	reportCaching(r, reply.Usage)
	reportUsage(r, reply.Usage)
	c.reportPrice(r, reply)
	reportContext(r, reply)
	switch day := r.Traits.Retires; {
	case r.Traits.Retired(time.Now()):
		r.warn("retirement", "it was listed to retire on %s; choose a current model", day)
	case day != "":
		r.warn("retirement", "it is listed to retire on %s", day)
	}
}

func (c *check) reportFormat(r *Report) {
	text := fmt.Sprintf("%s (%s)", wire.Named(r.Format).API().Title, r.Format)
	if c.usesResponses {
		text += ", since the server takes no tools in Chat Completions; a run moves there too"
	}
	r.note("format", "%s", text)
}

func reportTools(r *Report, reply *wire.Reply) {
	called := slices.ContainsFunc(reply.Message.ToolCalls, func(call abi.ToolCall) bool {
		return call.Name == tool.Name && wire.IsObject(call.Arguments)
	})
	const serverAdvice = "choose a model that can call tools, and on a server of your own turn its tool calling on"
	switch {
	case reply.MalformedCall || !called && len(reply.Message.ToolCalls) > 0:
		r.fail("the model's tool call is malformed", serverAdvice)
	case reply.Finish == abi.FinishOther || !called && reply.Finish == abi.FinishDone && reply.Size == 0:
		r.fail(fmt.Sprintf("the reply is empty or unfinished, with the finish reason %.100q", reply.FinishReason),
			"try again, and then look at the server's log or the provider's status")
	case called:
		r.note("tools", "the model called the tool")
		return
	case reply.Finish == abi.FinishLength:
		r.fail(fmt.Sprintf("the reply was cut before any tool call, with %d tokens allowed", maxOutput),
			"give the server a larger context, or choose a model that thinks less")
	case reply.Finish == abi.FinishRefused:
		r.fail("the model or the provider's filter refused a harmless request", "check the account's content filter")
	default:
		r.fail(fmt.Sprintf("the model did not call the tool, and said %.200q", reply.Message.Text), serverAdvice)
	}
	r.warn("tools", "no usable call")
}

func (c *check) reportEffort(r *Report) {
	switch t := r.Traits; {
	case c.effortRefused != "":
		r.warn("effort", "refused: %s; for harnesses that set one, give the model `reasoning: none` in --prices", c.effortRefused)
	case t.Reasoning == price.NoReasoning:
		r.note("effort", "the model takes none, so a harness's effort is left out")
	case t.Reasoning == price.ByBudget:
		r.note("effort", "accepted, as a budget of thinking tokens")
	case len(t.Efforts) > 0:
		r.note("effort", "accepted; the model takes %s", strings.Join(t.Efforts, ", "))
	default:
		r.note("effort", "accepted, though a server may ignore it")
	}
}

func reportCaching(r *Report, u budget.Usage) {
	switch {
	case u.CachedTokens > 0:
		r.note("caching", "works: %d tokens were read from the cache", u.CachedTokens)
	case u.CacheWriteTokens > 0:
		r.note("caching", "works: %d tokens were written to the cache", u.CacheWriteTokens)
	default:
		r.note("caching", "none reported; where a provider caches by itself, the same command run again shows it")
	}
}

func reportUsage(r *Report, u budget.Usage) {
	if u.InputTokens == 0 || u.OutputTokens == 0 {
		r.warn("usage", "%d input and %d output tokens reported; a run estimates what is missing, at four bytes a token", u.InputTokens, u.OutputTokens)
		return
	}
	r.note("usage", "%d input and %d output tokens", u.InputTokens, u.OutputTokens)
}

func (c *check) reportPrice(r *Report, reply *wire.Reply) {
	switch {
	case reply.Cost != nil && (r.Price != nil || c.model.ReportsCost()):
		r.note("price", "this call cost %v, as the provider reports", *reply.Cost)
	case reply.Cost != nil:
		r.note("price", "this call cost %v, as the provider reports; --max-cost also needs a price in --prices", *reply.Cost)
	case r.Price == nil:
		r.warn("price", "unknown, so --max-cost cannot hold; give it in --prices")
	default:
		text := fmt.Sprintf("%v for a million input tokens and %v for output", r.Price.Input, r.Price.Output)
		if r.Usage != nil {
			text += fmt.Sprintf("; this call cost %v", r.Price.Cost(reply.Usage))
		}
		r.note("price", "%s", text)
	}
}

// smallestContext is below any real context size. A server that reports fewer input tokens has miscounted them, not cut the prompt.
const smallestContext = 1024

// reportContext looks for two signs that the server cut the prompt: too few input tokens, and a model that missed the code word.
// Either alone can mislead, since some servers do not count what they had cached, and small models make mistakes.
func reportContext(r *Report, reply *wire.Reply) {
	const advice = "give the server a context of 32,000 tokens or more (for Ollama, set OLLAMA_CONTEXT_LENGTH)"
	counted := reply.Usage.InputTokens
	few := counted > 0 && counted < fillerWords*9/10
	recalled := slices.ContainsFunc(reply.Message.ToolCalls, func(call abi.ToolCall) bool {
		return strings.Contains(strings.ToLower(call.Arguments), codeWord)
	})
	count := fmt.Sprintf("the server counted %d input tokens of more than %d sent", counted, fillerWords)
	switch {
	case few && !recalled && counted >= smallestContext:
		r.warn("context", "cut: %s, and the model missed the prompt's start", count)
		r.fail("the server cuts prompts without saying so", advice)
	case few:
		r.warn("context", "may be cut: %s; %s", count, advice)
	case counted == 0 && !recalled:
		r.warn("context", "may be cut: the model did not repeat a word from the prompt's start; %s", advice)
	case r.Traits.MaxInput > 0:
		r.note("context", "the whole prompt arrived; the model is listed with %d tokens", r.Traits.MaxInput)
	default:
		r.note("context", "the whole prompt arrived; longer ones than %d tokens were not tried", max(counted, fillerWords))
	}
}
