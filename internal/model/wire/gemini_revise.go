package wire

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// Revise implements [Format]. The API checks only the first call's signature. That stays if the model's first call is still the
// first, and any other gets the stand-in.
func (f gemini) Revise(_ *Request, echo string, m abi.Message) string {
	old, _ := readGeminiContent(gjson.Parse(echo)) // cannot fail: the reply has already been read
	var parts []string
	var signature gjson.Result
	for _, part := range old.parts {
		if gjson.Get(part, "thought").Bool() {
			parts = append(parts, part)
		} else if isSet(protoGet(part, "functionCall")) && !signature.Exists() {
			signature = protoGet(part, "thoughtSignature")
		}
	}
	said := f.parts(m)
	if len(said) == 0 {
		said = []string{geminiText(placeholder)}
	}
	if len(m.ToolCalls) > 0 && signature.Exists() && m.ToolCalls[0].ID == old.calls[0].ID {
		first := len(said) - len(m.ToolCalls)
		said[first] = set(said[first], "thoughtSignature", signature.Raw)
	}
	return geminiMessage("model", append(parts, said...))
}

func (f gemini) writeRevised(r *Request, id, raw string, reply *Reply) string {
	u := reply.Usage
	usage := fmt.Sprintf(`{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}`,
		u.InputTokens, u.CachedTokens, u.OutputTokens, u.Tokens())
	return streamIfAsked(f, r, fmt.Sprintf(
		`{"candidates":[{"content":%s,"finishReason":%s,"index":0}],"usageMetadata":%s,"modelVersion":%s,"responseId":"%s"}`,
		raw, finishWord(reply.Finish, "STOP", "STOP", "MAX_TOKENS"), usage, Quote(reply.Model), id))
}
