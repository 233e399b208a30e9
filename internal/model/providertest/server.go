// Package providertest is a fake model provider for tests. It serves a scripted model in all four API formats, and refuses what the
// real services refuse, with their error messages.
//
// Its rules come from the vendors' SDKs and documentation, never from package wire, or a mistake in wire would pass here too.
package providertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/model/script"
)

// Key is the only API key that a server accepts.
const Key = "sk-providertest-0123456789abcdef"

// Getenv stands in for os.Getenv. It returns [Key] for every variable whose name ends in _KEY, and "" for any other.
func Getenv(name string) string {
	if strings.HasSuffix(name, "_KEY") {
		return Key
	}
	return ""
}

// A Server is a fake provider, and an [http.Handler]. Set its fields before the first request.
type Server struct {
	// URL is the server's address, without a path. For a model's base URL, see [Server.BaseURL].
	URL string
	// Context is the size in bytes above which a request is too long. Zero means no limit.
	Context int
	// Intercept, if set, is called concurrently with each valid request. It may wait, set r.Ending, or write the response itself and
	// return true, in which case the scripted reply is not sent.
	Intercept func(w http.ResponseWriter, r *Request) (answered bool)

	script   *script.Script
	mu       sync.Mutex
	requests []Request
	cached   map[string]bool // the hashes of the prompt prefixes that count as cached
}

// A Request is the record of one request that a server received.
type Request struct {
	// HTTP is the original request. Its body has already been read into Body.
	HTTP *http.Request
	Body string
	// Number is the request's position among all that the server has received, from 1.
	Number int
	// Format is "openai", "openai-responses", "anthropic" or "gemini".
	Format string
	Model  string
	Stream bool
	// Refusal is the error message with which the server rejected the request, or "" if the request was valid.
	Refusal string
	// Ending selects how the reply ends. [Server.Intercept] may set it.
	Ending Ending

	json   gjson.Result
	traits traits
}

// An Ending is a way for a reply with status 200 to end.
type Ending int

const (
	// Finished is a normal ending, with the whole scripted reply.
	Finished Ending = iota
	// Cut is a reply whose thinking used up the cap on output tokens.
	Cut
	// Declined is the model's refusal to help.
	Declined
)

// Start runs a fake provider on a loopback address until the test ends. rules is the text of the model script that it plays.
func Start(t testing.TB, rules string) *Server {
	t.Helper()
	played, err := script.Parse([]byte(rules))
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{script: played, cached: map[string]bool{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// BaseURL returns the base URL for a model such as "anthropic/claude-sonnet-5-5", or for a provider's name alone.
func (s *Server) BaseURL(ref string) string {
	if provider, _, _ := strings.Cut(ref, "/"); provider == "anthropic" || provider == "gemini" {
		return s.URL
	}
	return s.URL + "/v1"
}

// Requests returns the requests so far, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns the error message of each request that the server has rejected so far.
func (s *Server) Refusals() (all []string) {
	for _, r := range s.Requests() {
		if r.Refusal != "" {
			all = append(all, r.Refusal)
		}
	}
	return all
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r := readRequest(req)
	if r == nil {
		http.NotFound(w, req)
		return
	}
	api := services[r.Format]
	refused := s.validate(api, r)
	if refused != nil {
		r.Refusal = refused.message
	}
	s.record(r)
	if refused != nil {
		send(w, refused.status, encode(api.errorBody(refused)))
		return
	}
	if s.Intercept != nil && s.Intercept(w, r) {
		return
	}
	status, scripted := s.scriptedReply(r)
	if status != http.StatusOK {
		send(w, status, scripted)
		return
	}
	u := s.countAndCache(api.prompt(r), r.traits)
	u.output = reasoningTokens + tokens(scripted)/4
	reply := encode(api.reply(r, gjson.Parse(scripted), u))
	if !r.Stream {
		send(w, http.StatusOK, reply)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range api.stream(r, gjson.Parse(reply)) {
		_, _ = io.WriteString(w, event) // a client that left needs no answer
		_ = http.NewResponseController(w).Flush()
	}
}

// readRequest reads req's body, and finds its format and model. It returns nil if req is not a model call.
func readRequest(req *http.Request) *Request {
	body, err := io.ReadAll(req.Body)
	if err != nil || req.Method != http.MethodPost {
		return nil
	}
	r := &Request{HTTP: req, Body: string(body), json: gjson.ParseBytes(body)}
	r.Model, r.Stream = r.json.Get("model").Str, r.json.Get("stream").Bool()
	formats := map[string]string{"/v1/chat/completions": "openai", "/v1/responses": "openai-responses", "/v1/messages": "anthropic"}
	r.Format = formats[req.URL.Path]
	if rest, ok := strings.CutPrefix(req.URL.Path, "/v1beta/models/"); ok {
		name, method, _ := strings.Cut(rest, ":")
		r.Model, r.Stream = name, method == "streamGenerateContent" && req.URL.Query().Get("alt") == "sse"
		if r.Stream || method == "generateContent" {
			r.Format = "gemini"
		}
	}
	if r.Format == "" {
		return nil
	}
	r.traits = models[r.Model]
	return r
}

func (s *Server) validate(api service, r *Request) *refusal {
	if !gjson.Valid(r.Body) {
		return invalid("The request body is not valid JSON.")
	}
	if refused := api.checkAccess(r); refused != nil {
		return refused
	}
	if refused := api.check(r); refused != nil {
		return refused
	}
	if s.Context > 0 && len(r.Body) > s.Context {
		return api.tooLong(tokens(r.Body), s.Context/4)
	}
	return nil
}

func (s *Server) record(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Number = len(s.requests) + 1
	s.requests = append(s.requests, *r)
}

// scriptedReply returns the script's reply to r as one JSON document, even if r asks for a stream.
func (s *Server) scriptedReply(r *Request) (status int, reply string) {
	path, body := strings.Replace(r.HTTP.URL.Path, ":streamGenerateContent", ":generateContent", 1), r.Body
	if stream := r.json.Get("stream"); stream.Bool() {
		body = body[:stream.Index] + "false" + body[stream.Index+len(stream.Raw):]
	}
	status, _, reply = s.script.Answer(path, body)
	return status, reply
}

func send(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // a client that left needs no answer
}
