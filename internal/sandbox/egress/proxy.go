// Package egress is the HTTP proxy through which a fence reaches the allowed hosts. It records every connection.
package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	// maxConnections is how many connections a proxy records. It refuses any later ones, since they could not be recorded.
	maxConnections = 10_000
	// MaxAtOnce is how many proxied connections may be open at once. A server shared with the gateway must accept more than this.
	MaxAtOnce   = 128
	dialTimeout = 30 * time.Second
	// lingerTime is how long a tunnel keeps relaying the host's answer after the client has stopped sending, or has gone.
	lingerTime = time.Minute
)

// A Proxy is the HTTP proxy of one fence.
type Proxy struct {
	ctx     context.Context
	rules   Rules
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)

	open atomic.Int32 // how many requests are being served

	mu       sync.Mutex
	attempts int
	record   []Connection
}

// New returns a proxy whose connections end with ctx.
func New(ctx context.Context, rules Rules) *Proxy {
	return &Proxy{ctx: ctx, rules: rules, resolve: net.DefaultResolver.LookupNetIP, dial: new(net.Dialer).DialContext}
}

// IsProxyRequest reports whether a request to the gateway's address is meant for the proxy, and not for the gateway itself.
func IsProxyRequest(r *http.Request) bool {
	return r.Method == http.MethodConnect || r.URL.IsAbs() && r.URL.Host != fence.GatewayAddr
}

// discard silences the HTTP server's log, because code inside the fence must not be able to write to the user's terminal.
var discard = log.New(io.Discard, "", 0)

// Serve serves l in the background, for a fence that has no gateway. It stops when l is closed or the proxy's context ends.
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
	// Forward the query unchanged. By default, ReverseProxy drops query parameters that it cannot parse.
	keepQuery := func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }
	note := func(answer *http.Response) error {
		p.noteAnswer(at, answer.StatusCode)
		return nil
	}
	forward := httputil.ReverseProxy{Rewrite: keepQuery, ModifyResponse: note, Transport: transport, FlushInterval: -1, ErrorLog: discard}
	forward.ServeHTTP(w, r)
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
			_ = half.CloseWrite() // Close only our sending side, since the answer may still be on its way.
		}
	}()
	_, _ = io.Copy(client, upstream)
}

// connect checks a connection against the rules, makes it and records it. at is its index in p.record, and status is the HTTP
// status with which to answer if there is an error.
func (p *Proxy) connect(hostPort string) (conn net.Conn, at, status int, err error) {
	host, port, _ := split(hostPort[:min(len(hostPort), 300)], 80)
	p.mu.Lock()
	at = p.attempts
	p.attempts++
	if at < maxConnections {
		p.record = append(p.record, Connection{Host: host, Port: port, Error: "the fence ended first"})
	}
	p.mu.Unlock()
	if at >= maxConnections {
		return nil, at, http.StatusForbidden, fmt.Errorf("more than %d connections", maxConnections)
	}

	c := Connection{Host: host, Port: port}
	if conn, err = p.reach(&c); err != nil {
		c.Error = err.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record[at] = c
	if !c.Allowed {
		return nil, at, http.StatusForbidden, err
	}
	return conn, at, http.StatusBadGateway, err
}

// noteAnswer records an error for the connection at this index if its plain HTTP request got a 429 or a 5xx status.
func (p *Proxy) noteAnswer(at, status int) {
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record[at].Error = fmt.Sprint("the host answered ", status)
}

// reach makes the connection that c describes, and fills in c.Allowed and c.Address. It resolves a name only once and dials
// the address that it has checked, so a second DNS answer cannot lead elsewhere.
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
		c.Allowed = true
		var conn net.Conn
		if conn, err = p.dial(ctx, "tcp", to); err == nil {
			c.Address = to
			return conn, nil
		}
	}
	return nil, err
}

// File is the name of the file in which [Proxy.Save] lists the connections, in a trial's folder or its oracle's.
const File = "network.jsonl"

// A Connection is one attempt to reach a host.
type Connection struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Allowed bool   `json:"allowed"`
	// Address is set if the connection was made. Error is set if it was not, or if a plain HTTP request got a 429 or a 5xx.
	Address string `json:"address,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Connections returns the connections that have been attempted so far.
func (p *Proxy) Connections() []Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.record)
}

// Save writes the attempted connections, if there are any, to [File] in dir. It applies clean to each host name, since code in the
// fence chooses the names and could put a secret in one.
func (p *Proxy) Save(dir string, clean func(string) string) error {
	var lines bytes.Buffer
	for _, c := range p.Connections() {
		c.Host = clean(c.Host)
		if err := json.NewEncoder(&lines).Encode(c); err != nil {
			return err
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, File), lines.Bytes(), 0o644)
}
