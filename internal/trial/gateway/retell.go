package gateway

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// This file is for an agent that runs a followed episode's commands again, and so writes their results a little differently. Where the
// recorded text is as true as the new, it takes the new one's place in every request. The recorded replies then keep matching, and the
// provider's prompt cache stays warm. Only the JSON's strings are replaced, since agents move cache breakpoints between requests.

// retelling remembers the replacements in each message, by the hash of the agent's messages up to and including it.
type retelling struct {
	mu   sync.Mutex
	made map[messagesHash]replacements
}

// replacements are the recorded strings for one message. All strings are JSON, with their quotes.
type replacements map[occurrence]string

// An occurrence is one of a message's strings, and how many equal ones come before it.
type occurrence struct {
	text   string
	before int
}

var jsonString = text.LazyRegexp(`"(?:[^"\\]+|\\.)*"`)

func (r replacements) apply(raw string) string {
	if len(r) == 0 {
		return raw
	}
	seen := map[string]int{}
	return jsonString().ReplaceAllStringFunc(raw, func(s string) string {
		recorded, ok := r[occurrence{s, seen[s]}]
		seen[s]++
		if !ok {
			return s
		}
		return recorded
	})
}

// retell puts the recorded texts into req, and puts its new messages on the tape.
func (g *Gateway) retell(req *agentRequest) {
	if g.cfg.Tape == nil || !g.cfg.TapesMessages {
		return
	}
	raws, told := req.parsed.Raws(), g.toldMessages(req.parsed.Messages)
	if slices.Equal(raws, told) {
		return
	}
	rest := req.parsed.Body
	if req.patched {
		rest = req.format.Rewrite(req.parsed, wire.Edit{Messages: raws})
	}
	var body strings.Builder
	for i, raw := range raws {
		if before, after, found := strings.Cut(rest, raw); found {
			body.WriteString(before + told[i])
			rest = after
		}
	}
	parsed, err := wire.ParseAt(req.format, req.httpRequest.URL.Path, body.String()+rest)
	switch {
	case err != nil: // the tape is damaged, so the request goes up as the agent wrote it
	case req.patched: // the body stays without the harness's edits, for a control
		req.parsed.Messages = parsed.Messages
	default:
		req.parsed = parsed
	}
}

// toldMessages returns the raw messages as the model is to get them.
func (g *Gateway) toldMessages(messages []wire.Message) (told []string) {
	r := &g.retelling
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.made == nil {
		r.made = map[messagesHash]replacements{}
	}
	var own, place messagesHash // place leaves out the texts that may differ, and so is the same in both episodes
	for _, m := range messages {
		own = own.extend(&m.Message)
		shape := m.Message
		if m.Role != abi.RoleAssistant {
			shape.Text = ""
		}
		shape.Text = g.ids.toRecorded(shape.Text)
		place = place.extend(&shape)
		made, seen := r.made[own]
		isNew := !seen && m.Role != abi.RoleAssistant && len(r.made) < maxPatches
		if isNew {
			for _, result := range m.ToolResults {
				g.learnIDs("ids in "+result.CallID, result.Output)
			}
		}
		m.Raw = g.ids.toRecorded(m.Raw)
		if isNew {
			made = g.meetMessage(fmt.Sprintf("%x", place), m)
			r.made[own] = made
		}
		told = append(told, made.apply(m.Raw))
	}
	return told
}

// meetMessage returns the replacements for a message that no request has had before, and puts it on the tape.
func (g *Gateway) meetMessage(place string, m wire.Message) replacements {
	recorded, resultsStand := g.cfg.Tape.RecordedMessages(place)
	anyText := resultsStand && len(m.ToolResults) > 0 && len(recorded) == 1
	made := replacements{}
	for _, raw := range recorded {
		if made = g.compareMessages(m.Raw, string(raw), anyText); len(made) > 0 {
			break
		}
	}
	if told := made.apply(m.Raw); string(g.cfg.Scrub([]byte(told))) == told { // a tape holds no secret
		g.cfg.Tape.RecordMessage(place, []byte(told))
	}
	return made
}

// compareMessages returns the recorded strings that differ from the live ones only in noise. If anyText is true it also returns any
// others, unless they name something inside the agent.
func (g *Gateway) compareMessages(live, recorded string, anyText bool) replacements {
	if live == recorded || jsonString().ReplaceAllString(live, `""`) != jsonString().ReplaceAllString(recorded, `""`) {
		return nil
	}
	v := g.cfg.Volatile
	plain := func(s string) string { // Codex's results hold an output as JSON, with its line breaks escaped
		return strings.ReplaceAll(gjson.Parse(v.RemoveText(s)).Str, `\n`, "\n")
	}
	made, seen, others := replacements{}, map[string]int{}, jsonString().FindAllString(recorded, -1)
	for i, s := range jsonString().FindAllString(live, -1) {
		other := others[i]
		if s != other && (anyText && !v.HasName(s) && !v.HasName(other) || text.EqualButForReadings(plain(s), plain(other))) {
			made[occurrence{strings.Clone(s), seen[s]}] = other
		}
		seen[s]++
	}
	return made
}
