package host

import (
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// The conformance kit's exchanges for what the ABI's second revision added.

func answered(output string) abi.Decision {
	return abi.Decision{BeforeTool: &abi.BeforeToolDecision{Answer: &output}}
}

func refusal(kind abi.ErrorKind, message string) *abi.EffectReply {
	return &abi.EffectReply{Error: &abi.Error{Kind: kind, Message: message}}
}

func oneCallScript() []exchange {
	once := turn("3", "once")
	once.BeforeModel.ContextWindow = 128_000
	kept := abi.ToolCall{ID: "c2", Name: "bash", Arguments: `{"command":"pwd"}`, Kind: abi.ToolKindShell, Command: "pwd"}
	reply := func(text string) abi.Event {
		return abi.Event{Hook: abi.HookAfterModel, AfterModel: &abi.AfterModel{
			Reply: &abi.Message{Role: abi.RoleAssistant, Text: text, ToolCalls: []abi.ToolCall{{ID: "c1"}, kept}}, Finish: abi.FinishToolCalls,
		}}
	}
	return []exchange{
		{counted: true, event: once, want: abi.Decision{Notes: []string{"window 128000", "once; 1 new; tokens 9 4"}, BeforeModel: &abi.BeforeModelDecision{
			AppendOnce: []abi.Message{
				{Role: abi.RoleUser, Text: "first"},
				{Role: abi.RoleUser, Text: "second", Images: []abi.Image{{MediaType: "image/png", Data: []byte{0x89, 0}}}},
			},
			System: new("system"), AppendSystem: "one\n\ntwo",
			Tools: &abi.ToolList{Keep: []string{"bash", "echo"}, Add: []abi.Tool{{Name: "extra", Description: "For now."}}},
		}}},
		// What was sent once is not in the history. An empty prompt and an empty list differ from none.
		{counted: true, event: turn("3", "no tools"), want: abi.Decision{
			Notes: []string{"once,no tools; 1 new; tokens 9 4"}, BeforeModel: &abi.BeforeModelDecision{System: new(""), Tools: &abi.ToolList{}},
		}},

		{counted: true, event: reply("edit"), want: abi.Decision{Notes: []string{"edited, 3 calls"}, AfterModel: &abi.AfterModelDecision{
			Text:      new("edited"),
			ToolCalls: &abi.ToolCallList{Calls: []abi.ToolCall{kept, {Kind: abi.ToolKindShell, Command: "ls"}, {Name: "echo", Arguments: `{"a":1}`}}},
		}}},
		{counted: true, event: reply("strip"), want: abi.Decision{AfterModel: &abi.AfterModelDecision{Text: new(""), ToolCalls: &abi.ToolCallList{}}}},
		{counted: true, event: reply("edit and retry"), want: abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: new("again")}}},
	}
}

func fileScript() []exchange {
	read := &abi.EffectCall{ReadFile: &abi.ReadFileCall{Path: "from"}}
	copying := func(content string, written *abi.EffectReply, want string) exchange {
		return exchange{
			event: shell("copy"), effect: read, reply: &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: content}},
			more: []effectStep{{&abi.EffectCall{WriteFile: &abi.WriteFileCall{Path: "/to", Content: content}}, written}}, want: answered(want),
		}
	}
	return []exchange{
		copying(strings.Repeat("\x89\x00\xff", 300_000), nil, "900000 bytes"),
		copying("", nil, "0 bytes"),
		copying("a", refusal(abi.ErrorKindOther, "read-only"), "read-only"),
		{event: shell("copy"), effect: read, reply: refusal(abi.ErrorKindNotFound, "gone"), want: answered("not found: gone")},
		{event: shell("install"), effect: &abi.EffectCall{WriteFile: &abi.WriteFileCall{Path: "bin/tool", Content: "#!/bin/sh", Executable: true}}},
		{event: shell("no path"), want: answered("invalid")}, // the host answers this itself
	}
}

func agentScript() []exchange {
	full := &abi.EffectCall{Agent: &abi.AgentCall{
		Task: "look", System: "be brief", Tools: []string{"bash", "echo"}, Params: &abi.ModelParams{Model: "small"}, MaxModelCalls: 5, TimeoutMS: 3000,
	}}
	plain := &abi.EffectCall{Agent: &abi.AgentCall{Task: "look", Params: &abi.ModelParams{}}}
	return []exchange{
		{event: shell("agent"), effect: full, reply: &abi.EffectReply{Agent: &abi.AgentReply{Text: "seen", EndedBy: "agent", ModelCalls: 4}},
			want: answered("seen, by agent after 4")},
		{event: shell("plain agent"), effect: plain, reply: refusal(abi.ErrorKindBudget, "spent"), want: answered("spent")},
		{event: shell("no task"), want: answered("invalid")}, // the host answers this itself
	}
}

// loopScript has the guest put each reply of a side call back into the next one.
func loopScript() []exchange {
	calls := []abi.ToolCall{{ID: "c1", Name: "sum", Arguments: `{"a":1}`}, {ID: "c2", Name: "sum", Arguments: `{"b":`}}
	messages := []abi.Message{
		{Role: abi.RoleUser, Text: "add"},
		{Role: abi.RoleAssistant, Text: "adding", ToolCalls: calls},
		{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: "c1", Output: `{"a":1}`}, {CallID: "c2", Output: `{"b":`}}},
		{Role: abi.RoleAssistant, Text: "(no reply)"},
		{Role: abi.RoleUser, Text: "go on"},
	}
	asking := func(n int) *abi.EffectCall {
		return &abi.EffectCall{Model: &abi.ModelCall{Messages: messages[:n], Params: &abi.ModelParams{}, Tools: []abi.Tool{{Name: "sum"}}}}
	}
	return []exchange{{
		event: shell("loop"), want: answered("3"),
		effect: asking(1), reply: &abi.EffectReply{Model: &abi.ModelReply{Text: "adding", Finish: abi.FinishToolCalls, ToolCalls: calls}},
		more: []effectStep{
			{asking(3), &abi.EffectReply{Model: &abi.ModelReply{Text: "\n", Finish: abi.FinishLength}}},
			{asking(5), &abi.EffectReply{Model: &abi.ModelReply{Text: "3", Finish: abi.FinishDone}}},
		},
	}}
}
