package wire

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// This file keeps Claude's cache breakpoints useful when a harness edits a request.

// keepBreakpoint gives the last message a cache breakpoint if an edit has removed the agent's own last breakpoint. Otherwise a
// harness that rewrites each new message would pay the uncached price for the whole history in every turn.
func keepBreakpoint(r *Request, messages []string) []string {
	const markers = "content.#.cache_control|0"
	last := len(messages) - 1
	for _, own := range slices.Backward(r.Messages) {
		marker := gjson.Get(own.Raw, markers)
		if !marker.IsObject() {
			continue
		}
		if last < 0 || slices.Contains(messages, own.Raw) || breakpoints(messages) >= breakpoints(r.Raws()) {
			break
		}
		return append(slices.Clone(messages[:last]), markLastBlock(messages[last], marker.Raw))
	}
	return messages
}

// endCacheAt makes the cached prompt end with messages, for a request in which messages for one call only will follow those. A
// breakpoint after these would cache a prompt that no later request starts with. So two kinds move to the last message: the request's
// top-level one, and one on a system message at the end, which [placeSystem] puts after the new messages.
func endCacheAt(body string, messages []string) (string, []string) {
	marker := gjson.Get(body, "cache_control")
	messages = slices.Clone(messages)
	for i, raw := range slices.Backward(messages) {
		content := gjson.Get(raw, "content")
		if gjson.Get(raw, "role").Str == "system" {
			for j, block := range content.Array() {
				if own := block.Get("cache_control"); own.IsObject() {
					marker, messages[i] = own, remove(messages[i], "content."+strconv.Itoa(j)+".cache_control")
				}
			}
			continue
		}
		if !marker.IsObject() {
			break
		}
		if !blank(content.Str) {
			raw = set(raw, "content", "["+textPart(content.Str)+"]")
		}
		messages[i] = markLastBlock(raw, marker.Raw)
		return remove(body, "cache_control"), messages
	}
	return body, messages
}

// breakpoints counts the cache breakpoints in raw messages. The API allows at most four in a request.
func breakpoints(messages []string) (n int64) {
	for _, raw := range messages {
		n += gjson.Get(raw, "content.#.cache_control|#").Int()
	}
	return n
}

// markLastBlock puts a cache breakpoint on a raw message's last block, unless that is a thinking block, which cannot be marked.
func markLastBlock(raw, marker string) string {
	content := gjson.Get(raw, "content")
	blocks := content.Array()
	if !content.IsArray() || len(blocks) == 0 || isThinking(blocks[len(blocks)-1]) {
		return raw
	}
	return set(raw, "content."+strconv.Itoa(len(blocks)-1)+".cache_control", marker)
}
