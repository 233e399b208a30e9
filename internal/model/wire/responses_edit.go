package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// Rewrite also says "store":false if r does not, since the provider's default is to keep every reply.
func (f responses) Rewrite(r *Request, e Edit) string {
	body := r.Body
	if r.top["store"].Type != gjson.False {
		body = set(body, "store", "false")
	}
	edit := responsesEdit{r: r, e: &e, body: body}
	edit.systemMessages, edit.messages = raws(r.systemMessages), raws(r.Messages)
	if e.Messages != nil {
		edit.messages, edit.inputChanged = f.fixCallTypes(r, e.Messages), true
	}
	edit.tools()
	edit.system()
	if edit.inputChanged {
		items := slices.DeleteFunc(append(edit.systemMessages, edit.messages...), blank)
		edit.body = set(edit.body, "input", array(items))
	}
	return f.tune(edit.body, e.Params, e.Target)
}

// responsesEdit is a rewrite under way. An item that has gone is left empty.
type responsesEdit struct {
	responses
	r                        *Request
	e                        *Edit
	body                     string
	systemMessages, messages []string
	inputChanged             bool // whether the input must be written anew
}

// system adds to the prompt where it ends, and replaces it where it starts.
func (x *responsesEdit) system() {
	if !x.e.changesSystem() {
		return
	}
	last := -1
	for i, m := range x.r.systemMessages {
		if m.Text != "" {
			if last >= 0 && x.e.System != nil {
				x.systemMessages[last] = ""
			}
			last, x.inputChanged = i, true
		}
	}
	instructions := x.r.top["instructions"].Str
	if last < 0 || x.e.System != nil && instructions != "" {
		if last >= 0 {
			x.systemMessages[last] = ""
		}
		if now := x.e.SystemAfter(instructions); blank(now) {
			x.body = remove(x.body, "instructions")
		} else {
			x.body = set(x.body, "instructions", Quote(now))
		}
	} else if content := editSystem(gjson.Get(x.systemMessages[last], "content"), x.e); content == "" {
		x.systemMessages[last] = ""
	} else {
		x.systemMessages[last] = set(x.systemMessages[last], "content", content)
	}
}

// tools hides tools wherever they are listed, and adds them to the first list.
func (x *responsesEdit) tools() {
	hidden := func(t Tool) bool { return x.e.HideTools[t.Name] }
	added := encodeTools(x.e.AddTools, x.encodeTool)
	if len(added) == 0 && !slices.ContainsFunc(x.r.Tools, hidden) {
		return
	}
	left := len(added) > 0 || slices.ContainsFunc(x.r.Tools, func(t Tool) bool { return !hidden(t) })
	for i := range x.systemMessages {
		if isSet(x.r.top["tools"]) || !x.list(&x.systemMessages[i], added) {
			x.list(&x.systemMessages[i], nil)
		} else {
			added = nil
		}
	}
	for i := range x.messages {
		x.list(&x.messages[i], nil)
	}
	switch tools, changed := x.withoutHidden(x.r.top["tools"], "", x.e.HideTools); {
	case !left:
		x.body = remove(x.body, "tools", "tool_choice", "parallel_tool_calls")
	case changed || len(added) > 0:
		x.body = set(x.body, "tools", array(x.addTools(tools, added)))
	}
	if choice := x.r.top["tool_choice"]; choice.IsObject() {
		_, gone := x.withoutHidden(choice, "", x.e.HideTools)
		_, someGone := x.withoutHidden(choice.Get("tools"), "", x.e.HideTools)
		if gone || someGone {
			x.body = remove(x.body, "tool_choice")
		}
	}
}

// list edits the tools that an item lists, and reports whether it is such an item.
func (x *responsesEdit) list(item *string, added []string) bool {
	listed := gjson.Get(*item, "tools")
	if !listed.IsArray() || !gjson.Valid(*item) { // the items of an assistant's turn list none
		return false
	}
	tools, changed := x.withoutHidden(listed, "", x.e.HideTools)
	tools = x.addTools(tools, added)
	switch {
	case len(tools) == 0 && gjson.Get(*item, "type").Str == "additional_tools":
		*item, x.inputChanged = "", true
	case changed || len(added) > 0:
		*item, x.inputChanged = set(*item, "tools", array(tools)), true
	}
	return true
}

