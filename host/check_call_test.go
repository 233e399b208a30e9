package host

import (
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

func TestDecisionsForOneCall(t *testing.T) {
	type decision = abi.BeforeModelDecision
	offering := func(keep []string, add ...abi.Tool) decision {
		return decision{Tools: &abi.ToolList{Keep: keep, Add: add}}
	}
	once := func(text string) decision {
		return decision{AppendOnce: []abi.Message{{Role: abi.RoleUser, Text: text}}}
	}
	for _, c := range []struct {
		twin, bad decision
		want      string
	}{
		{once("a"), once(" "), "for this call only, message 1 is empty"},
		{offering(nil), offering([]string{""}), "an empty name"},
		{offering([]string{"a", "server.b"}), offering([]string{"a", "a"}), `names "a" twice`},
		{offering([]string{"a"}), offering(make([]string, 1025)), "names 1025 tools"},
		{offering([]string{"a"}, abi.Tool{Name: "b"}), offering([]string{"a"}, abi.Tool{Name: "a"}), "both kept and added"},
		{offering(nil, abi.Tool{Name: "a"}), offering(nil, abi.Tool{Name: "a", Schema: "[]"}), `the schema of the tool "a"`},
	} {
		e := turn("main", "hello")
		if err := sending(t, &e, abi.ImportWrite, (&abi.Decision{BeforeModel: &c.twin}).Append(nil)); err != nil {
			t.Errorf("the harmless twin of %q: %v", c.want, err)
		}
		wantFault(t, sending(t, &e, abi.ImportWrite, (&abi.Decision{BeforeModel: &c.bad}).Append(nil)), FaultDecision, c.want)
	}
}

func TestEditsOfAReply(t *testing.T) {
	type decision = abi.AfterModelDecision
	malformed := abi.ToolCall{ID: "functions.read:0", Name: "read", Arguments: `{"path":`}
	mended := abi.ToolCall{ID: malformed.ID, Name: "read", Arguments: `{"path":"a"}`}
	ls := abi.ToolCall{Kind: abi.ToolKindShell, Command: "ls"}
	replied := &abi.AfterModel{Reply: &abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{malformed}}}
	failed := &abi.AfterModel{Error: &abi.Error{Kind: abi.ErrorKindTooLong}}
	calling := func(calls ...abi.ToolCall) decision { return decision{ToolCalls: &abi.ToolCallList{Calls: calls}} }
	many := func(n int) decision { return calling(slices.Repeat([]abi.ToolCall{ls}, n)...) }
	for _, c := range []struct {
		told      *abi.AfterModel
		twin, bad decision
		want      string
	}{
		{replied, decision{Text: new("")}, decision{Text: new(""), Retry: new("")}, "not both"},
		{replied, calling(), decision{ToolCalls: &abi.ToolCallList{}, Retry: new("a")}, "not both"},
		{failed, decision{Retry: new("")}, decision{Text: new("a")}, "no reply to edit"},
		{replied, calling(malformed, ls, ls), calling(abi.ToolCall{Name: "read", Arguments: malformed.Arguments}), "must be a JSON object"},
		{replied, calling(mended), calling(mended, malformed), "two tool calls have the id"},
		{replied, calling(abi.ToolCall{ID: "a-1", Name: "b"}), calling(abi.ToolCall{ID: "a 1", Name: "b"}), `has the id "a 1"`},
		{replied, calling(ls), calling(abi.ToolCall{Kind: abi.ToolKindShell}), "no command"},
		{replied, calling(abi.ToolCall{Name: "a"}), calling(abi.ToolCall{Command: "ls"}), "needs its tool's name"},
		{replied, calling(abi.ToolCall{Name: "a", Kind: abi.ToolKindEdit}), calling(abi.ToolCall{Name: "a", Kind: 9}), "unknown kind"},
		{replied, many(128), many(129), "129 tool calls"},
	} {
		e := &abi.Event{Hook: abi.HookAfterModel, AfterModel: c.told}
		if err := sending(t, e, abi.ImportWrite, (&abi.Decision{AfterModel: &c.twin}).Append(nil)); err != nil {
			t.Errorf("the harmless twin of %q: %v", c.want, err)
		}
		wantFault(t, sending(t, e, abi.ImportWrite, (&abi.Decision{AfterModel: &c.bad}).Append(nil)), FaultDecision, c.want)
	}
}

func TestToolsAndParamsOfEffects(t *testing.T) {
	side := func(tools ...abi.Tool) abi.EffectCall { return abi.EffectCall{Model: &abi.ModelCall{Tools: tools}} }
	agent := func(temperature float64, tools ...string) abi.EffectCall {
		return abi.EffectCall{Agent: &abi.AgentCall{Task: "a", Tools: tools, Params: &abi.ModelParams{Temperature: &temperature}}}
	}
	for _, c := range []struct {
		twin, bad abi.EffectCall
		want      string
	}{
		{side(abi.Tool{Name: "a"}), side(abi.Tool{Name: "a b"}), `a tool is named "a b"`},
		{agent(1, "a", "b"), agent(1, "a", "a"), `names "a" twice`},
		{agent(2), agent(3), "the temperature"},
	} {
		if err := sending(t, task(""), abi.ImportEffect, c.twin.Append(nil)); err != nil {
			t.Errorf("the harmless twin of %q: %v", c.want, err)
		}
		wantFault(t, sending(t, task(""), abi.ImportEffect, c.bad.Append(nil)), FaultEffect, c.want)
	}
}
