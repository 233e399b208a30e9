package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

const (
	key   = "sk-made-up-0123"
	token = "episode-token"
)

// rig is a gateway between a test and a provider on loopback. It is also the gateway's episode.
type rig struct {
	*Gateway
	t      testing.TB
	format wire.Format
	stream bool

	// A test sets these before start.
	limits   budget.Limits
	config   Config
	decide   func(*abi.Event) *abi.Decision
	answered bool                                                  // whether the model is known to work
	provider func(try int, w http.ResponseWriter, r *http.Request) // the default is r.play

	url    string
	script *script.Script
	budget *budget.Budget

	mu     sync.Mutex
	sent   []string
	paths  []string
	asides []string
	events []*abi.Event
	ended  error
}

// everyWay runs a test in every format, streamed and not, as parallel subtests.
func everyWay(t *testing.T, test func(*testing.T, *rig)) { ways(t, []bool{false, true}, test) }

func ways(t *testing.T, streams []bool, test func(*testing.T, *rig)) {
	for _, f := range wire.Formats {
		for _, stream := range streams {
			t.Run(fmt.Sprintf("%s,stream=%v", f.API().Name, stream), func(t *testing.T) {
				t.Parallel()
				test(t, &rig{t: t, format: f, stream: stream})
			})
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r *rig) start() {
	r.script = must(script.Parse([]byte(`rules: [{replies: [{text: Looking., bash: ls}]}]`)))
	up := httptest.NewServer(http.HandlerFunc(r.upstream))
	resolve := func(name string) *model.Model {
		api := r.format.API()
		return must(model.Resolve(api.Name+"/"+name, up.URL+api.Base, func(string) string { return key }))
	}
	var ctx context.Context
	r.budget, ctx = budget.New(context.Background(), r.limits)
	c := r.config
	if c.Model == nil {
		c.Model = resolve("m")
	}
	if c.Retry == (RetryPolicy{}) {
		c.Retry = RetryPolicy{First: time.Millisecond, Down: 4 * time.Millisecond, Outage: 8 * time.Millisecond}
	}
	if r.answered {
		c.Model.Health.NoteAnswer()
	}
	c.Aliases, c.Token, c.Budget, c.Episode = map[string]*model.Model{"big": resolve("large")}, token, r.budget, r
	c.Scrub = func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(key), []byte("[secret]")) }
	r.Gateway = New(ctx, c)
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	r.url = "http://" + l.Addr().String()
	r.Serve(l)
	r.t.Cleanup(func() {
		r.Close()
		r.budget.Stop()
		up.Close()
	})
}

func (r *rig) upstream(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	r.sent, r.paths = append(r.sent, string(body)), append(r.paths, req.URL.Path)
	try := len(r.sent)
	r.mu.Unlock()
	if r.provider == nil {
		r.play(w, req)
	} else {
		r.provider(try, w, req)
	}
}

func (r *rig) play(w http.ResponseWriter, req *http.Request) { r.script.ServeHTTP(w, req) }

// played returns the script's answer, for a provider that sends it in its own way.
func (r *rig) played(w http.ResponseWriter, req *http.Request) string {
	_, contentType, answer := r.script.Answer(req.URL.Path, string(must(io.ReadAll(req.Body))))
	w.Header().Set("Content-Type", contentType)
	return strings.ReplaceAll(answer, "\r\n", "\n")
}

func send(w http.ResponseWriter, s string) {
	_, _ = io.WriteString(w, s)
	_ = http.NewResponseController(w).Flush()
}

func (r *rig) Fire(e *abi.Event) (*abi.Decision, error) {
	r.mu.Lock()
	r.events = append(r.events, e)
	r.mu.Unlock()
	if r.decide != nil {
		if d := r.decide(e); d != nil && d.End != nil {
			return nil, errors.New("ended on the host")
		} else if d != nil {
			return d, nil
		}
	}
	return &abi.Decision{}, nil
}

func (r *rig) End(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = cause
}

func (r *rig) cause() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ended
}

func (r *rig) requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

func (r *rig) fired(hook abi.Hook) []*abi.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e *abi.Event) bool { return e.Hook != hook })
}

func user(text string) abi.Message { return abi.Message{Role: abi.RoleUser, Text: text} }

func called(id string) abi.Message {
	return abi.Message{Role: abi.RoleAssistant, ToolCalls: []abi.ToolCall{{ID: id, Name: "bash", Arguments: "{}"}}}
}

func answered(id, output string) abi.Message {
	return abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{{CallID: id, Output: output}}}
}

func (r *rig) body(messages ...abi.Message) string {
	d := wire.Draft{System: "sys", Tools: []abi.Tool{{Name: "bash"}}, Params: abi.ModelParams{Model: "m"}, Cache: true, Stream: r.stream}
	for _, m := range messages {
		d.Messages = append(d.Messages, r.format.Encode(m)...)
	}
	return r.format.Compose(d)
}

func (r *rig) path() string { return r.format.API().Path("m", r.stream) }

func (r *rig) request(path, body string) *http.Request {
	req := must(http.NewRequest(http.MethodPost, r.url+path, strings.NewReader(body)))
	r.format.Authorize(req.Header, token)
	return req
}

var client = &http.Client{Transport: &http.Transport{}}

func do(req *http.Request) (*http.Response, string) {
	res := must(client.Do(req))
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		res.StatusCode = -1
	}
	return res, string(body)
}

// post returns the status, which is -1 for an answer that is cut.
func (r *rig) post(body string) (int, string) {
	res, answer := do(r.request(r.path(), body))
	return res.StatusCode, answer
}

func (r *rig) expect(status int, messages ...abi.Message) string {
	r.t.Helper()
	got, answer := r.post(r.body(messages...))
	if got != status {
		r.t.Fatalf("got %d, want %d: %s (ended: %v)", got, status, answer, r.cause())
	}
	return answer
}

func (r *rig) same(want, got any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Error(diff)
	}
}

func (r *rig) spentCalls(calls, retries int) {
	r.t.Helper()
	if u := r.budget.Usage(); u.ModelCalls != calls || u.Retries != retries {
		r.t.Errorf("spent %+v, want %d calls and %d retries", u, calls, retries)
	}
}

func endedWith[E error](r *rig, text string) {
	r.t.Helper()
	if e, ok := errors.AsType[E](r.cause()); !ok || !strings.Contains(e.Error(), text) || strings.Contains(e.Error(), key) {
		r.t.Errorf("ended with %v, want a %T with %q", r.cause(), e, text)
	}
}

func (r *rig) Prompt(string, string, string) {}

func (r *rig) Aside(conversation string, _ *wire.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asides = append(r.asides, conversation)
}
