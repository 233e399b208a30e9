package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func outline(messages []abi.Message) string {
	var words []string
	for _, m := range messages {
		word := m.Text
		for _, c := range m.ToolCalls {
			word += "call:" + c.ID
		}
		for _, r := range m.ToolResults {
			word += r.CallID + ":" + r.Output
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// outlines returns what the provider was sent, and what before_model was told.
func (r *rig) outlines() (sent, told []string) {
	for _, body := range r.requests() {
		var messages []abi.Message
		for _, m := range must(r.format.Parse(body)).Messages {
			messages = append(messages, m.Message)
		}
		sent = append(sent, outline(messages))
	}
	for _, e := range r.fired(abi.HookBeforeModel) {
		told = append(told, fmt.Sprint(e.Turn, " ", e.Conversation, ": ", outline(e.BeforeModel.Messages)))
	}
	return sent, told
}

func (r *rig) beforeModel(byTurn map[uint32]*abi.BeforeModelDecision) {
	r.decide = func(e *abi.Event) *abi.Decision {
		if e.Hook != abi.HookBeforeModel {
			return nil
		}
		return &abi.Decision{BeforeModel: byTurn[e.Turn]}
	}
}

func TestEditsKeepTheirPlace(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.beforeModel(map[uint32]*abi.BeforeModelDecision{
			1: {Append: []abi.Message{user("hint")}},
			4: {Edits: []abi.HistoryEdit{{From: 1, To: 4, Messages: []abi.Message{user("summary")}}, {From: 0, To: 0, Messages: []abi.Message{user("first")}}}},
		})
		r.start()
		altered := called("a")
		altered.ToolCalls[0].Arguments = `{"altered":true}`
		r.expect(200, user("go"))
		r.expect(200, user("go"), called("a"), answered("a", "1"))
		r.expect(200, user("aside"))
		r.expect(200, user("go"), altered, answered("a", "cleared"), called("b"), answered("b", "2"))
		r.expect(200, user("go"), altered, answered("a", "1"), called("b"), answered("b", "fresh"), user("more"))
		sent, told := r.outlines()
		r.same([]string{"go hint", "go hint call:a a:1", "aside", "first go summary call:b b:2", "first go summary call:b b:fresh more"}, sent)
		r.same([]string{"1 main: go", "2 main: call:a a:1", "3 2: aside", "4 main: call:b b:2", "5 main: more"}, told)
		first, events := r.fired(abi.HookAfterModel)[0].AfterModel, r.fired(abi.HookBeforeModel)
		r.same(first.InputTokens+first.OutputTokens, events[1].BeforeModel.ContextTokens)
		r.same(uint64(0), events[2].BeforeModel.ContextTokens)
	})
}

func TestAPassingMessageDoesNotEndTheConversation(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.beforeModel(map[uint32]*abi.BeforeModelDecision{1: {Append: []abi.Message{user("hint")}}})
		r.start()
		r.expect(200, user("go"), user("3-left"))
		r.expect(200, user("go"), called("a"), answered("a", "1"), user("2-left"))
		r.expect(200, user("go"), called("a"), answered("a", "1"), called("b"), answered("b", "2"), user("1-left"))
		r.expect(200, user("go"), user("aside"))
		sent, told := r.outlines()
		r.same([]string{"go 3-left hint", "go hint call:a a:1 2-left", "go hint call:a a:1 call:b b:2 1-left", "go aside"}, sent)
		r.same([]string{"1 main: go 3-left", "2 main: hint call:a a:1 2-left", "3 main: call:b b:2 1-left", "4 2: go aside"}, told)
		for i, dropped := range []uint32{0, 2, 1, 0} {
			r.same(dropped, r.fired(abi.HookBeforeModel)[i].BeforeModel.Dropped)
		}
	})
}

