// Package egress lets a fence reach the hosts that the operator named, as an HTTP proxy on the gateway's address, and
// records every connection.
package egress

import (
	"context"
	"errors"
	"fmt"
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

	"github.com/cavesson-dev/cavesson/internal/fence"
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

// A Connection is one attempt to reach a host.
type Connection struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Allowed bool   `json:"allowed"`
	// Address is where the connection went, if it was made. Otherwise there is an Error.
	Address string `json:"address,omitempty"`
	Error   string `json:"error,omitempty"`
}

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

// Env returns the variables that send a fence's programs to the proxy, or none if there are no rules.
func (rules Rules) Env() (env []string) {
	if len(rules) == 0 {
		return nil
	}
	// The fence's own loopback stays its own, unless the operator means the host's.
	direct := "localhost,127.0.0.1,::1"
	if rules.nameLoopback() {
		direct = fence.GatewayAddr
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+fence.GatewayAddr)
	}
	return append(env, "NO_PROXY="+direct, "no_proxy="+direct)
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

// Connections returns the record so far.
func (p *Proxy) Connections() []Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return append([]Connection(nil), p.record...)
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
	upstream, status, err := p.connect(r.URL.Host)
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
	(&httputil.ReverseProxy{Rewrite: keepQuery, Transport: transport, FlushInterval: -1, ErrorLog: discard}).ServeHTTP(w, r)
}

// connect checks, makes and records a connection. The status goes with an error.
func (p *Proxy) connect(hostPort string) (conn net.Conn, status int, err error) {
	host, port, _ := split(hostPort[:min(len(hostPort), 300)], 80)
	p.mu.Lock()
	at := p.attempts
	if p.attempts++; at < maxConnections {
		p.record = append(p.record, Connection{Host: host, Port: port, Error: "the fence ended first"})
	}
	p.mu.Unlock()
	if at >= maxConnections {
		return nil, http.StatusForbidden, fmt.Errorf("more than %d connections", maxConnections)
	}

	c := Connection{Host: host, Port: port}
	if conn, err = p.reach(&c); err != nil {
		c.Error = err.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.record[at] = c; !c.Allowed {
		return nil, http.StatusForbidden, err
	}
	return conn, http.StatusBadGateway, err
}

// reach resolves a name once and dials the address that it checked, so a second answer cannot lead elsewhere.
func (p *Proxy) reach(c *Connection) (net.Conn, error) {
	if c.Port == 0 || !p.rules.allow(c.Host, c.Port) {
		return nil, errors.New("the host is not allowed")
	}
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	address, err := netip.ParseAddr(c.Host)
	addresses := []netip.Addr{address}
	if err != nil {
		if addresses, err = p.resolve(ctx, "ip", c.Host); err != nil {
			c.Allowed = true
			return nil, errors.New("the name does not resolve")
		}
	}
	err = errors.New("the name resolves to a loopback, link-local or private address, which must be allowed itself")
	for _, address := range addresses {
		if address = address.Unmap(); !p.rules.allow(address.String(), c.Port) && !public(address) {
			continue
		}
		to := netip.AddrPortFrom(address, uint16(c.Port)).String()
		conn, dialErr := p.dial(ctx, "tcp", to)
		if c.Allowed, err = true, dialErr; err == nil {
			c.Address = to
			return conn, nil
		}
	}
	return nil, err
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
