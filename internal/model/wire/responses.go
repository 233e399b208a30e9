package wire

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// Responses is OpenAI's Responses API, without its stored state. A tool in a namespace is called "namespace.name".
var Responses Format = responses{}

type responses struct{}

var responsesAPI = API{
	Name: "openai-responses", Origin: "https://api.openai.com", Base: "/v1", Endpoint: "/responses",
	CountEndpoint: "/responses/input_tokens", CountField: "input_tokens",
	BaseVar: "OPENAI_BASE_URL", KeyVar: "OPENAI_API_KEY",
	// Codex sends it with the requests that list their tools in the input.
	Headers: []string{"X-Openai-Internal-Codex-Responses-Lite"},
}

func (responses) API() *API { return &responsesAPI }

func (responses) Authorize(h http.Header, key string) { OpenAI.Authorize(h, key) }

// encryptedReasoning is what a request includes to get reasoning that it can send back without the provider's store.
// OpenAI now includes it unasked, but other servers may not, and a model that does not reason refuses it.
const encryptedReasoning = "reasoning.encrypted_content"

func (f responses) Compose(d Draft) string {
	body := set(d.startOpenAI(), "store", "false")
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
	t := &tuning{target, p, body}
	t.tuneOpenAI("reasoning.effort")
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
