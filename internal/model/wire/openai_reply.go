package wire

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// openAIReason returns why a choice ended. A router puts the upstream provider's own word beside the usual one, and
// only that may show a failure or a malformed call.
func openAIReason(choice gjson.Result) string {
	native := cmp.Or(choice.Get("native_finish_reason").Str, choice.Get("provider_specific_fields.native_finish_reason").Str)
	if isMalformedCall(native) || slices.Contains(maskedFailures, reasonKey(native)) {
		return native
	}
	return choice.Get("finish_reason").Str
}

// openAIDocument is document, except that a malformed call is no error, though OpenRouter finishes it with "error".
func openAIDocument(body string) (gjson.Result, error) {
	doc, err := document(body)
	if err != nil && isMalformedCall(openAIReason(gjson.Get(body, "choices.0"))) && IsObject(body) {
		return gjson.Parse(body), nil
	}
	return doc, err
}

func (openAI) ReadReply(body string) (*Reply, error) {
	doc, err := openAIDocument(body)
	if err != nil {
		return nil, err
	}
	message := doc.Get("choices.0.message")
	refusal := message.Get("refusal").Str
	r := &Reply{
		Model:        doc.Get("model").Str,
		Message:      openAIAssistant(cmp.Or(contentText(message.Get("content")), refusal), message.Get("tool_calls")),
		FinishReason: openAIReason(doc.Get("choices.0")),
		Usage:        openAIUsage(doc.Get("usage")),
		Size:         len(message.Raw),
	}
	r.noteCost(doc.Get("usage"))
	r.settle(refusal != "")
	// Google leaves the message out if the model wrote nothing that it would pass on.
	mayBeEmpty := r.Finish == abi.FinishRefused || r.Finish == abi.FinishLength || r.MalformedCall
	if !message.IsObject() && !mayBeEmpty {
		return nil, ErrMalformed
	}
	return r, nil
}

func (openAI) Echo(body string) string {
	message := gjson.Get(body, "choices.0.message")
	raw := set(editable(message), "role", `"assistant"`)
	if given(message.Get("tool_calls")) {
		for i, c := range message.Get("tool_calls").Array() {
			if arguments := c.Get("function.arguments"); arguments.Type == gjson.String && !IsObject(arguments.Str) {
				raw = set(raw, "tool_calls."+strconv.Itoa(i)+".function.arguments", `"{}"`) // some servers parse them again
			}
		}
		return raw
	}
	raw = remove(raw, "tool_calls") // some servers send an empty list, and others reject one
	if blank(contentText(message.Get("content"))) {
		raw = set(raw, "content", Quote(placeholder))
	}
	return raw
}

func (openAI) ReadStream(r *Request) Stream { return &openAIStream{asked: asksUsage(r)} }

type openAIStream struct {
	partial
	asked                   bool // whether the client asked for usage
	begun, refused, settled bool
}

func (s *openAIStream) Add(data string) (Step, error) {
	switch data {
	case "":
		return Idle, nil
	case "[DONE]":
		s.settled = s.begun
		return Last, nil
	}
	chunk, err := openAIDocument(data)
	if err != nil {
		return Part, err
	}
	choice, usage := chunk.Get("choices.0"), chunk.Get("usage")
	if s.reply.Model == "" {
		s.reply.Model = chunk.Get("model").Str
	}
	// Groq and Moonshot have places of their own for the usage.
	for _, v := range []gjson.Result{chunk.Get("x_groq.usage"), choice.Get("usage"), usage} {
		if !v.IsObject() {
			continue
		}
		if u := openAIUsage(v); u.Tokens() > 0 {
			s.reply.Usage = u
		}
	}
	s.reply.noteCost(usage)
	if choice.Exists() {
		s.addChoice(choice)
	}
	switch {
	case !choice.Exists() && usage.IsObject() && !s.asked:
		return Unasked, nil
	case usage.IsObject(), openAIReason(choice) != "", saysSomething(choice.Get("delta")):
		return Part, nil
	}
	return Idle, nil
}

// saysSomething tells a delta of any dialect from the empty ones with which servers keep a connection open.
func saysSomething(delta gjson.Result) bool {
	for key, value := range delta.ForEach {
		if key.Str != "role" && given(value) && value.Raw != `""` {
			return true
		}
	}
	return false
}

func (s *openAIStream) addChoice(choice gjson.Result) {
	s.begun = true
	// A plain stop, which some servers add to the chunk with the usage, does not overrule an earlier reason.
	if reason := openAIReason(choice); reason != "" && (!s.settled || reason != "stop") {
		s.reply.FinishReason, s.settled = reason, true
	}
	delta := choice.Get("delta")
	refusal := delta.Get("refusal").Str
	s.refused = s.refused || refusal != ""
	s.write(&s.text, contentText(delta.Get("content"))+refusal)
	s.reply.Size += len(cmp.Or(delta.Get("reasoning_content").Str, delta.Get("reasoning").Str))
	for _, v := range delta.Get("tool_calls").ForEach {
		if !v.IsObject() {
			continue
		}
		piece, index := openAICall(v), v.Get("index").Int()
		call := s.at[index]
		if call == nil || piece.ID != "" && piece.ID != call.id { // some servers give every call index 0
			call = s.startCall(index, &partialCall{id: piece.ID})
		}
		call.name = cmp.Or(call.name, piece.Name)
		s.write(&call.arguments, piece.Arguments)
	}
}

func (s *openAIStream) Reply() (*Reply, bool) {
	return s.sofar().settle(s.refused), s.settled
}
