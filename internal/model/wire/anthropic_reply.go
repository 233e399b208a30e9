package wire

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

func (f anthropic) ReadReply(body string) (*Reply, error) {
	doc, err := readDocument(body)
	if err != nil {
		return nil, err
	}
	content := doc.Get("content")
	if !content.IsArray() {
		return nil, ErrMalformed
	}
	var usage anthropicUsage
	usage.update(doc.Get("usage"))
	r := &Reply{
		Model:        doc.Get("model").Str,
		Message:      f.decode(object{"content": content}),
		FinishReason: doc.Get("stop_reason").Str,
		Usage:        usage.total(),
		Size:         len(content.Raw),
	}
	r.Message.Role = abi.RoleAssistant
	r.readCost(doc.Get("usage"))
	return r.classifyFinish(false), nil
}

// Echo implements [Format]. It repairs what the API may send but rejects in a request: blank text, thinking that was cut off before
// its signature, and a message that ends in thinking.
func (anthropic) Echo(body string) string {
	var blocks []string
	var last gjson.Result
	content := gjson.Get(body, "content").Array()
	for i, b := range content {
		kind := b.Get("type").Str
		cut := kind == "thinking" && i == len(content)-1 && b.Get("signature").Str == ""
		if !cut && (kind != "text" || !blank(b.Get("text").Str)) {
			blocks, last = append(blocks, b.Raw), b
		}
	}
	if isThinking(last) {
		blocks = append(blocks, textPart(placeholder))
	}
	return anthropicMessage("assistant", blocks)
}

func (anthropic) ReadStream(*Request) Stream { return &anthropicStream{} }

type anthropicStream struct {
	partialReply
	usage        anthropicUsage
	begun, ended bool
}

func (s *anthropicStream) Add(data string) (Step, error) {
	if data == "" {
		return Idle, nil
	}
	event, err := readDocument(data)
	if err != nil {
		return Part, err
	}
	switch event.Get("type").Str {
	case "message_start":
		s.begun = true
		s.reply.Model = event.Get("message.model").Str
		s.usage.update(event.Get("message.usage"))
		return Idle, nil
	case "content_block_start":
		s.startBlock(event.Get("index").Int(), event.Get("content_block"))
	case "content_block_delta":
		s.addDelta(event.Get("index").Int(), event.Get("delta"))
	case "message_delta":
		s.reply.FinishReason = cmp.Or(event.Get("delta.stop_reason").Str, s.reply.FinishReason)
		s.reply.readCost(event.Get("usage"))
		s.usage.update(event.Get("usage"))
	case "message_stop":
		s.ended = s.begun
		return Last, nil
	case "content_block_stop":
	default: // a ping, or another server's keep-alive
		return Idle, nil
	}
	return Part, nil
}

func (s *anthropicStream) startBlock(index int64, block gjson.Result) {
	switch block.Get("type").Str {
	case "text":
		if s.text.Len() > 0 {
			s.text.WriteByte('\n')
		}
		s.write(&s.text, block.Get("text").Str)
	case "tool_use":
		s.startCall(index, &partialCall{id: block.Get("id").Str, name: block.Get("name").Str, initial: block.Get("input").Raw})
	}
}

func (s *anthropicStream) addDelta(index int64, delta gjson.Result) {
	s.write(&s.text, delta.Get("text").Str)
	s.reply.Size += len(delta.Get("thinking").Str)
	if call := s.byIndex[index]; call != nil {
		s.write(&call.arguments, delta.Get("partial_json").Str)
	}
}

func (s *anthropicStream) Reply() (*Reply, bool) {
	s.reply.Usage = s.usage.total()
	return s.snapshot().classifyFinish(false), s.ended
}

func (anthropic) assemble(events []gjson.Result) string {
	var blocks []*objectBuilder
	at := map[int64]*objectBuilder{}
	inputs := map[*objectBuilder][]string{}
	for _, event := range events {
		index, delta := event.Get("index").Int(), event.Get("delta")
		switch kind, block := event.Get("type").Str, at[index]; {
		case kind == "content_block_start":
			block = new(objectBuilder)
			block.add(event.Get("content_block"), "text", "thinking", "signature")
			blocks = append(blocks, block)
			at[index] = block
		case kind != "content_block_delta" || block == nil:
		case delta.Get("partial_json").Exists():
			inputs[block] = append(inputs[block], delta.Get("partial_json").Str)
		case delta.Get("type").Str != "citations_delta": // a client need not send citations back
			block.add(gjson.Parse(remove(delta.Raw, "type")), "text", "thinking", "signature", "content")
		}
	}
	for block, input := range inputs {
		if joined := strings.Join(input, ""); joined != "" {
			block.set("input", objectOrEmpty(joined))
		}
	}
	return `{"content":` + builtArray(blocks) + "}"
}

// anthropicCounts holds token counts as the API reports them, with cached tokens apart from the rest of the input.
type anthropicCounts struct{ uncached, read, written, written1h, output int64 }

// update reads the running totals in a usage object. A count that the object leaves out keeps its value.
func (c *anthropicCounts) update(v gjson.Result) {
	c.uncached = cmp.Or(tokenCount(v.Get("input_tokens")), c.uncached)
	c.read = cmp.Or(tokenCount(v.Get("cache_read_input_tokens")), c.read)
	c.written = cmp.Or(tokenCount(v.Get("cache_creation_input_tokens")), c.written)
	c.written1h = cmp.Or(tokenCount(v.Get("cache_creation.ephemeral_1h_input_tokens")), c.written1h)
	c.output = cmp.Or(tokenCount(v.Get("output_tokens")), c.output)
}

func (c *anthropicCounts) usage() budget.Usage {
	return budget.Usage{
		InputTokens: c.uncached + c.read + c.written, CachedTokens: c.read, CacheWriteTokens: c.written,
		CacheWrite1hTokens: min(c.written1h, c.written), OutputTokens: c.output,
	}
}

// anthropicUsage tracks the usage of one reply over the events of a stream.
type anthropicUsage struct {
	top anthropicCounts
	// extra sums the usage.iterations that compacted the context or asked an advisor model, which the top-level counts leave out.
	extra budget.Usage
}

func (u *anthropicUsage) update(v gjson.Result) {
	u.top.update(v)
	iterations := v.Get("iterations")
	if !isSet(iterations) {
		return
	}
	u.extra = budget.Usage{}
	for _, iteration := range iterations.Array() {
		if kind := iteration.Get("type").Str; kind != "message" && kind != "fallback_message" {
			var c anthropicCounts
			c.update(iteration)
			u.extra.Add(c.usage())
		}
	}
}

func (u *anthropicUsage) total() budget.Usage {
	total := u.top.usage()
	total.Add(u.extra)
	return total
}
