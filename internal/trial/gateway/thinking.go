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

// bindings keeps requests valid for models that bind their thinking. Claude rejects a thinking block unless the system
// prompt, the tools and the messages before it are those that it saw when it wrote the block. The agent cannot see to
// that, since it does not know what the harness has changed. Some agents also break the rule when they summarise.
//
// So bindings remembers which prompt each reply answered, and takes the thinking out of any message that now follows
// another prompt. That is the remedy that works through every proxy. Thinking from before an edit's place stays, and
// so does all that is written after the edit, so later requests extend each other and the provider's cache holds.
//
// The zero value is ready, and serves all the conversations of one episode: an agent may carry messages from one to another.
type bindings struct {
	mu sync.Mutex
	// replies has the prompts that each of Claude's replies answered. One that is not here came from before the episode,
	// or the agent has reworded it.
	replies map[chain][]promptDigest
	// doubtful is set once such a reply's thinking cannot be trusted: a request was edited, or rejected for its thinking.
	doubtful bool
	// proven has, by Ref, the models that have rejected thinking, whatever their names suggest.
	proven map[string]bool
}

// fit returns the edit without the thinking that the model would reject. Call answered with the reply to that request.
// Where the harness has replaced results in r itself, edit.Messages must be set.
func (b *bindings) fit(f wire.Format, r *wire.Request, m *model.Model, edit wire.Edit) (_ wire.Edit, answered func(*wire.Reply)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if edit.Messages != nil || edit.Params.Model != "" || promptEdits(r, &edit) != "" {
		b.doubtful = true
	}
	if target := m.Target(); !b.proven[m.Ref] && !target.BindsThinking(r) {
		return edit, func(*wire.Reply) {}
	}
	var prompt promptDigest
	edit.Messages, prompt = b.walk(f, r, &edit)
	return edit, func(reply *wire.Reply) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.replies == nil {
			b.replies = map[chain][]promptDigest{}
		}
		key := chain{}.extend(&reply.Message)
		b.replies[key] = append(b.replies[key], prompt)
	}
}

// forget is for when m has rejected thinking all the same, as after a change that the agent made to its own system
// prompt. From then on fit takes out all the thinking so far.
func (b *bindings) forget(m *model.Model) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.proven == nil {
		b.proven = map[string]bool{}
	}
	b.replies, b.doubtful, b.proven[m.Ref] = nil, true, true
}

// holds reports whether a message's thinking may follow this prompt.
func (b *bindings) holds(m *abi.Message, prompt promptDigest) bool {
	prompts, known := b.replies[chain{}.extend(m)]
	if !known {
		return !b.doubtful
	}
	return slices.Contains(prompts, prompt)
}

// walk returns the messages to send, which are nil if the agent's own will do, and the digest of the whole prompt.
func (b *bindings) walk(f wire.Format, r *wire.Request, edit *wire.Edit) (_ []string, prompt promptDigest) {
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
		if m == nil { // the harness wrote it
			prompt.add(raw)
			continue
		}
		if m.Role == abi.RoleAssistant {
			bare := f.WithoutThinking(raw)
			if bare != raw && !b.holds(m, prompt) {
				messages[i], changed = bare, true
			}
			if messages[i] != bare { // a block is also bound to the thinking before it
				prompt.add("thinking")
			}
		}
		prompt.addMessage(m)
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
		fmt.Fprintf(&b, "add %q", tool.Name)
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
	*d = promptDigest(chain(*d).extend(m))
	for _, result := range m.ToolResults {
		d.add(strconv.FormatBool(result.IsError) + result.Output)
	}
}
