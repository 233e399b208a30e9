package task

import (
	"net/netip"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Network is what a task asks to reach. Only `--network task` grants it.
type Network struct {
	// Public is any public address. Without it, there are only Hosts, as names, *.NAME or addresses.
	Public bool
	Hosts  []string
}

// baseline is the network of an environment, which is public unless it says otherwise.
func (d *document) baseline(environment string) Network {
	older := environment + ".allow_internet"
	allowed, isBool := d.get(older).(bool)
	if d.get(older) != nil && !isBool {
		d.fail(older, "must be true or false, without quotes")
	}
	if d.get(environment+".network_mode") != nil {
		d.note(older, "has no effect beside network_mode")
	}
	return d.network(environment, Network{Public: allowed || !isBool})
}

// network is what a table sets in place of the inherited one. Lists of hosts are never merged.
func (d *document) network(table string, inherited Network) Network {
	mode := d.choice(table+".network_mode", "public", "no-network", "allowlist")
	hosts := d.hosts(table + ".allowed_hosts")
	if mode != "allowlist" && len(hosts) > 0 {
		d.fail(table+".allowed_hosts", `needs network_mode = "allowlist" beside it`)
	}
	if mode == "" {
		return inherited
	}
	return Network{Public: mode == "public", Hosts: hosts}
}

var hostName = text.LazyRegexp(`\A(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.|\z))+\z`)

func (d *document) hosts(key string) (hosts []string) {
	for _, host := range d.texts(key, `["pypi.org", "*.debian.org"]`) {
		host = strings.TrimRight(strings.ToLower(strings.TrimSpace(host)), ".")
		if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
			hosts = append(hosts, addr.String())
		} else if _, err := netip.ParsePrefix(host); err == nil {
			d.fail(key, lacking, "a range of addresses", ErrUnsupported)
		} else if hostName().MatchString(host) {
			hosts = append(hosts, host)
		} else {
			d.fail(key, "holds %.80q; write a name, *.NAME or an address, with no scheme, port or path", host)
		}
	}
	return hosts
}
