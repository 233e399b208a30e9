package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func with(fields string) string {
	return `{"model":"m","messages":[{"role":"user","content":"hi"}],` + fields + `}`
}

func withPart(part string) string {
	return `{"model":"m","messages":[{"role":"user","content":[` + part + `]}]}`
}

// Each case pairs a request that must be refused with a nearly identical one that must pass.
var checks = []struct {
	only                 Format
	refused, why, passes string
}{
	{nil, with(`"model":"n"`), "twice", with(`"x":{"model":"n"}`)},
	{nil, with(`"mod\u0065l":"n"`), "twice", with(`"x":"\"model\":"`)},
	{nil, with(`"x":[{"a":1,"a":2}]`), "twice", with(`"x":[{"a":1},{"a":2,"A":3}]`)},
	{nil, with("\"a\xff\":1,\"a\xfe\":2"), "twice", with("\"a\xff\":1")},
	{nil, with(`"Model":"n"`), "spelled", with(`"Novel":"n"`)},
	{nil, with(`"toolſ":[]`), "spelled", with(`"tools":[]`)},
	{nil, with(`"x":1`) + "{}", "not valid JSON", with(`"x":1`) + "\n"},
	{nil, with(`"x":` + strings.Repeat("[", 1<<20)), "nested", with(`"x":[[[]]]`)},
	{nil, with(`"x":[1` + strings.Repeat(",1", maxValues) + "]"), "values", with(`"x":[1,1]`)},
	{nil, `[]`, "object", with(`"x":1`)},
	{nil, `{"model":"m","messages":[]}`, "at least one", with(`"x":1`)},
	{nil, with(`"stream":"true"`), "stream", with(`"stream":null`)},
	{nil, with(`"service_tier":"priority"`), "higher price", with(`"service_tier":"flex"`)},
	{nil, with(`"speed":"fast"`), "higher price", with(`"speed":"standard"`)},
	{nil, with(`"x":"\\","x":1`), "twice", with(`"x":"\\\",\"x\":1"`)},
	{nil, with(`"n":8`), `"n"`, with(`"n":1`)},
	{nil, with(`"web_search_options":{}`), "web_search_options", with(`"web_search_options":null`)},
	{nil, with(`"mcp_servers":[{}]`), "mcp_servers", with(`"mcp_servers":[ ]`)},
	{nil, with(`"container":"c"`), "container", with(`"metadata":{"container":"c"}`)},
	{nil, with(`"tools":{"type":"web_search"}`), "list", with(`"tools":null`)},
	{OpenAI, with(`"tools":[{"type":"web_search"}]`), "at the provider", with(`"tools":[{"type":"function","function":{"name":"web_search"}}]`)},
	{OpenAI, with(`"stream_options":{"Include_Usage":false}`), "spelled", with(`"stream_options":{"include_usage":false}`)},
	{OpenAI, withPart(`{"image_url":{"url":"http://a.invalid"}}`), "outside", withPart(`{"image_url":{"url":"data:image/png;base64,AA"}}`)},
	{OpenAI, withPart(`{"video_url":"http://a.invalid"}`), "outside", withPart(`{"type":"text","text":"http://a.invalid"}`)},
	{OpenAI, withPart(`{"file":{"file_id":"f"}}`), "outside", withPart(`{"file":{"file_data":"AAAA"}}`)},
	{OpenAI, withPart(`{"file":{"file_data":"http://a.invalid"}}`), "outside", withPart(`{"file":{"file_data":"data:,a"}}`)},
	{OpenAI, `{"model":"m","messages":[{"audio":{"id":"a"}}]}`, "outside", `{"model":"m","messages":[{"audio":null}]}`},
	{Anthropic, with(`"tools":[{"type":"web_search_20250305","name":"s"}]`), "at the provider", with(`"tools":[{"type":"bash_20250124","name":"bash"},{"name":"s"}]`)},
	{Anthropic, with(`"tools":[{"Type":"web_search_20250305"}]`), "spelled", with(`"tools":[{"name":"s","input_schema":{"Type":1}}]`)},
	{Anthropic, withPart(`{"source":{"type":"url","url":"u"}}`), "outside", withPart(`{"source":{"type":"base64","data":"AA"}}`)},
	{Anthropic, withPart(`{"type":"container_upload","file_id":"f"}`), "outside", withPart(`{"type":"tool_use","input":{"file_id":"f","url":"u"}}`)},
	{Anthropic, withPart(`{"type":"tool_addition","tool":{}}`), "add a tool", withPart(`{"type":"new_thinking","signature":"s"}`)},
	{
		Anthropic, withPart(`{"type":"tool_result","content":[{"source":{"type":"content","content":[{"source":{"type":"file"}}]}}]}`), "outside",
		withPart(`{"type":"tool_result","content":[{"source":{"type":"content","content":[{"source":{"type":"base64"}}]}}]}`),
	},
}

func TestParse(t *testing.T) {
	t.Parallel()
	for _, c := range checks {
		for _, f := range []Format{OpenAI, Anthropic} { // the others have no list of messages
			if c.only != nil && c.only != f {
				continue
			}
			if _, err := f.Parse(c.refused); err == nil || !strings.Contains(err.Error(), c.why) {
				t.Errorf("%s: %.200s: got %v, want %q", f.API().Name, c.refused, err, c.why)
			}
			if _, err := f.Parse(c.passes); err != nil {
				t.Errorf("%s: %s: %v", f.API().Name, c.passes, err)
			}
		}
	}
}

// Any request that Parse accepts must be valid JSON, and be accepted again, after every kind of edit.
func FuzzParse(f *testing.F) {
	for _, c := range checks {
		f.Add(c.passes)
	}
	f.Add(" " + with(`"syst\u0065m":["a",1],"stream":true,"output_config":[],"t\u006fols":[]`))
	f.Fuzz(func(t *testing.T, body string) {
		for _, format := range Formats {
			r, err := format.Parse(body)
			if err != nil {
				continue
			}
			edited := format.Rewrite(r, everyEdit)
			if _, err := format.Parse(edited); err != nil || !json.Valid([]byte(edited)) {
				t.Errorf("%s: %v", edited, err)
			}
		}
	})
}
