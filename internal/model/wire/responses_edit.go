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

// Rewrite implements [Format]. It also sets "store" to false, since by default the provider keeps every reply.
func (f responses) Rewrite(r *Request, e Edit) string {
	x := responsesEdit{r: r, e: &e, body: r.Body, systemMessages: raws(r.systemMessages), messages: r.Raws()}
	if r.top["store"].Type != gjson.False {
		x.body = set(x.body, "store", "false")
	}
	if messages, changed := e.messagesAfter(r); changed {
		x.messages = f.fixCallTypes(r, slices.Concat(messages, e.Once))
		x.inputChanged = true
	}
	x.editTools()
	if e.changesSystem() {
		x.editSystem()
	}
	if x.inputChanged {
		items := slices.DeleteFunc(append(x.systemMessages, x.messages...), blank)
		x.body = set(x.body, "input", array(items))
	}
	return applyParams(x.body, e.Params, e.Target, f.setParams)
}

// A responsesEdit holds the state of one call to [responses.Rewrite].
type responsesEdit struct {
	responses
	r    *Request
	e    *Edit
	body string
	// systemMessages and messages are the raw items of "input". A removed item is set to "", so that positions stay valid.
	systemMessages, messages []string
	inputChanged             bool
}

// editSystem edits the system prompt, which is "instructions" followed by the system messages. Appended text goes at the very end.
// A replacement goes into "instructions" if the request has that field, and the other system messages with text are removed.
func (x *responsesEdit) editSystem() {
	instructions := x.r.top["instructions"].Str
	var withText []int
	for i, m := range x.r.systemMessages {
		if m.Text != "" {
			withText = append(withText, i)
			x.inputChanged = true
		}
	}
	replaces := x.e.System != nil
	inInstructions := len(withText) == 0 || replaces && instructions != ""
	for n, i := range withText {
		item := &x.systemMessages[i]
		if n == len(withText)-1 && !inInstructions {
			*item = editSystemMessage(*item, x.e)
		} else if replaces {
			*item = ""
		}
	}
	if !inInstructions {
		return
	}
	if edited := x.e.SystemAfter(instructions); blank(edited) {
		x.body = remove(x.body, "instructions")
	} else {
		x.body = set(x.body, "instructions", Quote(edited))
	}
}

// editTools hides tools wherever they are listed: at the top level or in an input item. It adds new tools to the first list.
func (x *responsesEdit) editTools() {
	hidden := func(t Tool) bool { return x.e.HideTools[t.Name] }
	toAdd := encodeTools(x.e.AddTools, x.encodeTool)
	if len(toAdd) == 0 && !slices.ContainsFunc(x.r.Tools, hidden) {
		return
	}
	anyLeft := len(toAdd) > 0 || slices.ContainsFunc(x.r.Tools, func(t Tool) bool { return !hidden(t) })
	for i := range x.systemMessages {
		if !isSet(x.r.top["tools"]) && x.editItemTools(&x.systemMessages[i], toAdd) {
			toAdd = nil
		} else {
			x.editItemTools(&x.systemMessages[i], nil)
		}
	}
	for i := range x.messages {
		x.editItemTools(&x.messages[i], nil)
	}
	tools, changed := x.withoutHidden(x.r.top["tools"], "", x.e.HideTools)
	switch {
	case !anyLeft:
		x.body = remove(x.body, "tools", "tool_choice", "parallel_tool_calls")
	case changed || len(toAdd) > 0:
		x.body = set(x.body, "tools", array(x.addTools(tools, toAdd)))
	}
	if choice := x.r.top["tool_choice"]; choice.IsObject() {
		_, choiceHidden := x.withoutHidden(choice, "", x.e.HideTools)
		_, allowedHidden := x.withoutHidden(choice.Get("tools"), "", x.e.HideTools)
		if choiceHidden || allowedHidden {
			x.body = remove(x.body, "tool_choice")
		}
	}
}

