package wire

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// openAIReason returns a choice's finish reason. Routers also pass on the upstream provider's own reason, which is returned
// instead if it shows a failure or a malformed call that the router's reason hides.
func openAIReason(choice gjson.Result) string {
	native := cmp.Or(choice.Get("native_finish_reason").Str, choice.Get("provider_specific_fields.native_finish_reason").Str)
	if isMalformedCall(native) || slices.Contains(maskedFailures, reasonKey(native)) {
		return native
	}
	return choice.Get("finish_reason").Str
}

// readOpenAIDocument parses a reply or event like [readDocument], but accepts a malformed tool call, which OpenRouter calls an error.
func readOpenAIDocument(body string) (gjson.Result, error) {
	doc, err := readDocument(body)
	if err != nil && isMalformedCall(openAIReason(gjson.Get(body, "choices.0"))) && IsObject(body) {
		return gjson.Parse(body), nil
	}
	return doc, err
}

func (openAI) ReadReply(body string) (*Reply, error) {
	doc, err := readOpenAIDocument(body)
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
	r.readCost(doc.Get("usage"))
	r.classifyFinish(refusal != "")
	// Google leaves the message out if the model's output was blocked, cut or malformed before any usable part.
	mayBeEmpty := r.Finish == abi.FinishRefused || r.Finish == abi.FinishLength || r.MalformedCall
	if !message.IsObject() && !mayBeEmpty {
		return nil, ErrMalformed
	}
	return r, nil
}

func (openAI) Echo(body string) string {
	message := gjson.Get(body, "choices.0.message")
	raw := set(rawObject(message), "role", `"assistant"`)
	if isSet(message.Get("tool_calls")) {
		for i, c := range message.Get("tool_calls").Array() {
			if arguments := c.Get("function.arguments"); arguments.Type == gjson.String && !IsObject(arguments.Str) {
				raw = set(raw, "tool_calls."+strconv.Itoa(i)+".function.arguments", `"{}"`) // some servers reject invalid JSON here
			}
		}
		return raw
	}
	raw = remove(raw, "tool_calls") // some servers send an empty tool_calls list, and others reject that in a request
	if blank(contentText(message.Get("content"))) {
		raw = set(raw, "content", Quote(placeholder))
	}
	return raw
}

func (openAI) ReadStream(r *Request) Stream { return &openAIStream{usageAsked: asksUsage(r)} }

type openAIStream struct {
	partialReply
	usageAsked               bool // whether the client asked for the chunk with the usage
	begun, refused, complete bool
}

func (s *openAIStream) Add(data string) (Step, error) {
	switch data {
	case "":
		return Idle, nil
	case "[DONE]":
		s.complete = s.begun
		return Last, nil
	}
	chunk, err := readOpenAIDocument(data)
	if err != nil {
		return Part, err
	}
	choice, usage := chunk.Get("choices.0"), chunk.Get("usage")
	if s.reply.Model == "" {
		s.reply.Model = chunk.Get("model").Str
	}
	// Groq puts the usage under x_groq, and Moonshot puts it in the choice.
	for _, v := range []gjson.Result{chunk.Get("x_groq.usage"), choice.Get("usage"), usage} {
		if !v.IsObject() {
			continue
		}
		if u := openAIUsage(v); u.Tokens() > 0 {
			s.reply.Usage = u
		}
	}
	s.reply.readCost(usage)
	if choice.Exists() {
		s.addChoice(choice)
	}
	switch {
	case !choice.Exists() && usage.IsObject() && !s.usageAsked:
		return Unasked, nil
	case usage.IsObject(), openAIReason(choice) != "", hasContent(choice.Get("delta")):
		return Part, nil
	}
	return Idle, nil
}

// hasContent reports whether a delta holds anything but a role. Servers send empty deltas to keep a connection open.
func hasContent(delta gjson.Result) bool {
	for key, value := range delta.ForEach {
		if key.Str != "role" && isSet(value) && value.Raw != `""` {
			return true
		}
	}
	return false
}

func (s *openAIStream) addChoice(choice gjson.Result) {
	s.begun = true
	// Record the finish reason, but do not let the plain "stop" that some servers add to the usage chunk overrule an earlier reason.
	if reason := openAIReason(choice); reason != "" && (!s.complete || reason != "stop") {
		s.reply.FinishReason, s.complete = reason, true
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
		call := s.byIndex[index]
		if call == nil || piece.ID != "" && piece.ID != call.id { // some servers give every call index 0
			call = s.startCall(index, &partialCall{id: piece.ID})
		}
		call.name = cmp.Or(call.name, piece.Name)
		s.write(&call.arguments, piece.Arguments)
	}
}

func (s *openAIStream) Reply() (*Reply, bool) {
	return s.snapshot().classifyFinish(s.refused), s.complete
}

