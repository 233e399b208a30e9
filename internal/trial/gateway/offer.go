package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/agenttool"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// An offer says which tools one reply may call, where that differs from what start decided. The zero value changes nothing. It must not
// be modified once [origins] holds it.
type offer struct {
	// listed is true if before_model chose the call's tools. Then only the allowed ones may run.
	listed bool
	// allowed holds the [agenttool.Flat] names of the tools that may run even if start has hidden them.
	allowed map[string]bool
	// added holds the names of the tools that the harness added for this call.
	added map[string]bool
}

func (o *offer) allows(name string) bool { return o != nil && o.allowed[agenttool.Flat(name)] }

func (o *offer) forbids(name string) bool { return o != nil && o.listed && !o.allows(name) }

func (o *offer) adds(name string) bool { return o != nil && o.added[name] }

func (o *offer) allow(names ...string) {
	if o.allowed == nil {
		o.allowed = map[string]bool{}
	}
	for _, name := range names {
		o.allowed[agenttool.Flat(name)] = true
	}
}

func notAvailable(tool string) string { return fmt.Sprintf("The tool %q is not available.", tool) }

// offerTools returns edit with the tools that before_model has listed in place of the usual ones, and notes them in t.offer.
func (t *turn) offerTools(edit wire.Edit, list *abi.ToolList) (wire.Edit, error) {
	t.offer = offer{listed: true, added: map[string]bool{}}
	edit.AddTools, edit.HideTools = nil, map[string]bool{}
	for _, tool := range t.parsed.Tools {
		edit.HideTools[tool.Name] = true
	}
	s := t.steering.Load()
	for _, name := range list.Keep {
		if !s.defined[name] && !t.isAgentTool(name) && len(t.parsed.Tools) > 0 {
			return edit, badDecision(abi.HookBeforeModel, "there is no tool %.80q to keep; the tools are %q", name, t.toolNames())
		}
		t.offer.allow(name)
		if !s.defined[name] {
			t.keepAgentTool(edit.HideTools, name, list.Keep)
		}
	}
	for _, tool := range s.tools {
		if !slices.Contains(list.Keep, tool.Name) {
			continue
		}
		if served := t.servedAs(tool.Name); served != "" {
			delete(edit.HideTools, served)
			t.offer.allow(served)
		} else {
			edit.AddTools = append(edit.AddTools, tool)
		}
	}
	for _, tool := range list.Add {
		switch {
		case !t.cfg.ToolHooks:
			return edit, badDecision(abi.HookBeforeModel, "this agent cannot call the tool %q; add tools only if can_define_tools is set", tool.Name)
		case s.defined[tool.Name] || t.isAgentTool(tool.Name):
			return edit, badDecision(abi.HookBeforeModel, "there is already a tool %q; keep it, or choose another name", tool.Name)
		}
		t.offer.allow(tool.Name)
		t.offer.added[tool.Name] = true
		edit.AddTools = append(edit.AddTools, tool)
	}
	return edit, nil
}

// keepAgentTool takes one of the agent's tools out of hidden. A tool that Codex offers only to its JavaScript needs the tools that run
// that. The script tool alone would be of no use, so unless keep chooses among the tools inside it, it brings them all.
func (t *turn) keepAgentTool(hidden map[string]bool, name string, keep []string) {
	delete(hidden, name)
	nested := agenttool.Nested(t.parsed.Tools)
	isNested := func(name string) bool { return slices.Contains(nested, agenttool.Flat(name)) }
	switch {
	case isNested(name):
		delete(hidden, agenttool.ScriptTool)
		delete(hidden, agenttool.WaitTool)
		t.offer.allow(agenttool.ScriptTool, agenttool.WaitTool)
	case name == agenttool.ScriptTool && !slices.ContainsFunc(keep, isNested):
		t.offer.allow(nested...)
		for name := range t.steering.Load().edit.HideTools {
			if !slices.Contains(keep, name) {
				delete(t.offer.allowed, agenttool.Flat(name))
			}
		}
	}
}

func (t *turn) isAgentTool(name string) bool {
	return slices.Contains(t.cfg.AgentTools, name) || slices.Contains(agenttool.Nested(t.parsed.Tools), agenttool.Flat(name)) ||
		slices.ContainsFunc(t.parsed.Tools, func(tool wire.Tool) bool { return tool.Name == name })
}

// toolNames lists the tools that a harness may keep in this call.
func (t *turn) toolNames() []string {
	names := slices.Concat(slices.Collect(maps.Keys(t.steering.Load().defined)), agenttool.Nested(t.parsed.Tools))
	served := t.harnessTools(t.parsed)
	for _, tool := range t.parsed.Tools {
		if !served[tool.Name] {
			names = append(names, tool.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// servedAs returns the name under which the agent's request offers a tool of the harness's that it got over MCP, or "".
func (t *turn) servedAs(name string) string {
	for _, tool := range t.parsed.Tools {
		before, found := strings.CutSuffix(strings.ReplaceAll(tool.Name, "-", "_"), strings.ReplaceAll(name, "-", "_"))
		if found && agenttool.ServesOverMCP(tool.Name, name) && strings.HasSuffix(strings.TrimRight(before, "_."), adapter.MCPName) {
			return tool.Name
		}
	}
	return ""
}

// answerUnknownTools fires before_tool for the calls of a reply that an agent with an adapter would refuse without a hook, since it
// was never told of their tools. The results take the place of the agent's refusals in later requests. A call that was not offered
// gets its result here too, since the agent may fail on it before any hook.
func (t *turn) answerUnknownTools(reply *wire.Reply) (results []abi.ToolResult, err error) {
	if t.session == nil {
		return nil, nil
	}
	for i, call := range reply.Message.ToolCalls {
		isCut := reply.Finish == abi.FinishLength && i == len(reply.Message.ToolCalls)-1
		isUnknown := t.offer.adds(call.Name) || t.offer.allows(call.Name) && t.steering.Load().defined[call.Name]
		if isCut || !isUnknown && !t.offer.forbids(call.Name) {
			continue
		}
		result := abi.ToolResult{CallID: strings.Clone(call.ID)}
		d, err := agentHooks{t.Gateway}.BeforeTool("", &call)
		if err != nil {
			return nil, err
		}
		if d.Deny != nil {
			result.Output, result.IsError = *d.Deny, true
		} else {
			result.Output = *d.Answer // for such a tool, BeforeTool returns a denial, an answer or an error
		}
		results = append(results, result)
	}
	return results, nil
}

// withholdForbidden reports whether a reply must be kept from an agent without tool hooks, which would run a tool that was not offered.
// It then adds the reply to the history with an error for each call, so that the model can try again. Lock the conversation first.
func (t *turn) withholdForbidden(reply abi.Message) bool {
	isForbidden := func(c abi.ToolCall) bool { return t.offer.forbids(c.Name) }
	if t.cfg.ToolHooks || !slices.ContainsFunc(reply.ToolCalls, isForbidden) {
		return false
	}
	refusals := abi.Message{Role: abi.RoleUser}
	for _, c := range reply.ToolCalls {
		text := "This call was not run, because another call of the same reply named a tool that is not available."
		if isForbidden(c) {
			text = notAvailable(c.Name)
		}
		refusals.ToolResults = append(refusals.ToolResults, abi.ToolResult{CallID: c.ID, Output: text, IsError: true})
	}
	t.conversation.history.addMessages(withObjectArguments(reply), refusals)
	return true
}
