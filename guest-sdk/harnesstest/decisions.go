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
	tools   *abi.ToolList // the harness's list for the latest model call, or nil
	written []string      // the ids of the calls that the harness wrote into the latest reply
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
		c.tools = value(d.BeforeModel).Tools
		if err := h.checkToolList(value(c.tools)); err != nil {
			return err
		}
		return h.checkAlias(value(d.BeforeModel).Params)
	case abi.HookAfterModel:
		c.retry(value(e.AfterModel.Reply).Text, value(value(d.AfterModel).Retry))
		h.editReply(c, e, d.AfterModel)
	case abi.HookBeforeTool:
		name, d := e.BeforeTool.Name, value(d.BeforeTool)
		own := h.defines(name) || hasTool(value(c.tools).Add, name)
		if d.Deny == nil && d.Answer == nil && own && !h.withholds(c, *e.BeforeTool) {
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
	if i := slices.IndexFunc(h.AgentTools, h.defines); i >= 0 {
		return fmt.Errorf("the agent already has a tool %q; choose another name, or answer its calls in before_tool", h.AgentTools[i])
	}
	return h.checkAlias(d.Params)
}

func (h *Harness) defines(name string) bool {
	return hasTool(h.tools, name)
}

func (h *Harness) checkToolList(list abi.ToolList) error {
	for _, name := range list.Keep {
		if !slices.Contains(h.AgentTools, name) && !h.defines(name) {
			return fmt.Errorf("it keeps the tool %q, which is neither the agent's nor the harness's; add it instead", name)
		}
	}
	for _, tool := range list.Add {
		if slices.Contains(h.AgentTools, tool.Name) || h.defines(tool.Name) {
			return fmt.Errorf("it adds the tool %q, which exists already; keep it instead", tool.Name)
		}
	}
	return nil
}

// offered returns the names of the tools of a conversation's latest model call.
func (h *Harness) offered(c *conversation) []string {
	if c.tools != nil {
		return slices.Concat(c.tools.Keep, toolNames(c.tools.Add))
	}
	all := slices.Concat(h.AgentTools, toolNames(h.tools))
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(h.hidden, name) })
}

func toolNames(tools []abi.Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}

// withholds reports whether a call is to a tool that was kept from the model. The harness's own calls may use any tool.
func (h *Harness) withholds(c *conversation, call abi.ToolCall) bool {
	switch {
	case slices.Contains(c.written, call.ID):
		return false
	case c.tools != nil:
		return !slices.Contains(h.offered(c), call.Name)
	}
	return slices.Contains(h.hidden, call.Name)
}

// editReply sets [Harness.Reply], and completes the shell calls that the harness wrote.
func (h *Harness) editReply(c *conversation, e *abi.Event, d *abi.AfterModelDecision) {
	original := value(e.AfterModel.Reply)
	h.Reply, c.written = history.Reply(original, d, e.Turn), nil
	for i, call := range h.Reply.ToolCalls {
		if slices.Contains(original.ToolCalls, call) {
			continue
		}
		c.written = append(c.written, call.ID)
		if call.Kind == abi.ToolKindShell {
			h.Reply.ToolCalls[i].Name, h.Reply.ToolCalls[i].Arguments = shellTool, Bash(call.Command).Arguments
		}
	}
}

func (h *Harness) checkAlias(p *abi.ModelParams) error {
	if alias := value(p).Model; alias != "" && !slices.Contains(h.Models, alias) {
		return fmt.Errorf("%q is not a model alias; add it to Harness.Models", alias)
	}
	return nil
}
