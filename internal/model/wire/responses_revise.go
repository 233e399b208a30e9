package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// An outputItem is a message or a tool call of a reply, with the reasoning items that came directly before it.
type outputItem struct {
	abi.Message
	raw       gjson.Result
	reasoning []string
}

func (f responses) outputItems(echo string) (items []outputItem) {
	var reasoning []string
	for _, v := range gjson.Parse("[" + echo + "]").Array() {
		if v.Get("type").Str == "reasoning" {
			reasoning = append(reasoning, v.Raw)
			continue
		}
		fields, _ := pickFields(v, responsesItemFields...) // an item that cannot be read matches none of the new ones
		items = append(items, outputItem{f.decode(fields), v, reasoning})
		reasoning = nil
	}
	return items
}

// Revise implements [Format]. The API ties reasoning to the id of the item after it. So reasoning stays with that item, edited or not,
// and goes if that item does. An item keeps its id only after reasoning, since the API would otherwise miss the reasoning for it.
func (f responses) Revise(r *Request, echo string, m abi.Message) string {
	old := f.outputItems(echo)
	var out []string
	reasoned := false
	for i, raw := range f.items(r, m) {
		item := f.outputItems(raw)[0]
		prefix, _, _ := strings.Cut(item.raw.Get("id").Str, "_")
		id := fmt.Sprintf(`"%s_%s%d"`, prefix, shortHash(fmt.Sprint(len(r.Messages), echo)), i)
		if at := slices.IndexFunc(old, item.takesPlaceOf); at >= 0 {
			was := old[at]
			old = slices.Delete(old, at, at+1)
			out = append(out, was.reasoning...)
			reasoned = reasoned || len(was.reasoning) > 0
			if reasoned {
				id = cmp.Or(was.raw.Get("id").Raw, id)
			}
			if len(item.ToolCalls) > 0 && item.ToolCalls[0] == was.ToolCalls[0] {
				raw = was.raw.Raw
			} else if was.raw.Get("phase").Exists() { // tells the agent and the model whether a message is the final answer
				raw = set(raw, "phase", finishWord(finishOf(m), "final_answer", "commentary", ""))
			}
		}
		out = append(out, set(raw, "id", id))
	}
	return strings.Join(out, ",")
}

// takesPlaceOf reports whether both items are messages, or both are the same call to the same tool.
func (item outputItem) takesPlaceOf(old outputItem) bool {
	if len(item.ToolCalls) == 0 || len(old.ToolCalls) == 0 {
		return item.raw.Get("type").Str == old.raw.Get("type").Str
	}
	return item.ToolCalls[0].ID == old.ToolCalls[0].ID && item.ToolCalls[0].Name == old.ToolCalls[0].Name
}

func (responses) writeRevised(r *Request, id, raw string, reply *Reply) string {
	u, status, details := reply.Usage, "completed", "null"
	if reply.Finish == abi.FinishLength {
		status, details = "incomplete", `{"reason":"max_output_tokens"}`
	}
	head := fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":0,"model":%s,"error":null`, id, Quote(reply.Model))
	output := oneLine("[" + raw + "]")
	whole := fmt.Sprintf(`%s,"status":"%s","incomplete_details":%s,"output":%s,"usage":{"input_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"output_tokens":%d,`+
		`"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}}`,
		head, status, details, output, u.InputTokens, u.CachedTokens, u.CacheWriteTokens, u.OutputTokens, u.Tokens())
	if !r.Stream {
		return whole
	}
	var w responsesWriter
	w.send("created", `"response":`+head+`,"status":"in_progress","output":[]}`)
	for i, item := range gjson.Parse(output).Array() {
		w.item(i, item.Raw)
	}
	w.send(status, `"response":`+whole)
	return w.b.String()
}
