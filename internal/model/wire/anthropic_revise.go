package wire

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Revise implements [Format]. It keeps only the thinking at the start, since a later block is signed for the text before it.
func (f anthropic) Revise(_ *Request, echo string, m abi.Message) string {
	var blocks []string
	for _, block := range gjson.Get(echo, "content").Array() {
		if !isThinking(block) {
			break
		}
		blocks = append(blocks, block.Raw)
	}
	said := f.blocks(m)
	if len(said) == 0 {
		said = []string{textPart(placeholder)}
	}
	return anthropicMessage("assistant", append(blocks, said...))
}

func (f anthropic) writeRevised(r *Request, id, raw string, reply *Reply) string {
	u := reply.Usage
	usage := fmt.Sprintf(`{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":%d}`,
		u.InputTokens-u.CachedTokens-u.CacheWriteTokens, u.CachedTokens, u.CacheWriteTokens, u.OutputTokens)
	return streamIfAsked(f, r, fmt.Sprintf(
		`{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":%s,"stop_reason":%s,"stop_sequence":null,"usage":%s}`,
		id, Quote(reply.Model), gjson.Get(raw, "content").Raw, finishWord(reply.Finish, "end_turn", "tool_use", "max_tokens"), usage))
}
