// Package egress lets a fence reach the hosts that the operator named, as an HTTP proxy on the gateway's address, and
// records every connection.
package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	// maxConnections bounds the record. Past it nothing is let through, since it could not be recorded.
	maxConnections = 10_000
	// MaxAtOnce bounds open connections. A server that also has other work must take more than this.
	MaxAtOnce   = 128
	dialTimeout = 30 * time.Second
	// lingerTime is how long an answer may go on after its client has stopped sending, or has gone.
	lingerTime = time.Minute
)

// A Proxy serves one fence.
type Proxy struct {
	ctx     context.Context
	rules   Rules
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)

	open atomic.Int32

	mu       sync.Mutex
	attempts int
	record   []Connection
}

// New returns a proxy whose connections end with ctx.
func New(ctx context.Context, rules Rules) *Proxy {
	return &Proxy{ctx: ctx, rules: rules, resolve: net.DefaultResolver.LookupNetIP, dial: new(net.Dialer).DialContext}
}

// Meant reports whether a request to the gateway's address is for the proxy.
func Meant(r *http.Request) bool {
	return r.Method == http.MethodConnect || r.URL.IsAbs() && r.URL.Host != fence.GatewayAddr
}

var discard = log.New(io.Discard, "", 0) // what is inside must not write to the user's terminal

// Serve serves a fence that has no gateway, in the background, until l is closed or the proxy's context ends.
func (p *Proxy) Serve(l net.Listener) {
	server := &http.Server{Handler: p, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: discard}
	context.AfterFunc(p.ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(netutil.LimitListener(l, 2*MaxAtOnce)) }()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tunnel := r.Method == http.MethodConnect
	if !tunnel && r.URL.Scheme != "http" {
		http.Error(w, "cavesson: this is a proxy; send it CONNECT, or a whole http:// URL", http.StatusBadRequest)
		return
	}
	defer p.open.Add(-1)
	if p.open.Add(1) > MaxAtOnce {
		w.Header().Set("Connection", "close")
		http.Error(w, "cavesson: too many connections at once", http.StatusServiceUnavailable)
		return
	}
	upstream, at, status, err := p.connect(r.URL.Host)
	if err != nil {
		http.Error(w, "cavesson: "+err.Error(), status)
		return
	}
	defer upstream.Close()
	defer context.AfterFunc(p.ctx, func() { _ = upstream.Close() })()
	if tunnel {
		p.tunnel(w, upstream)
		return
	}
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return upstream, nil },
		DisableKeepAlives: true, DisableCompression: true,
	}
	keepQuery := func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery } // it would drop what it cannot parse
	note := func(answer *http.Response) error {
		p.noteAnswer(at, answer.StatusCode)
		return nil
	}
	(&httputil.ReverseProxy{Rewrite: keepQuery, ModifyResponse: note, Transport: transport, FlushInterval: -1, ErrorLog: discard}).ServeHTTP(w, r)
}

func (p *Proxy) tunnel(w http.ResponseWriter, upstream net.Conn) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	defer context.AfterFunc(p.ctx, func() { _ = client.Close() })()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, buffered)
		_ = upstream.SetReadDeadline(time.Now().Add(lingerTime))
		if half, ok := upstream.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // the answer may still be on its way
		}
	}()
	_, _ = io.Copy(client, upstream)
}
