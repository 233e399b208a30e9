package gateway

import (
	"hash/maphash"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
)

// patches remembers the tool results that a session has replaced, so that history never changes. A call's id is not
// enough to go by: some servers give the same one in every turn.
type patches struct {
	mu   sync.Mutex
	made map[patchKey]abi.ToolResult
}

type patchKey struct {
	callID     string
	occurrence int    // of the id in the request, by turn
	original   uint64 // a hash, since a summary shifts the occurrences
}

var patchSeed = maphash.MakeSeed()

// apply takes the session's results for the latest call with each id. It reports whether it changed the request.
func (p *patches) apply(q *question) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.made)+len(q.reading.Results) == 0 {
		return false
	}
	if p.made == nil {
		p.made = map[patchKey]abi.ToolResult{}
	}
	var turns []int // of each result, in order
	calls := map[string]int{}
	for _, m := range q.request.Messages {
		for _, c := range m.ToolCalls {
			calls[c.ID]++
		}
		for _, r := range m.ToolResults {
			turns = append(turns, calls[r.CallID])
		}
	}
	return q.request.SetResults(q.format, func(old abi.ToolResult) (abi.ToolResult, bool) {
		key := patchKey{old.CallID, turns[0], maphash.String(patchSeed, old.Output)}
		turns = turns[1:]
		result, ok := p.made[key]
		if !ok && key.occurrence == calls[old.CallID] {
			if result, ok = q.reading.Results[old.CallID]; ok && len(p.made) < maxPatches {
				key.callID, result.CallID, result.Output = strings.Clone(key.callID), strings.Clone(result.CallID), strings.Clone(result.Output)
				p.made[key] = result
			}
		}
		return result, ok
	})
}

// maxPatches is far more tool calls than an episode makes.
const maxPatches = 100_000
