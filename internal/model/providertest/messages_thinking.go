package providertest

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// thought is the text of every thinking block.
	thought     = "Let me see what comes next."
	bindingBeta = "thinking-binding-controls-2026-08-01"
)

// thinks reports whether a Claude model will start its reply with a thinking block.
func thinks(r *Request) bool {
	if mode := r.json.Get("thinking.type").Str; mode != "" {
		return mode != "disabled"
	}
	return r.traits.bindsThinking
}

func checkThinkingMode(r *Request) *refusal {
	thinking := r.json.Get("thinking")
	mode, budget := thinking.Get("type").Str, thinking.Get("budget_tokens").Int()
	switch {
	case !thinking.Exists():
		return nil
	case !inWords(mode, r.traits.thinking):
		return invalid(`"thinking.type.%s" is not supported for this model.`, mode)
	case mode == "enabled" && budget < 1024:
		return invalid("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
	case mode == "enabled" && budget >= r.json.Get("max_tokens").Int():
		return invalid("`max_tokens` must be greater than `thinking.budget_tokens`.")
	case thinking.Get("block_binding").Exists() && (!strings.Contains(betas(r), bindingBeta) || !inWords(mode, "adaptive enabled")):
		return invalid("thinking.%s.block_binding: Extra inputs are not permitted", mode)
	}
	return nil
}

// A signature binds a thinking block to a hash of the prompt before it (without other thinking), and to the previous thinking
// block. So a client may leave out blocks at the start or the end of a conversation, but not from between others.
type signature struct{ prefix, previous string }

func (s signature) String() string {
	return base64.StdEncoding.EncodeToString([]byte("signed " + s.prefix + " " + s.previous))
}

func parseSignature(text string) (s signature, ok bool) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	parts := strings.Split(string(decoded), " ")
	if err != nil || len(parts) != 3 || parts[0] != "signed" {
		return s, false
	}
	return signature{parts[1], parts[2]}, true
}

// thinkingStatus is the result of verifying the signatures of a request's thinking blocks.
type thinkingStatus struct {
	// forged is the JSON path of a thinking block that the server never wrote, or "" if there is none.
	forged string
	// unbound holds the JSON paths of the first thinking block whose preceding prompt has changed, and of all later thinking blocks.
	unbound []string
	// next is the signature for the thinking block in the reply to this request.
	next signature
}

func readThinking(r *Request) (read thinkingStatus) {
	for _, part := range (messages{}).promptHead(r) {
		read.next.prefix = hash(read.next.prefix + part.text)
	}
	for i, m := range r.json.Get("messages").Array() {
		for j, block := range blocksOf(m.Get("content")).Array() {
			if !isThinking(block) {
				read.next.prefix = hash(read.next.prefix + segmentOf(m.Get("role").Str, block).text)
				continue
			}
			path := fmt.Sprintf("messages.%d.content.%d", i, j)
			signed, ok := parseSignature(block.Get("signature").Str)
			moved := signed.prefix != read.next.prefix || read.next.previous != "" && signed.previous != read.next.previous
			switch {
			case !ok || block.Get("thinking").Str != thought:
				read.forged = path
			case r.traits.bindsThinking && (moved || read.unbound != nil):
				read.unbound = append(read.unbound, path)
			default:
				read.next.previous = hash(signed.String())
			}
		}
	}
	return read
}

func isThinking(block gjson.Result) bool {
	return inWords(block.Get("type").Str, "thinking redacted_thinking")
}

func checkThinkingBlocks(r *Request) *refusal {
	read := readThinking(r)
	if read.forged != "" {
		return invalid("%s: Invalid `signature` in `thinking` block", read.forged)
	}
	if read.unbound != nil && r.json.Get("thinking.block_binding.prefix_mismatch_behavior").Str != "drop_block" {
		return invalid("%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation. "+
			"Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".", read.unbound[0])
	}
	return nil
}
