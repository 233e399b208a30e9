package providertest

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidwall/gjson"
)

// reasoningTokens is the number of reasoning tokens that every reply reports as part of its output.
const reasoningTokens = 20

// usage counts a call's tokens. input includes those that were read from the cache, and those written to it.
type usage struct{ input, read, written, output int }

// A segment is the unit in which a prompt is cached: a tool, or a block of the system prompt or of a message.
type segment struct {
	text   string
	marked bool // whether the block has a cache_control field
}

func tokens(text string) int { return (len(text) + 3) / 4 }

func hash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// segmentOf returns v as a segment whose text is canonical: its keys are sorted, and cache_control is left out.
func segmentOf(role string, v gjson.Result) segment {
	value := v.Value()
	if o, ok := value.(object); ok {
		delete(o, "cache_control")
	}
	return segment{text: role + encode(value), marked: v.Get("cache_control").IsObject()}
}

func segmentsOf(role string, list gjson.Result) (all []segment) {
	for _, v := range list.Array() {
		all = append(all, segmentOf(role, v))
	}
	return all
}

// blocksOf returns a message's content as a list of blocks. A string stands for one block of text.
func blocksOf(content gjson.Result) gjson.Result {
	if content.Type == gjson.String {
		return gjson.Parse(`[{"type":"text","text":` + content.Raw + `}]`)
	}
	return content
}

// markLast marks the prompt's last block for caching if the request has a top-level cache_control, which is shorthand for that.
func markLast(r *Request, prompt []segment) []segment {
	if r.json.Get("cache_control").IsObject() && len(prompt) > 0 {
		prompt[len(prompt)-1].marked = true
	}
	return prompt
}

// countAndCache counts a prompt's tokens, finds its longest prefix that is already cached, and then caches the prompt.
func (s *Server) countAndCache(prompt []segment, model traits) (u usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	prefix, hit := "", 0
	for _, part := range prompt {
		prefix = hash(prefix + part.text)
		u.input += tokens(part.text)
		if s.cached[prefix] {
			hit = u.input
		}
		if u.input < model.minCached || model.marksCache && !part.marked {
			continue
		}
		s.cached[prefix] = true
		u.read = hit
		if model.marksCache {
			u.written = u.input - hit
		}
	}
	return u
}
