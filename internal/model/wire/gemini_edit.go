package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// Rewrite implements [Format]. It also removes any "model" field from the body, so that only the URL path can choose the model.
func (f gemini) Rewrite(r *Request, e Edit) string {
	body := r.Body
	if r.top["model"].Exists() {
		body = remove(body, "model")
	}
	body = f.editTools(body, r, &e)
	if e.changesSystem() {
		body = f.editSystem(body, r.top["systemInstruction"], &e)
	}
	if messages, changed := e.messagesAfter(r); changed {
		body = set(body, "contents", array(f.linkResults(slices.Concat(messages, e.Once))))
	}
	if e.Params.Model != "" && e.Target.Reasoning == price.ByLevel {
		body = f.signCalls(body)
	}
	return f.editConfig(body, rawObject(r.top["generationConfig"]), e.Params, e.Target, cmp.Or(e.Params.Model, r.Model))
}

// signCalls gives each message's first tool call a stand-in thought signature if it has none. Gemini 3 and later require a
// signature, and the history may come from an older model.
func (gemini) signCalls(body string) string {
	contents := rawItems(gjson.Get(body, "contents"))
	for i, raw := range contents {
		parts := rawItems(gjson.Get(raw, "parts"))
		first := slices.IndexFunc(parts, func(part string) bool { return isSet(protoGet(part, "functionCall")) })
		if first >= 0 && !isSet(protoGet(parts[first], "thoughtSignature")) {
			parts[first] = protoSet(parts[first], "thoughtSignature", Quote(geminiUnsigned))
			contents[i] = set(raw, "parts", array(parts))
		}
	}
	return set(body, "contents", array(contents))
}

// Compose implements [Format]. It ignores d.Cache, since Gemini caches every long prompt, and d.Stream, which belongs in the URL path.
func (f gemini) Compose(d Draft) string {
	body := f.editSystem("{}", gjson.Result{}, &Edit{System: &d.System})
	body = f.editTools(body, &Request{}, &Edit{AddTools: d.Tools})
	body = set(body, "contents", array(f.linkResults(d.Messages)))
	return f.editConfig(body, "{}", d.Params, d.Target, d.Params.Model)
}

func (gemini) editSystem(body string, system gjson.Result, e *Edit) string {
	parts := rawItems(system.Get("parts"))
	if len(parts) == 0 {
		parts = []string{"{}"}
	}
	edited := editSystem(gjson.Parse(array(parts)), e)
	if edited == "" {
		return protoRemove(body, "systemInstruction")
	}
	return protoSet(body, "systemInstruction", set(rawObject(system), "parts", edited))
}

func (f gemini) editTools(body string, r *Request, e *Edit) string {
	functions, changed := e.toolsAfter(r.Tools, f.encodeTool)
	if !changed {
		return body
	}
	if len(functions) == 0 {
		return protoRemove(remove(body, "tools"), "toolConfig")
	}
	for _, name := range protoGet(protoGet(r.top["toolConfig"].Raw, "functionCallingConfig").Raw, "allowedFunctionNames").Array() {
		if e.HideTools[name.Str] {
			body = protoRemove(body, "toolConfig")
		}
	}
	return set(body, "tools", `[{"functionDeclarations":`+array(functions)+`}]`)
}

func (gemini) forbidCalls(body string) string {
	return protoSet(body, "toolConfig", `{"functionCallingConfig":{"mode":"NONE"}}`)
}

func (gemini) encodeTool(t abi.Tool) string {
	return fmt.Sprintf(`{"name":%s,"description":%s,"parametersJsonSchema":%s}`, Quote(t.Name), Quote(t.Description), t.Schema)
}

// editConfig applies p to the request's generationConfig, the object that holds Gemini's parameters. config is that object's JSON.
func (f gemini) editConfig(body, config string, p abi.ModelParams, target Target, model string) string {
	if target.Reasoning == "" && strings.HasPrefix(model, "gemini-2") {
		target.Reasoning = price.ByBudget
	}
	edited := applyParams(config, p, target, f.setParams)
	if edited == config {
		return body
	}
	return protoSet(body, "generationConfig", edited)
}

func (f gemini) setParams(t *paramEditor) {
	if t.asked.Temperature != nil && !t.NoTemperature {
		t.set("temperature", formatFloat(*t.asked.Temperature))
	}
	if t.changesModel() && t.NoTemperature {
		t.remove("temperature", protoKey(t.body, "topP"), protoKey(t.body, "topK"))
	}
	t.setCap(protoKey(t.body, "maxOutputTokens"), 1)
	f.setThinking(t)
}

// setThinking writes the reasoning effort as a token budget or as a level, whichever the model takes. The API rejects both at once.
func (gemini) setThinking(t *paramEditor) {
	key := protoKey(t.body, "thinkingConfig")
	config := rawObject(t.get(key))
	level := t.effortToSet(strings.ToLower(protoGet(config, "thinkingLevel").Str))
	switch {
	case t.Reasoning == price.NoReasoning && t.changesModel():
		t.remove(key)
	case level != "" && t.Reasoning == price.ByBudget:
		// 24576 is the most that every Gemini 2.5 model accepts, and -1 lets the model decide.
		budgets := map[string]string{"minimal": "512", "low": "1024", "medium": "8192", "high": "24576"}
		t.set(key, protoSet(protoRemove(config, "thinkingLevel"), "thinkingBudget", cmp.Or(budgets[level], "-1")))
	case level != "":
		t.set(key, protoSet(protoRemove(config, "thinkingBudget"), "thinkingLevel", Quote(strings.ToUpper(level))))
	}
}