// withoutHidden returns a list's tools without the hidden ones and the namespaces that those leave empty, and whether it had any.
func (f responses) withoutHidden(list gjson.Result, space string, hide map[string]bool) (tools []string, changed bool) {
	for _, v := range list.Array() {
		kind, name := v.Get("type").Str, v.Get("name").Str
		if kind == "namespace" {
			if inner, less := f.withoutHidden(v.Get("tools"), name, hide); less {
				changed = true
				if len(inner) > 0 {
					tools = append(tools, set(v.Raw, "tools", array(inner)))
				}
				continue
			}
		} else if hide[f.qualify(space, cmp.Or(name, kind))] {
			changed = true
			continue
		}
		tools = append(tools, v.Raw)
	}
	return tools, changed
}

// addTools adds tools to a list, inside the default namespace if the list spells that out.
func (responses) addTools(tools, added []string) []string {
	for i, raw := range tools {
		if v := gjson.Parse(raw); v.Get("type").Str == "namespace" && v.Get("name").Str == defaultNamespace {
			tools[i] = set(raw, "tools", array(append(rawItems(v.Get("tools")), added...)))
			return tools
		}
	}
	return append(tools, added...)
}

// fixCallTypes gives the calls and results that Encode wrote the types that their tools need.
func (f responses) fixCallTypes(r *Request, messages []string) []string {
	names := map[string]string{} // by call id
	for _, m := range r.Messages {
		for _, c := range m.ToolCalls {
			names[c.ID] = c.Name
		}
	}
	out := slices.Clone(messages)
	for i, raw := range out {
		if strings.HasPrefix(raw, responsesCallStart) && gjson.Valid(raw) {
			item, _ := pickFields(gjson.Parse(raw), responsesItemFields...)
			c := f.decodeCall(item)
			names[c.ID] = c.Name
			if kind := f.toolType(r, c.Name); kind != "function" {
				out[i] = f.encodeCall(c, kind)
			}
		} else if strings.HasPrefix(raw, responsesResultStart) {
			switch id := gjson.Get(raw, "call_id"); f.toolType(r, names[id.Str]) {
			case "custom":
				out[i] = set(raw, "type", `"custom_tool_call_output"`)
			case "tool_search": // its result cannot hold text
				out[i] = `{"type":"tool_search_output","call_id":` + id.Raw + `,"status":"completed","execution":"client","tools":[]}`
			}
		}
	}
	return out
}

// toolType returns the type of r's tool with this name.
func (responses) toolType(r *Request, name string) string {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return gjson.Get(r.Tools[i].Raw, "type").Str
	}
	return "function"
}

// encryptedReasoning is what a request includes to get reasoning that it can send back without the provider's store.
// OpenAI now includes it unasked, but other servers may not, and a model that does not reason refuses it.
const encryptedReasoning = "reasoning.encrypted_content"

func (f responses) Compose(d Draft) string {
	body := set(d.baseOpenAIBody(), "store", "false")
	if d.Target.reasons() || d.Target.Reasoning == "" && d.Params.Effort != abi.EffortUnspecified {
		body = set(body, "include", array([]string{Quote(encryptedReasoning)}))
	}
	if !blank(d.System) {
		body = set(body, "instructions", Quote(d.System))
	}
	if len(d.Tools) > 0 {
		body = set(body, "tools", array(encodeTools(d.Tools, f.encodeTool)))
	}
	return f.tune(set(body, "input", array(d.Messages)), d.Params, d.Target)
}

func (responses) tune(body string, p abi.ModelParams, target Target) string {
	if p == (abi.ModelParams{}) {
		return body
	}
	t := &paramEditor{target, p, body}
	t.setOpenAIParams("reasoning.effort")
	t.setCap("max_output_tokens", 16) // the least that the API takes
	if t.Reasoning == price.NoReasoning {
		if at := slices.Index(rawItems(t.get("include")), Quote(encryptedReasoning)); at >= 0 {
			t.remove("include." + strconv.Itoa(at))
		}
	}
	return t.body
}

// encodeTool turns off strict mode, which is this API's default and makes every argument required.
func (responses) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"type":"function","name":%s,"description":%s,"parameters":%s,"strict":false}`,
		Quote(t.Name), Quote(t.Description), t.Schema)
}
