package gateway

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func (r *rig) hook(e *abi.Event) (int, *abi.Decision) {
	res, body := do(r.request(HookPath, string(e.Append(nil))))
	var d abi.Decision
	if res.StatusCode == 200 {
		r.same(nil, d.Decode([]byte(body)))
	}
	return res.StatusCode, &d
}

func TestHookTakesOnlyThePayload(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, format: wire.OpenAI, config: Config{ToolHooks: true}}
	refusal := &abi.StopDecision{ContinueWith: new("more")}
	r.decide = func(*abi.Event) *abi.Decision { return &abi.Decision{Notes: []string{"private"}, Stop: refusal} }
	r.start()
	r.expect(200, user("go"))
	for i := range uint32(2) {
		_, d := r.hook(&abi.Event{Hook: abi.HookStop, Turn: 9, Seed: 9, Conversation: "x", Start: &abi.Start{}, Stop: &abi.Stop{FinalText: "\xff", Refused: 9}})
		r.same(&abi.Decision{Stop: refusal}, d)
		r.same(&abi.Event{Hook: abi.HookStop, Turn: 1, Conversation: "main", Stop: &abi.Stop{FinalText: "\xff", Refused: i}}, r.fired(abi.HookStop)[i])
	}
	for _, e := range []*abi.Event{{Hook: abi.HookStart, Start: &abi.Start{}}, {Hook: abi.HookBeforeTool}, {Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{}}} {
		status, _ := r.hook(e)
		r.same([]int{400, 0}, []int{status, len(r.fired(e.Hook))})
	}
}

func TestBeforeTool(t *testing.T) {
	t.Parallel()
	shell, hidden, own := abi.ToolCall{Name: "bash", Kind: abi.ToolKindShell}, abi.ToolCall{Name: "edit"}, abi.ToolCall{Name: "view"}
	rewrite, answer := &abi.BeforeToolDecision{Command: new("ls")}, &abi.BeforeToolDecision{Answer: new("a")}
	denied := &abi.BeforeToolDecision{Deny: new(`The tool "edit" is not available.`)}
	for _, c := range []struct {
		call          abi.ToolCall
		decided, want *abi.BeforeToolDecision
		fault         string
	}{
		{call: shell, want: &abi.BeforeToolDecision{}},
		{call: shell, decided: rewrite, want: rewrite},
		{call: own, decided: answer, want: answer},
		{call: own, fault: "answer or deny"},
		{call: hidden, want: denied},
		{call: hidden, decided: &abi.BeforeToolDecision{Arguments: new("{}")}, want: denied},
	} {
		r := &rig{t: t, format: wire.Anthropic, config: Config{ToolHooks: true}}
		r.decide = func(*abi.Event) *abi.Decision { return &abi.Decision{BeforeTool: c.decided} }
		r.start()
		r.same(nil, r.Steer(&abi.StartDecision{Tools: []abi.Tool{{Name: "view"}}, HideTools: []string{"edit"}}))
		status, d := r.hook(&abi.Event{Hook: abi.HookBeforeTool, BeforeTool: &c.call})
		r.same(c.want, d.BeforeTool)
		r.same(c.fault == "", status == 200)
		if c.fault != "" {
			endedWith[*BadDecision](r, c.fault)
		}
	}
}

func TestAskFromInsideAHook(t *testing.T) {
	t.Parallel()
	ways(t, []bool{false}, func(t *testing.T, r *rig) {
		r.limits.ModelCalls = 2
		look := &abi.ModelCall{System: "judge", Params: &abi.ModelParams{Model: "big"}, Messages: []abi.Message{
			{Role: abi.RoleUser, Text: "look", Images: []abi.Image{{MediaType: "image/png", Data: []byte("png")}}},
		}}
		var results []string
		r.decide = func(*abi.Event) *abi.Decision {
			if reply, failed, err := r.Ask(look); reply != nil {
				results = append(results, reply.Text)
			} else if err == nil {
				results = append(results, failed.Kind.String())
			}
			return nil
		}
		r.start()
		r.expect(200, user("go"))
		r.Close()
		r.same([]string{"Looking.", "budget"}, results)
		if sent := must(wire.ParseAt(r.format, r.paths[0], r.requests()[0])); sent.Model != "large" || sent.System != "judge" || !strings.Contains(sent.Body, "cG5n") {
			t.Errorf("sent %s", sent.Body)
		}
		r.same([]any{1, nil}, []any{len(r.fired(abi.HookBeforeModel)), r.cause()})
	})
}

func TestAskFails(t *testing.T) {
	t.Parallel()
	ways(t, []bool{false}, func(_ *testing.T, r *rig) {
		r.failFirst(1, status(401, ""))
		r.start()
		for _, messages := range [][]abi.Message{nil, {answered("a", "1")}} {
			_, failed, _ := r.Ask(&abi.ModelCall{Messages: messages})
			r.same(abi.ErrorKindInvalid, failed.Kind)
		}
		_, _, err := r.Ask(&abi.ModelCall{Messages: []abi.Message{user("go")}, Params: &abi.ModelParams{Model: "huge"}})
		r.End(err)
		endedWith[*BadDecision](r, "alias")
		_, _, err = r.Ask(&abi.ModelCall{Messages: []abi.Message{user("go")}})
		r.End(err)
		endedWith[*Outage](r, "401")
		r.spentCalls(0, 0)
	})
}
