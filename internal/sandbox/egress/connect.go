package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
)

// connect checks, makes and records a connection, and returns its place in the record. The status goes with an error.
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

// noteAnswer records a plain HTTP answer that says that the host is down or overloaded.
func (p *Proxy) noteAnswer(at, status int) {
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record[at].Error = fmt.Sprint("the host answered ", status)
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
		c.Allowed = true
		var conn net.Conn
		if conn, err = p.dial(ctx, "tcp", to); err == nil {
			c.Address = to
			return conn, nil
		}
	}
	return nil, err
}
