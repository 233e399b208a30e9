package wire

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

var everyEdit = Edit{
	AppendSystem: "more",
	AddTools:     []abi.Tool{{Name: "view", Description: "d"}},
	HideTools:    map[string]bool{"bash": true},
	Params:       abi.ModelParams{Model: "big", Effort: abi.EffortHigh, Temperature: new(0.0), MaxOutputTokens: 7},
}

func TestRewrite(t *testing.T) {
	t.Parallel()
	const (
		user       = `{"role":"user","content":"hi"}`
		openAIBody = `{"model":"m","max_tokens":1,"x": 1.0,"tools":[{"type":"function","function":{"name":"bash"}}],` +
			`"tool_choice":{"function":{"name":"bash"}},"messages":[{"role":"system","content":"a"},{"role":"developer","content":"b"},` + user + `]}`
		anthropicBody = `{"model":"m","max_tokens":1,"x": 1.0,"tools":[{"name":"bash"}],"tool_choice":{"name":"bash"},` +
			`"system":[{"text":"a"},{"text":"b","cache_control":{}}],"messages":[` + user + `]}`
	)
	hide := Edit{HideTools: everyEdit.HideTools}
	for _, c := range []struct {
		format     Format
		body       string
		edit       Edit
		path, want string
	}{
		{OpenAI, openAIBody, Edit{}, "@this", openAIBody},
		{OpenAI, openAIBody, everyEdit, "[model,max_tokens,reasoning_effort,temperature,x,tool_choice]", `["big",7,"high",0,1.0]`},
		{OpenAI, openAIBody, everyEdit, "[tools.#.function.name,messages.#.content]", `[["view"],["a","b\n\nmore","hi"]]`},
		{OpenAI, openAIBody, Edit{System: new("c"), AppendSystem: "d"}, "messages", `[{"role":"developer","content":"c\n\nd"},` + user + `]`},
		{OpenAI, openAIBody, Edit{System: new("")}, "messages", `[` + user + `]`},
		{OpenAI, openAIBody, hide, "[tools,tool_choice]", `[]`},
		{OpenAI, with(`"x":1`), everyEdit, "[max_completion_tokens,messages.0]", `[7,{"role":"system","content":"more"}]`},
		{OpenAI, with(`"stream":true,"stream_options":null`), Edit{}, "stream_options", `{"include_usage":true}`},
		{Anthropic, anthropicBody, Edit{}, "@this", anthropicBody},
		{Anthropic, anthropicBody, everyEdit, "[model,max_tokens,output_config.effort,temperature,x,tool_choice]", `["big",7,"high",0,1.0]`},
		{Anthropic, anthropicBody, everyEdit, "[tools.#.name,system]", `[["view"],[{"text":"a"},{"text":"b\n\nmore","cache_control":{}}]]`},
		{Anthropic, anthropicBody, Edit{System: new("c")}, "system", `[{"text":"c","cache_control":{}}]`},
		{Anthropic, anthropicBody, Edit{System: new("")}, "system", ``},
		{Anthropic, anthropicBody, hide, "[tools,tool_choice]", `[]`},
		{Anthropic, with(`"system":"a"`), Edit{AppendSystem: "\xff"}, "system", `"a\n\n�"`},
	} {
		r, err := c.format.Parse(c.body)
		if err != nil {
			t.Fatal(err)
		}
		body := c.format.Rewrite(r, c.edit)
		if got := gjson.Get(body, c.path).Raw; got != c.want {
			t.Errorf("%s of %s:\n got %s\nwant %s", c.path, body, got, c.want)
		}
	}
}

func TestSystemMessagesKeepTheirPlace(t *testing.T) {
	t.Parallel()
	raw := map[rune]string{
		'u': `{"role":"user","content":"u"}`, 'a': `{"role":"assistant","content":"a"}`, 'e': `{"role":"system","content":[]}`,
		's': `{"role":"system","content":"s"}`, 'S': `{"role":"user","content":"s"}`,
	}
	expand := func(letters string) (messages []string) {
		for _, letter := range letters {
			messages = append(messages, raw[letter])
		}
		return messages
	}
	for edited, want := range map[string]string{"usaus": "usaus", "usu": "uus", "usuau": "uusau", "sau": "Sau", "uasa": "uaSa", "usus": "uuSs", "eua": "eua"} {
		if got := placeSystem(expand(edited)); !slices.Equal(got, expand(want)) {
			t.Errorf("%s: got %s, want %s", edited, got, want)
		}
	}
}

func TestParamsFitAThinkingBudget(t *testing.T) {
	t.Parallel()
	r, _ := Anthropic.Parse(with(`"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":31999}`))
	for want, p := range map[string]abi.ModelParams{
		"[32000,31999]": {}, "[8000,6000]": {MaxOutputTokens: 8000}, "[32000,2048]": {Effort: abi.EffortLow}, "[32000,24000]": {Effort: abi.EffortHigh},
	} {
		if got := gjson.Get(Anthropic.Rewrite(r, Edit{Params: p}), "[max_tokens,thinking.budget_tokens,output_config]").Raw; got != want {
			t.Errorf("%+v: got %s, want %s", p, got, want)
		}
	}
}
