package harnesstest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
	"github.com/cavesson-dev/cavesson/internal/model/history"
)

type conversation struct {
	history []abi.Message
	retried []abi.Message // the messages of a retry, which join the history at the next before_model
}

func (c *conversation) retry(reply, message string) {
	if strings.TrimSpace(message) == "" {
		return
	}
	if strings.TrimSpace(reply) != "" {
		c.retried = append(c.retried, harness.Assistant(reply))
	}
	c.retried = append(c.retried, harness.User(message))
}

// carryOut applies a decision as a real run's gateway would, and refuses the same decisions.
func (h *Harness) carryOut(e *abi.Event, d *abi.Decision) (err error) {
	if d.End != nil {
		return h.end(d)
	}
	c := h.conversations[e.Conversation]
	switch e.Hook {
	case abi.HookStart:
		return h.steer(value(d.Start))
	case abi.HookBeforeModel:
		c.history = c.history[:max(0, len(c.history)-int(e.BeforeModel.Dropped))]
		if c.history, err = history.Edit(append(c.history, e.BeforeModel.Messages...), d.BeforeModel); err != nil {
			return err
		}
		return h.checkAlias(value(d.BeforeModel).Params)
	case abi.HookAfterModel:
		c.retry(value(e.AfterModel.Reply).Text, value(value(d.AfterModel).Retry))
	case abi.HookBeforeTool:
		name, d := e.BeforeTool.Name, value(d.BeforeTool)
		if d.Deny == nil && d.Answer == nil && h.defines(name) && !slices.Contains(h.hidden, name) {
			return fmt.Errorf("%q is the harness's own tool; answer or deny each call to it", name)
		}
	case abi.HookStop:
		if value(d.Stop).ContinueWith != nil {
			h.refused++
		}
	}
	return nil
}

func (h *Harness) end(d *abi.Decision) error {
	if d.Adopt > h.attempts {
		return fmt.Errorf("there is no attempt %d to adopt; use the result of one that this episode made", d.Adopt)
	}
	h.Ended, h.FinalText, h.Adopted = true, *d.End, int(d.Adopt)
	return nil
}

func (h *Harness) steer(d abi.StartDecision) error {
	for _, tool := range d.Tools {
		if h.defines(tool.Name) {
			return fmt.Errorf("the tool %q is defined twice; define it once", tool.Name)
		}
		h.tools = append(h.tools, tool)
	}
	h.hidden = d.HideTools
	if h.defines(shellTool) {
		return fmt.Errorf("the agent already has a tool %q; choose another name, or answer its calls in before_tool", shellTool)
	}
	return h.checkAlias(d.Params)
}

func (h *Harness) defines(name string) bool {
	return slices.ContainsFunc(h.tools, func(t abi.Tool) bool { return t.Name == name })
}

func (h *Harness) checkAlias(p *abi.ModelParams) error {
	if alias := value(p).Model; alias != "" && !slices.Contains(h.Models, alias) {
		return fmt.Errorf("%q is not a model alias; add it to Harness.Models", alias)
	}
	return nil
}