func TestAfterModelRetry(t *testing.T) {
	t.Parallel()
	everyWay(t, func(t *testing.T, r *rig) {
		r.answered = true
		r.failFirst(1, status(400, "prompt is too long"))
		r.decide = func(e *abi.Event) *abi.Decision {
			if e.Hook != abi.HookAfterModel {
				return nil
			}
			return &abi.Decision{AfterModel: &abi.AfterModelDecision{Retry: map[uint32]*string{1: new(""), 2: new("again")}[e.Turn]}}
		}
		r.start()
		if answer := r.expect(200, user("go")); strings.Contains(answer, "Look") || !strings.Contains(answer, "ne.") {
			t.Errorf("the agent got %s", answer)
		}
		r.expect(200, user("go"), user("more"))
		sent, told := r.outlines()
		r.same([]string{"go", "go", "go Looking. again", "go Looking. again more"}, sent)
		r.same([]string{"1 main: go", "2 main: ", "3 main: Looking. again", "4 main: more"}, told)
		r.spentCalls(4, 0)
	})
}

func TestBadEdits(t *testing.T) {
	t.Parallel()
	edit := func(from, to uint32, m ...abi.Message) *abi.BeforeModelDecision {
		return &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: from, To: to, Messages: m}}}
	}
	for d, want := range map[*abi.BeforeModelDecision]string{
		edit(1, 3): "", edit(2, 3, answered("a", "other")): "", edit(0, 3, user("new")): "",
		edit(0, 4): "the history has 3", edit(2, 1): "the history has 3", edit(0, 3): "no message",
		edit(1, 2): "does not follow its call", edit(2, 3): "not directly followed", edit(2, 2, user("between")): "not directly followed",
		{Params: &abi.ModelParams{Model: "huge"}}: `this run has ["big"]`,
	} {
		ways(t, []bool{false}, func(_ *testing.T, r *rig) {
			r.beforeModel(map[uint32]*abi.BeforeModelDecision{1: d})
			r.start()
			if want == "" {
				r.expect(200, user("go"), called("a"), answered("a", "1"))
				return
			}
			r.expect(403, user("go"), called("a"), answered("a", "1"))
			endedWith[*BadDecision](r, want)
			r.spentCalls(0, 0)
		})
	}
}

func TestTheAgentsOwnMistakeIsNoFault(t *testing.T) {
	t.Parallel()
	ways(t, []bool{false}, func(_ *testing.T, r *rig) {
		r.beforeModel(map[uint32]*abi.BeforeModelDecision{1: {Append: []abi.Message{user("hint")}}})
		r.start()
		r.expect(200, user("go"), called("a"))
	})
}

func TestSteeringHoldsAndParamsAreForOneCall(t *testing.T) {
	t.Parallel()
	everyWay(t, func(_ *testing.T, r *rig) {
		r.config.ToolHooks = true
		r.beforeModel(map[uint32]*abi.BeforeModelDecision{1: {Params: &abi.ModelParams{Model: "big"}}})
		r.start()
		r.same(nil, r.Steer(&abi.StartDecision{
			AppendSystem: "more", Tools: []abi.Tool{{Name: "view"}}, HideTools: []string{"bash"}, Params: &abi.ModelParams{Temperature: new(0.5)},
		}))
		r.expect(200, user("go"))
		r.expect(200, user("aside"))
		for i, name := range []string{"large", "m"} {
			sent := must(wire.ParseAt(r.format, r.paths[i], r.requests()[i]))
			temperature := gjson.Get(sent.Body, "temperature").Num + gjson.Get(sent.Body, "generationConfig.temperature").Num
			r.same([]any{name, "sys\n\nmore", 1, "view", 0.5}, []any{sent.Model, sent.System, len(sent.Tools), sent.Tools[0].Name, temperature})
		}
	})
}

func TestBadSteering(t *testing.T) {
	t.Parallel()
	tools := func(names ...string) *abi.StartDecision {
		var d abi.StartDecision
		for _, name := range names {
			d.Tools = append(d.Tools, abi.Tool{Name: name})
		}
		return &d
	}
	ways(t, []bool{false}, func(_ *testing.T, r *rig) {
		r.config = Config{ToolHooks: true, AgentTools: []string{"edit"}}
		r.start()
		for d, want := range map[*abi.StartDecision]string{
			tools("a", "a"): "twice", tools("edit"): "already has", {Params: &abi.ModelParams{Model: "huge"}}: "alias",
		} {
			r.End(r.Steer(d))
			endedWith[*BadDecision](r, want)
		}
		r.same(nil, r.Steer(tools("bash")))
		r.expect(403, user("go"))
		endedWith[*BadDecision](r, `already has a tool "bash"`)
	})
}
