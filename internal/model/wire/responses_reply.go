package wire

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
)

// fault reads an error object that came with the HTTP status 200, and infers the real status from its code.
func (responses) fault(detail gjson.Result) *Fault {
	if !isSet(detail) {
		detail.Raw = `{"message":"the provider gave no reason for a failed response"}`
	}
	statuses := map[string]int{
		"rate_limit_exceeded": 429, "insufficient_quota": 429, "slow_down": 503, "server_is_overloaded": 503, "server_error": 500,
		"context_length_exceeded": 400, "model_not_found": 404, "invalid_api_key": 401, "usage_not_included": 403,
	}
	f := ReadFault(http.StatusOK, `{"error":`+detail.Raw+"}")
	code := detail.Get("code").Str
	if status := cmp.Or(statuses[code], errorStatus(code)); status != 0 {
		f.Status = status
	} else if strings.HasPrefix(code, "invalid_") || strings.Contains(code, "image") || strings.HasSuffix(code, "_policy") {
		f.Status = http.StatusBadRequest
	}
	return f
}

func (f responses) ReadReply(body string) (*Reply, error) {
	if !IsObject(body) {
		return nil, ErrMalformed
	}
	doc := gjson.Parse(body)
	switch status := doc.Get("status").Str; {
	case isSet(doc.Get("error")) || status == "failed":
		return nil, f.fault(doc.Get("error"))
	case !doc.Get("output").IsArray() || slices.Contains([]string{"queued", "in_progress", "cancelled"}, status):
		return nil, ErrMalformed
	}
	var s responsesStream
	s.end(doc, "")
	reply, _ := s.Reply()
	return reply, nil
}

func (responses) ReadStream(*Request) Stream { return &responsesStream{} }

// responsesStream builds a reply from finished items, as clients do. Deltas are used only to estimate the size of a cut-off reply.
type responsesStream struct {
	responses
	reply             Reply
	items             []Message
	unfinished        int // the bytes of deltas since the last finished item
	refused, complete bool
}

func (s *responsesStream) Add(data string) (Step, error) {
	if data == "" || data == "[DONE]" {
		return Idle, nil
	}
	if !IsObject(data) {
		return Part, ErrMalformed
	}
	event := gjson.Parse(data)
	switch kind := event.Get("type").Str; kind {
	case "response.created", "response.queued", "response.in_progress":
		s.readModelAndUsage(event.Get("response"))
		return Idle, nil
	case "response.output_item.done":
		s.addItem(event.Get("item"))
	case "response.completed", "response.incomplete":
		if !event.Get("response").IsObject() {
			return Part, ErrMalformed
		}
		s.end(event.Get("response"), strings.TrimPrefix(kind, "response."))
		return Last, nil
	case "response.failed":
		s.readModelAndUsage(event.Get("response"))
		return Part, s.fault(event.Get("response.error"))
	case "response.error", "error", "":
		if detail := event.Get("error"); isSet(detail) {
			return Part, s.fault(detail)
		}
		if kind != "" {
			return Part, s.fault(event)
		}
		return Idle, nil
	default:
		if !strings.HasPrefix(kind, "response.") || kind == "response.keep_alive" { // servers differ in their keep-alive events
			return Idle, nil
		}
		s.unfinished += len(event.Get("delta").Str)
	}
	return Part, nil
}

func (s *responsesStream) addItem(v gjson.Result) {
	item, err := pickFields(v, responsesItemFields...)
	if err != nil {
		return
	}
	if item["type"].Str == "message" {
		item["role"] = gjson.Result{Str: "assistant"}
		s.refused = s.refused || s.refusal(item) != ""
	}
	m := s.decode(item)
	size := len(m.Text)
	for _, c := range m.ToolCalls {
		size += len(c.Arguments)
	}
	s.items = append(s.items, Message{Message: m})
	s.reply.Size += max(size, s.unfinished)
	s.unfinished = 0
}

func (s *responsesStream) readModelAndUsage(response gjson.Result) {
	s.reply.Model = cmp.Or(response.Get("model").Str, s.reply.Model)
	if u := response.Get("usage"); u.IsObject() {
		s.reply.Usage = openAIUsage(u)
		s.reply.readCost(u)
	}
}

// end reads the final response object. status, which the event's type implies, is used if the response has no status of its own.
func (s *responsesStream) end(response gjson.Result, status string) {
	s.readModelAndUsage(response)
	if len(s.items) == 0 {
		for _, item := range response.Get("output").Array() {
			s.addItem(item)
		}
	}
	s.reply.FinishReason = cmp.Or(response.Get("incomplete_details.reason").Str, response.Get("status").Str, status)
	s.complete = true
}

func (s *responsesStream) Reply() (*Reply, bool) {
	r := s.reply
	r.Message = s.joinTurn(s.items).Message
	r.Size += s.unfinished
	return r.classifyFinish(s.refused), s.complete
}

// Echo implements [Format]. It drops reasoning that only the provider's stored state could restore, and later items' ids, which
// would refer to it. It also drops reasoning at the end of a cut-off reply, since the API requires another item after reasoning.
func (f responses) Echo(body string) string {
	var items []string
	droppedReasoning := false
	end := 0 // the number of items up to the last one that is not reasoning
	for _, v := range gjson.Get(body, "output").Array() {
		raw, kind := v.Raw, v.Get("type").Str
		content := cmp.Or(contentText(v.Get("content")), v.Get("content.0.refusal").Str)
		switch {
		case !v.IsObject() || kind == "message" && blank(content):
		case kind == "reasoning" && v.Get("encrypted_content").Str == "" && !isSet(v.Get("content")):
			droppedReasoning = true
		case kind == "reasoning":
			items = append(items, remove(raw, "status")) // the API may send a status on reasoning, but rejects it in a request
		default:
			if droppedReasoning {
				raw = remove(raw, "id")
			}
			if arguments := v.Get("arguments"); kind == "function_call" && arguments.Exists() && !IsObject(arguments.Str) {
				raw = set(raw, "arguments", `"{}"`) // some servers parse the arguments again, and reject invalid JSON
			}
			items = append(items, raw)
			end = len(items)
		}
	}
	if end == 0 {
		return f.emptyTurn()
	}
	return strings.Join(items[:end], ",")
}

func (f responses) emptyTurn() string {
	return f.encodeText(abi.Message{Role: abi.RoleAssistant, Text: placeholder})
}

// assemble implements [Format]. It sorts the items by index, since some servers finish the reasoning after the message.
func (responses) assemble(events []gjson.Result) string {
	var done []gjson.Result
	output := "[]"
	for _, event := range events {
		switch event.Get("type").Str {
		case "response.output_item.done":
			done = append(done, event)
		case "response.completed", "response.incomplete":
			output = array(rawItems(event.Get("response.output")))
		}
	}
	if len(done) > 0 {
		slices.SortStableFunc(done, func(a, b gjson.Result) int {
			return cmp.Compare(a.Get("output_index").Int(), b.Get("output_index").Int())
		})
		output = array(mapSlice(done, func(event gjson.Result) string { return rawObject(event.Get("item")) }))
	}
	return `{"output":` + output + "}"
}
