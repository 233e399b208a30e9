package gateway

import (
	"net/http"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

func TestUnusualAnswersAreBlamedRightly(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		outage bool
	}{
		{200, `{"choices":[{"finish_reason":"error","error":{"code":502,"message":"upstream"},"message":{"content":""}}]}`, true},
		{400, `{"error":{"message":"m is not a valid model ID"}}`, true},
		{400, `{"error":{"message":"API key not valid. Pass a valid one."}}`, true},
		{403, `{"error":{"message":"no access"}}`, true},
		{403, `{"error":{"message":"your input was flagged by moderation"}}`, false},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, false},
		{200, `{"choices":[{"finish_reason":"content_filter"}]}`, false},
	} {
		r := &rig{t: t, format: wire.OpenAI}
		r.provider = func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			send(w, c.body)
		}
		r.start()
		r.post(r.body(user("go")))
		r.same([]any{c.body, c.outage}, []any{c.body, r.cause() != nil})
	}
}
