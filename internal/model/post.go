package model

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// transport is shared by all episodes, so that they reuse connections. It is used without an http.Client, which
// would follow a redirect and take the key along.
var transport = &http.Transport{
	Proxy:                  http.ProxyFromEnvironment,
	DialContext:            (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
	TLSHandshakeTimeout:    10 * time.Second,
	ForceAttemptHTTP2:      true,
	HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	MaxIdleConnsPerHost:    256,
	IdleConnTimeout:        50 * time.Second,
	MaxResponseHeaderBytes: 256 << 10,
}

// Call is one request to a model.
type Call struct {
	// Format must be one that the model speaks.
	Format wire.Format
	Body   string
	// Stream says that the call asks for a streamed reply.
	Stream bool
	// From is the client's request, if there is one. Only the format's listed headers are taken from it.
	From *http.Request
}

// Post sends c once, with the key.
func (m *Model) Post(ctx context.Context, c Call) (*http.Response, error) {
	if m.Scripted {
		status, contentType, answer := m.script.Answer(c.Format.API().Path(m.Name, c.Stream), c.Body)
		header := http.Header{"Content-Type": {contentType}}
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(answer))}, nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.endpoint(c), strings.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "cavesson")
	if c.From != nil {
		forwardHeaders(req, c)
	}
	m.authorize(req.Header, c)
	res, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		m.scrubError(res)
	}
	return res, nil
}

// maxErrorBytes bounds what is read of an error's body.
const maxErrorBytes = 1 << 20

// scrubError removes the key and the headers' values from an error's body, where providers like to quote them. No work
// of the model's is in it, so even a value that looks like an ordinary word can go.
func (m *Model) scrubError(res *http.Response) {
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes)) // the status says enough if the body breaks off
	_ = res.Body.Close()
	res.Body = io.NopCloser(bytes.NewReader(m.credentials.all().Bytes(body)))
	res.ContentLength = -1
	res.Header.Del("Content-Length")
}

// vertexBase matches a base URL at Vertex AI, which has its own version and a publisher before /models.
var vertexBase = text.LazyRegexp(`/publishers/[^/]+/?$`)

// endpoint keeps any query that the base URL has. That URL is the first format's, and another's may differ in its
// end: Anthropic's SDK adds the /v1 that OpenAI's expects to be given.
func (m *Model) endpoint(c Call) string {
	api, base := c.Format.API(), m.base
	path, query, _ := strings.Cut(api.Target(m.Name, c.Stream), "?")
	if own := m.provider.primaryFormat().API().Base; own != api.Base {
		if own != "" && strings.HasSuffix(strings.TrimRight(base.Path, "/"), own) {
			base = base.JoinPath(strings.Repeat("../", strings.Count(own, "/")))
		}
		path = api.Base + path
	}
	if c.Format == wire.Gemini && vertexBase().MatchString(base.Path) {
		path = strings.TrimPrefix(path, "/v1beta")
	}
	u := base.JoinPath(path)
	u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
	return u.String()
}

func forwardHeaders(req *http.Request, c Call) {
	for _, name := range c.Format.API().Headers {
		for _, value := range c.From.Header.Values(name) {
			req.Header.Add(name, value)
		}
	}
	if c.From.URL.RawQuery == "beta=true" { // the one query that an SDK adds
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&beta=true", "&")
	}
}

// Address identifies the provider's base URL, which may hold a secret. It is empty for a script.
func (m *Model) Address() string {
	if m.Scripted {
		return ""
	}
	return digest.Of(m.base.Scheme, m.base.Host, strings.TrimRight(m.base.Path, "/"))
}

// Where names the provider's address for a message, without anything that could be a secret.
func (m *Model) Where() string {
	if m.Scripted {
		return "the script"
	}
	return m.base.Scheme + "://" + m.base.Host
}
