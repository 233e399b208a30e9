package wire

import (
	"slices"

	"github.com/tidwall/gjson"
)

// openAIAssembly is a message that is put together from the deltas of a stream.
type openAIAssembly struct {
	message pieces
	parts   []*pieces // the content, where a server sends it as a list
	details []*pieces // OpenRouter's reasoning_details
	blocks  []*pieces // LiteLLM's thinking_blocks
	calls   []*assembledCall
}

type assembledCall struct {
	index          int64
	id             string
	call, function pieces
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
		a.message.set("reasoning_details", piecesArray(a.details))
	}
	if len(a.blocks) > 0 {
		a.message.set("thinking_blocks", piecesArray(a.blocks))
	}
	if len(a.calls) > 0 {
		calls := make([]*pieces, len(a.calls))
		for i, c := range a.calls {
			c.call.set("function", c.function.json())
			calls[i] = &c.call
		}
		a.message.set("tool_calls", piecesArray(calls))
	}
	return `{"choices":[{"message":` + a.message.json() + "}]}"
}

// add takes only the fields that it knows. Servers put others into deltas that they reject in a request.
func (a *openAIAssembly) add(delta gjson.Result) {
	for key, value := range delta.ForEach {
		if !given(value) || value.Raw == `""` {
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

// addThinking joins the pieces of each block of reasoning. A signature ends a block, and encrypted ones come whole.
func addThinking(blocks []*pieces, list gjson.Result) []*pieces {
	for _, piece := range list.Array() {
		var last *pieces
		if len(blocks) > 0 {
			last = blocks[len(blocks)-1]
		}
		if last == nil || last.text("signature") != "" || piece.Get("data").Exists() ||
			last.raw("type") != piece.Get("type").Raw || last.raw("index") != piece.Get("index").Raw {
			last = new(pieces)
			blocks = append(blocks, last)
		}
		if piece.Get("signature").Str != "" && piece.Get("thinking").Str == last.text("thinking") && last.has("thinking") {
			piece = gjson.Parse(remove(piece.Raw, "thinking")) // LiteLLM repeats the whole text with the signature
		}
		last.add(piece, "text", "summary", "thinking", "signature")
	}
	return blocks
}

// addParts is for Mistral, which streams its thinking as parts of the content, each with parts of its own.
func (a *openAIAssembly) addParts(list gjson.Result) {
	for _, part := range list.Array() {
		if part.Get("type").Str != "thinking" {
			a.message.append("content", part.Get("text").Str)
			continue
		}
		if len(a.parts) == 0 {
			a.parts = append(a.parts, new(pieces))
			a.parts[0].set("type", `"text"`)
		}
		a.parts[0].append("text", contentText(part.Get("thinking")))
	}
}

func (a *openAIAssembly) content() string {
	parts := []string{`{"type":"thinking","thinking":` + piecesArray(a.parts) + "}"}
	if said := a.message.text("content"); said != "" {
		parts = append(parts, textPart(said))
	}
	return array(parts)
}

// addCall tells calls apart as [openAIStream] does.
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