// editItemTools hides and adds tools in an input item's list of tools. It returns false if the item has no such list.
func (x *responsesEdit) editItemTools(item *string, added []string) bool {
	listed := gjson.Get(*item, "tools")
	if !listed.IsArray() || !gjson.Valid(*item) { // an assistant turn of several items is not valid JSON, and lists no tools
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

// withoutHidden returns a list's raw tools without the hidden ones, and without the namespaces that this leaves empty.
func (f responses) withoutHidden(list gjson.Result, space string, hide map[string]bool) (tools []string, changed bool) {
	for _, v := range list.Array() {
		kind, name := v.Get("type").Str, v.Get("name").Str
		var inner []string
		var hides bool
		if kind == "namespace" {
			inner, hides = f.withoutHidden(v.Get("tools"), name, hide)
		} else {
			hides = hide[f.qualify(space, cmp.Or(name, kind))]
		}
		changed = changed || hides
		if !hides {
			tools = append(tools, v.Raw)
		} else if len(inner) > 0 {
			tools = append(tools, set(v.Raw, "tools", array(inner)))
		}
	}
	return tools, changed
}

// addTools appends raw tools to a list or, if the list has a namespace named "functions", to that namespace.
func (responses) addTools(tools, added []string) []string {
	for i, raw := range tools {
		if v := gjson.Parse(raw); v.Get("type").Str == "namespace" && v.Get("name").Str == defaultNamespace {
			tools[i] = set(raw, "tools", array(append(rawItems(v.Get("tools")), added...)))
			return tools
		}
	}
	return append(tools, added...)
}

// fixCallTypes corrects the types of the tool calls and results that Encode wrote, since Encode treats every tool as a function.
func (f responses) fixCallTypes(r *Request, messages []string) []string {
	names := map[string]string{} // the name of the called tool, by call id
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
			id := gjson.Get(raw, "call_id")
			switch f.toolType(r, names[id.Str]) {
			case "custom":
				out[i] = set(raw, "type", `"custom_tool_call_output"`)
			case "tool_search": // a tool_search_output cannot hold text, so it lists no tools instead
				out[i] = `{"type":"tool_search_output","call_id":` + id.Raw + `,"status":"completed","execution":"client","tools":[]}`
			}
		}
	}
	return out
}

// toolType returns the type of r's tool with this name, or "function" if r offers no such tool.
func (responses) toolType(r *Request, name string) string {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return gjson.Get(r.Tools[i].Raw, "type").Str
	}
	return "function"
}

// encryptedReasoning, listed under "include", asks for reasoning that can be sent back without the provider's stored state.
// OpenAI includes it by default, but other servers may not. A model that does not reason refuses it.
const encryptedReasoning = "reasoning.encrypted_content"

func (f responses) Compose(d Draft) string {
	body := set(d.baseOpenAIBody(), "store", "false")
	if d.Target.reasons() || d.Target.Reasoning == "" && d.Params.Effort != abi.EffortUnspecified {
		body = set(body, "include", array([]string{Quote(encryptedReasoning)}))
	}
	if !blank(d.System) {
		body = set(body, "instructions", Quote(d.System))
	}
	body = d.withTools(body, f.encodeTool)
	return applyParams(set(body, "input", array(d.Messages)), d.Params, d.Target, f.setParams)
}

func (responses) setParams(t *paramEditor) {
	t.setOpenAIParams("reasoning.effort")
	t.setCap("max_output_tokens", 16) // the API rejects a cap below 16
	if t.Reasoning == price.NoReasoning {
		if at := slices.Index(rawItems(t.get("include")), Quote(encryptedReasoning)); at >= 0 {
			t.remove("include." + strconv.Itoa(at))
		}
	}
}

func (responses) forbidCalls(body string) string {
	return set(body, "tool_choice", `"none"`)
}

// encodeTool writes t as a function tool with strict mode off. Strict mode is this API's default, and makes every argument required.
func (responses) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"type":"function","name":%s,"description":%s,"parameters":%s,"strict":false}`,
		Quote(t.Name), Quote(t.Description), t.Schema)
}
