package wire

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// ReadReply reads a whole reply as a stream of one chunk, since both have the same JSON.
func (gemini) ReadReply(body string) (*Reply, error) {
	var s geminiStream
	if _, err := s.Add(body); err != nil {
		return nil, err
	}
	reply, whole := s.Reply()
	if !whole && len(s.content.parts) == 0 {
		return nil, ErrMalformed
	}
	return reply, nil
}

// Echo implements [Format]. It leaves out parts that hold nothing but empty text, which the API may send but rejects in a request.
func (gemini) Echo(body string) string {
	var parts []string
	for _, part := range gjson.Get(body, "candidates.0.content.parts").Array() {
		if part.Get("text").Str != "" || len(gjson.Parse(remove(part.Raw, "text")).Map()) > 0 {
			parts = append(parts, part.Raw)
		}
	}
	if !slices.ContainsFunc(parts, func(part string) bool { return !gjson.Get(part, "thought").Bool() }) {
		parts = append(parts, geminiText(placeholder)) // the API counts a message of only thoughts as empty
	}
	return geminiMessage("model", parts)
}

func (gemini) ReadStream(*Request) Stream { return &geminiStream{} }

// geminiStream is Gemini's [Stream]. It never reports an event as [Last], since the usage may arrive after the finish reason.
type geminiStream struct {
	reply   Reply
	content geminiContent
	usage   geminiUsage
	blocked bool // whether the prompt was refused
}

func (s *geminiStream) Add(data string) (Step, error) {
	if data == "" {
		return Idle, nil
	}
	chunk, err := readDocument(data)
	if err != nil {
		return Part, err
	}
	s.reply.Model = cmp.Or(s.reply.Model, chunk.Get("modelVersion").Str)
	s.usage.update(chunk.Get("usageMetadata"))
	candidate := chunk.Get("candidates.0")
	if content := candidate.Get("content"); isSet(content) {
		if s.content.add(content) != nil {
			return Part, ErrMalformed
		}
		s.reply.Size += len(content.Get("parts").Raw)
	}
	if reason := candidate.Get("finishReason").Str; reason != "" {
		s.reply.FinishReason = reason
	} else if reason := chunk.Get("promptFeedback.blockReason").Str; reason != "" {
		s.reply.FinishReason, s.blocked = reason, true
	}
	if !candidate.Exists() && !chunk.Get("usageMetadata").Exists() && !s.blocked {
		return Idle, nil
	}
	return Part, nil
}

func (s *geminiStream) Reply() (*Reply, bool) {
	r := s.reply
	r.Message = s.content.message()
	r.Message.Role, r.Message.Text = abi.RoleAssistant, strings.Join(s.content.texts, "")
	r.Usage = s.usage.total()
	return r.classifyFinish(s.blocked), r.FinishReason != ""
}

// assemble implements [Format]. It joins only neighbouring parts of plain text, since a signature must stay on its original part.
func (gemini) assemble(events []gjson.Result) string {
	var parts []*objectBuilder
	lastKind := ""
	for _, event := range events {
		for _, part := range event.Get("candidates.0.content.parts").Array() {
			kind := ""
			if len(gjson.Parse(remove(part.Raw, "text", "thought")).Map()) == 0 {
				kind = "thought: " + strconv.FormatBool(part.Get("thought").Bool())
			}
			if kind == "" || kind != lastKind {
				parts = append(parts, new(objectBuilder))
			}
			parts[len(parts)-1].add(part, "text")
			lastKind = kind
		}
	}
	return `{"candidates":[{"content":{"parts":` + builtArray(parts) + "}}]}"
}

// geminiUsage tracks the usage of one reply over the chunks of a stream. The prompt's count includes the cached tokens.
type geminiUsage struct{ prompt, toolPrompt, cached, candidates, thoughts, all int64 }

// update reads a chunk's token counts, and keeps the old value of any count that the chunk leaves out. The last count wins and not
// the highest, since the first chunks of a stream hold an estimate that may be too high.
func (u *geminiUsage) update(v gjson.Result) {
	before := *u
	u.prompt = cmp.Or(tokenCount(v.Get("promptTokenCount")), u.prompt)
	u.toolPrompt = cmp.Or(tokenCount(v.Get("toolUsePromptTokenCount")), u.toolPrompt)
	u.cached = cmp.Or(tokenCount(v.Get("cachedContentTokenCount")), u.cached)
	u.candidates = cmp.Or(tokenCount(v.Get("candidatesTokenCount")), u.candidates)
	u.thoughts = cmp.Or(tokenCount(v.Get("thoughtsTokenCount")), u.thoughts)
	if all := tokenCount(v.Get("totalTokenCount")); all > 0 || *u != before { // a total is stale once any other count changes
		u.all = all
	}
}

func (u *geminiUsage) total() budget.Usage {
	input, output := u.prompt+u.toolPrompt, u.candidates+u.thoughts
	// Servers differ in whether candidatesTokenCount includes the thoughts, so the output is derived from the total if that is plausible.
	if rest := u.all - input; input > 0 && rest > 0 && rest >= max(u.candidates, u.thoughts) {
		output = rest
	}
	return budget.Usage{InputTokens: input, CachedTokens: min(u.cached, input), OutputTokens: output}
}
