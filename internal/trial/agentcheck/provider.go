package agentcheck

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/script"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// An answer is what a provider does in place of answering at once.
type answer struct {
	after     time.Duration
	rejection string // if empty, the script answers
}

// A provider plays a scenario's script, and keeps what it was asked.
type provider struct {
	model    *model.Model
	server   http.Server
	script   *script.Script
	scenario *scenario

	mu       sync.Mutex
	requests []*wire.Request
}

func (s *suite) provide(sc *scenario) (_ *provider, err error) {
	p := &provider{scenario: sc}
	if p.script, err = script.Parse([]byte(adapter.JSON(adapter.Object{"rules": append(sc.rules, rule{usualTask, sc.replies})}))); err != nil {
		return nil, err
	}
	format, name := wire.OpenAI, "scripted"
	if ad := s.agent.Adapter(); ad != nil {
		format, name = ad.Facts().Format, ad.Facts().StandIn
	} else if r := s.agent.Recipe; r != nil {
		format = cmp.Or(wire.Named(r.Format), format)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	api := format.API()
	p.model, err = model.Resolve(api.Name+"/"+name, "http://"+l.Addr().String()+api.Base, func(string) string { return "none" })
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	p.server.Handler = p
	go func() { _ = p.server.Serve(l) }() // it ends at close
	return p, nil
}

func (p *provider) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scenario = &scenario{}
	return p.server.Close()
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	format := wire.At(r.URL.Path)
	if format == nil {
		http.NotFound(w, r)
		return
	}
	a := p.note(format, r.URL.Path, string(body))
	select {
	case <-time.After(a.after):
	case <-r.Context().Done():
		return
	}
	status, contentType, text := http.StatusBadRequest, "application/json", format.WriteError(http.StatusBadRequest, a.rejection)
	if a.rejection == "" {
		status, contentType, text = p.script.Answer(r.URL.Path, string(body))
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	// A real model takes its time after a tool call, and an agent may start that call meanwhile.
	for _, event := range strings.SplitAfter(text, "\n\n") {
		_, _ = io.WriteString(w, event)
		_ = http.NewResponseController(w).Flush()
		if strings.Contains(event, "content_block_stop") || strings.Contains(event, "output_item.done") {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (p *provider) note(format wire.Format, path, body string) *answer {
	request, err := wire.ParseAt(format, path, body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.requests = append(p.requests, request)
	}
	if p.scenario.intercept == nil {
		return new(answer)
	}
	return cmp.Or(p.scenario.intercept(len(p.requests)), new(answer))
}

// These are the parts of a script.
type (
	rule struct {
		Task    string  `json:"task"`
		Replies []reply `json:"replies"`
	}
	reply struct {
		Text  string `json:"text,omitempty"`
		Calls []call `json:"calls,omitempty"`
	}
	call struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
)

// uses is a reply with these calls side by side.
func uses(calls ...abi.ToolCall) (r reply) {
	for _, c := range calls {
		r.Calls = append(r.Calls, call{c.Name, c.Arguments})
	}
	return r
}

func shell(line string) abi.ToolCall {
	return abi.ToolCall{Name: "bash", Arguments: `{"command":` + wire.Quote(line) + `}`}
}

// runs is a reply for each line.
func runs(lines ...string) (replies []reply) {
	for _, line := range lines {
		replies = append(replies, uses(shell(line)))
	}
	return replies
}
