package gateway

import (
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// This file is for the random ids that an agent gives its sub-agents and background tasks. In an episode that follows another, the model
// and the harness go on using the recorded ids, and the agent its own. The gateway translates between them, to the episode's end.

// idPairs holds each of the agent's ids with the recorded one that it stands for. The two have the same length.
type idPairs struct {
	mu             sync.Mutex
	live, recorded []string
}

// maxIDs bounds the time that a translation takes.
const maxIDs = 1000

func (p *idPairs) add(live, recorded string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isNew := !slices.Contains(p.live, live) && !slices.Contains(p.recorded, recorded)
	if isNew && live != recorded && len(live) == len(recorded) && len(p.live) < maxIDs {
		p.live, p.recorded = append(p.live, strings.Clone(live)), append(p.recorded, recorded)
	}
}

func (p *idPairs) toRecorded(s string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, live := range p.live {
		s = strings.ReplaceAll(s, live, p.recorded[i])
	}
	return s
}

func (p *idPairs) toLive(s string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, recorded := range p.recorded {
		s = strings.ReplaceAll(s, recorded, p.live[i])
	}
	return s
}

// ToLiveIDs returns a text of the harness's, such as a command, with the agent's own ids in it.
func (g *Gateway) ToLiveIDs(s string) string { return g.ids.toLive(s) }

// ToRecordedIDs is the reverse of [Gateway.ToLiveIDs], for a text that the harness is to get.
func (g *Gateway) ToRecordedIDs(s string) string { return g.ids.toRecorded(s) }

// learnIDs pairs the ids in a tool's output with those that were recorded under key, and puts them on the tape.
func (g *Gateway) learnIDs(key, output string) {
	if g.cfg.Tape == nil || g.cfg.Volatile.IDs == nil {
		return
	}
	find := func(s string) (ids []string) {
		for _, match := range g.cfg.Volatile.IDs().FindAllStringSubmatch(s, maxIDs) {
			ids = append(ids, match[1:]...)
		}
		return ids
	}
	live := find(output)
	if len(live) == 0 {
		return
	}
	if notes, _ := g.cfg.Tape.RecordedMessages(key); len(notes) == 1 {
		if recorded := find(string(notes[0])); len(recorded) == len(live) {
			for i := range live {
				g.ids.add(live[i], recorded[i])
			}
		}
	}
	matches := strings.Join(g.cfg.Volatile.IDs().FindAllString(output, maxIDs), "\n")
	g.cfg.Tape.RecordMessage(key, g.cfg.Scrub([]byte(g.ids.toRecorded(matches))))
}

// argumentsPiece matches a piece of a tool call's arguments in a stream of Anthropic's, whose agent alone has such ids.
var argumentsPiece = text.LazyRegexp(`"partial_json": ?"((?:[^"\\]+|\\.)*)"`)

// replyToLive returns a reply's body with the agent's ids. A stream may cut an id in two, so its pieces are joined first.
func (p *idPairs) replyToLive(body []byte) []byte {
	p.mu.Lock()
	isEmpty := len(p.live) == 0
	p.mu.Unlock()
	if isEmpty {
		return body
	}
	pieces := argumentsPiece().FindAllSubmatchIndex(body, -1)
	var joined []byte
	for _, at := range pieces {
		joined = append(joined, body[at[2]:at[3]]...)
	}
	out, rest := []byte(p.toLive(string(body))), p.toLive(string(joined))
	for _, at := range pieces {
		rest = rest[copy(out[at[2]:at[3]], rest):]
	}
	return out
}
