package gateway

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// A thinkingGuard keeps requests valid for models that bind a thinking block to the prompt that it answered. Claude
// rejects such a block unless the system prompt, the tools and the earlier messages are unchanged. The agent cannot ensure
// that, since it does not know of the harness's edits, and some agents break the rule themselves when they summarise.
//
// So the guard remembers which prompt each reply answered, and removes the thinking from any message that now follows
// another prompt. That remedy works through every proxy. Thinking that precedes an edit stays, and so does thinking
// written later, so that later requests extend each other and the provider's cache still hits.
//
// The zero value is ready. One guard serves all of an episode's conversations, since an agent may move messages between them.
type thinkingGuard struct {
	mu sync.Mutex
	// replies maps each model reply to the prompts that it answered. A reply is missing if it predates the episode or was reworded.
	replies map[messagesHash][]promptDigest
	// distrustUnknown drops the thinking of any reply not in replies. It is set once a request is edited, or rejected for its thinking.
	distrustUnknown bool
	// rejectedBy holds the Ref of each model that has rejected a thinking block. Its requests are then filtered, whatever its name.
	rejectedBy map[string]bool
}

// dropStale returns the edit without the thinking blocks that the model would reject because their prompt has changed. Call onReply
// with the reply to that request. If the harness has replaced tool results in r itself, edit.Messages must be set.
func (tg *thinkingGuard) dropStale(f wire.Format, r *wire.Request, m *model.Model, edit wire.Edit) (_ wire.Edit, onReply func(*wire.Reply)) {
	tg.mu.Lock()
	defer tg.mu.Unlock()
	if edit.Messages != nil || edit.Once != nil || edit.Params.Model != "" || promptEdits(r, &edit) != "" {
		tg.distrustUnknown = true
	}
	if target := m.Target(); !tg.rejectedBy[m.Ref] && !target.BindsThinking(r) {
		return edit, func(*wire.Reply) {}
	}
	var prompt promptDigest
	edit.Messages, prompt = tg.filter(f, r, &edit)
	return edit, func(reply *wire.Reply) {
		tg.mu.Lock()
		defer tg.mu.Unlock()
		if tg.replies == nil {
			tg.replies = map[messagesHash][]promptDigest{}
		}
		key := messagesHash{}.extend(&reply.Message)
		tg.replies[key] = append(tg.replies[key], prompt)
	}
}

// forget makes dropStale remove all thinking blocks so far. It is called when m still rejects one, as happens after the agent changes
// its own system prompt.
func (tg *thinkingGuard) forget(m *model.Model) {
	tg.mu.Lock()
	defer tg.mu.Unlock()
	if tg.rejectedBy == nil {
		tg.rejectedBy = map[string]bool{}
	}
	tg.rejectedBy[m.Ref] = true
	tg.replies, tg.distrustUnknown = nil, true
}

// isValid reports whether the model would accept the thinking blocks in message m after this prompt.
func (tg *thinkingGuard) isValid(m *abi.Message, prompt promptDigest) bool {
	prompts, known := tg.replies[messagesHash{}.extend(m)]
	if !known {
		return !tg.distrustUnknown
	}
	return slices.Contains(prompts, prompt)
}

// filter returns the messages without thinking blocks whose prompt has changed (nil to send r's own), and the whole prompt's digest.
func (tg *thinkingGuard) filter(f wire.Format, r *wire.Request, edit *wire.Edit) (_ []string, prompt promptDigest) {
	own := map[string]*abi.Message{}
	for i, m := range r.Messages {
		own[m.Raw] = &r.Messages[i].Message
	}
	messages := r.Raws()
	if edit.Messages != nil {
		messages = slices.Clone(edit.Messages)
	}
	changed := edit.Messages != nil
	prompt.add(promptEdits(r, edit))
	for i, raw := range messages {
		m := own[raw]
		if m == nil { // the harness wrote this message
			prompt.add(raw)
			continue
		}
		if m.Role == abi.RoleAssistant {
			bare := f.WithoutThinking(raw)
			if bare != raw && !tg.isValid(m, prompt) {
				messages[i], changed = bare, true
			}
			if messages[i] != bare { // a thinking block's validity also depends on the thinking blocks before it
				prompt.add("thinking")
			}
		}
		prompt.addMessage(m)
	}
	for _, raw := range edit.Once {
		prompt.add(raw)
	}
	if !changed {
		return nil, prompt
	}
	return messages, prompt
}

// promptEdits describes what an edit does to r's system prompt and tools. It is empty if it does nothing to them.
func promptEdits(r *wire.Request, e *wire.Edit) string {
	var b strings.Builder
	if e.System != nil {
		fmt.Fprintf(&b, "system %q", *e.System)
	}
	if e.AppendSystem != "" {
		fmt.Fprintf(&b, "append %q", e.AppendSystem)
	}
	for _, tool := range e.AddTools {
		fmt.Fprintf(&b, "add %q", tool)
	}
	for _, tool := range r.Tools {
		if e.HideTools[tool.Name] {
			fmt.Fprintf(&b, "hide %q", tool.Name)
		}
	}
	return b.String()
}

// A promptDigest identifies a prompt up to some message, as far as a harness can change it. It leaves out what agents
// vary in ways that the provider allows, such as cache breakpoints.
type promptDigest [sha256.Size]byte

func (d *promptDigest) add(s string) { *d = sha256.Sum256(append(d[:len(d):len(d)], s...)) }

func (d *promptDigest) addMessage(m *abi.Message) {
	*d = promptDigest(messagesHash(*d).extend(m))
	for _, result := range m.ToolResults {
		d.add(strconv.FormatBool(result.IsError) + result.Output)
	}
}
