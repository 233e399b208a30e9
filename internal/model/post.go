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
// would follow a redirect and send the key to the new address.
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

// A Call is one request to a model.
type Call struct {
	// Format is the format of Body, and must be one that the model speaks.
	Format wire.Format
	Body   string
	// Stream is true if the call asks for a streamed reply.
	Stream bool
	// From is the agent's own HTTP request, or nil. Only the headers in the format's [wire.API.Headers] are copied from it.
	From *http.Request
}

// Post sends c to the provider with m's credentials, and does not retry. A scripted model answers without any network call.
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

// maxErrorBytes is the most that is read of an error response's body.
const maxErrorBytes = 1 << 20

// scrubError removes the key and the headers' values from an error response, since providers often quote them there. An error
// holds none of the model's work, so even a value that looks like an ordinary word is safe to remove.
func (m *Model) scrubError(res *http.Response) {
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes)) // if the body breaks off, the status still describes the error
	_ = res.Body.Close()
	res.Body = io.NopCloser(bytes.NewReader(m.credentials.all().Bytes(body)))
	res.ContentLength = -1
	res.Header.Del("Content-Length")
}

// vertexBase matches the base URL of Vertex AI, which already holds an API version and ends in a publisher.
var vertexBase = text.LazyRegexp(`/publishers/[^/]+/?$`)

// endpoint returns the URL for c, keeping any query that the base URL has. The base URL is written for the provider's primary
// format, so its end may need changing for another: OpenAI's SDK expects a base URL with /v1, and Anthropic's adds /v1 itself.
func (m *Model) endpoint(c Call) string {
	api, base := c.Format.API(), m.base
	path, query, _ := strings.Cut(api.CallPath(m.Name, c.Stream), "?")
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
	if c.From.URL.RawQuery == "beta=true" { // forward only this query, which Anthropic's SDK adds
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&beta=true", "&")
	}
}

// AddressDigest returns a digest of the provider's base URL, since the URL itself may hold a secret. It is "" for a scripted model.
func (m *Model) AddressDigest() string {
	if m.Scripted {
		return ""
	}
	return digest.Of(m.base.Scheme, m.base.Host, strings.TrimRight(m.base.Path, "/"))
}

// Origin returns the provider's scheme and host for use in a message. It leaves out the rest of the URL, which may hold a secret.
func (m *Model) Origin() string {
	if m.Scripted {
		return "the script"
	}
	return m.base.Scheme + "://" + m.base.Host
}