// An openAIAssembly rebuilds the raw assistant message from the deltas of a stream, with the reasoning fields of each server.
type openAIAssembly struct {
	message objectBuilder
	parts   []*objectBuilder // the content, where a server sends it as a list
	details []*objectBuilder // OpenRouter's reasoning_details
	blocks  []*objectBuilder // LiteLLM's thinking_blocks
	calls   []*assembledCall
}

type assembledCall struct {
	index          int64
	id             string
	call, function objectBuilder
}

func (openAI) assemble(events []gjson.Result) string {
	var a openAIAssembly
	a.message.set("role", `"assistant"`)
	a.message.set("content", "null")
	for _, event := range events {
		a.add(event.Get("choices.0.delta"))
	}
	if len(a.parts) > 0 {
		a.message.set("content", a.content())
	}
	if len(a.details) > 0 {
		a.message.set("reasoning_details", builtArray(a.details))
	}
	if len(a.blocks) > 0 {
		a.message.set("thinking_blocks", builtArray(a.blocks))
	}
	if len(a.calls) > 0 {
		a.message.set("tool_calls", array(mapSlice(a.calls, func(c *assembledCall) string {
			c.call.set("function", c.function.json())
			return c.call.json()
		})))
	}
	return `{"choices":[{"message":` + a.message.json() + "}]}"
}

// add merges a delta into the message. It skips unknown fields, since servers send some in deltas that they reject in a request.
func (a *openAIAssembly) add(delta gjson.Result) {
	for key, value := range delta.ForEach {
		if !isSet(value) || value.Raw == `""` {
			continue
		}
		switch name := key.Str; name {
		case "content":
			if value.IsArray() {
				a.addParts(value)
			} else {
				a.message.append(name, value.Str)
			}
		case "refusal", "reasoning", "reasoning_content", "reasoning_text":
			a.message.append(name, value.Str)
		case "extra_content", "reasoning_opaque":
			a.message.set(name, value.Raw)
		case "reasoning_details":
			a.details = addThinking(a.details, value)
		case "thinking_blocks":
			a.blocks = addThinking(a.blocks, value)
		case "tool_calls":
			for _, piece := range value.Array() {
				a.addCall(piece)
			}
		}
	}
}

// addThinking merges a delta's pieces of reasoning into blocks. A signature ends a block, and an encrypted block arrives whole.
func addThinking(blocks []*objectBuilder, list gjson.Result) []*objectBuilder {
	for _, piece := range list.Array() {
		var last *objectBuilder
		if len(blocks) > 0 {
			last = blocks[len(blocks)-1]
		}
		if last == nil || last.text("signature") != "" || piece.Get("data").Exists() ||
			last.raw("type") != piece.Get("type").Raw || last.raw("index") != piece.Get("index").Raw {
			last = new(objectBuilder)
			blocks = append(blocks, last)
		}
		if piece.Get("signature").Str != "" && piece.Get("thinking").Str == last.text("thinking") && last.has("thinking") {
			piece = gjson.Parse(remove(piece.Raw, "thinking")) // LiteLLM repeats the whole text with the signature
		}
		last.add(piece, "text", "summary", "thinking", "signature")
	}
	return blocks
}

// addParts merges content that arrives as a list of parts. Mistral streams its thinking that way, as parts nested in a part.
func (a *openAIAssembly) addParts(list gjson.Result) {
	for _, part := range list.Array() {
		if part.Get("type").Str != "thinking" {
			a.message.append("content", part.Get("text").Str)
			continue
		}
		if len(a.parts) == 0 {
			a.parts = append(a.parts, new(objectBuilder))
			a.parts[0].set("type", `"text"`)
		}
		a.parts[0].append("text", contentText(part.Get("thinking")))
	}
}

func (a *openAIAssembly) content() string {
	parts := []string{`{"type":"thinking","thinking":` + builtArray(a.parts) + "}"}
	if said := a.message.text("content"); said != "" {
		parts = append(parts, textPart(said))
	}
	return array(parts)
}

// addCall merges one piece of a tool call. As in [openAIStream.addChoice], a new index or a new id starts a new call.
func (a *openAIAssembly) addCall(piece gjson.Result) {
	if !piece.IsObject() {
		return
	}
	index, id := piece.Get("index").Int(), piece.Get("id").Str
	var c *assembledCall
	for _, earlier := range slices.Backward(a.calls) {
		if earlier.index == index {
			c = earlier
			break
		}
	}
	if c == nil || id != "" && id != c.id {
		c = &assembledCall{index: index, id: id}
		c.call.set("id", Quote(id))
		c.call.set("type", `"function"`)
		c.function.set("name", `""`)
		c.function.append("arguments", "")
		a.calls = append(a.calls, c)
	}
	c.call.add(gjson.Parse(remove(piece.Raw, "index", "function")))
	c.function.add(piece.Get("function"), "arguments")
}
