package egress

import (
	"net/netip"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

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

func (rules Rules) nameLoopback() bool {
	return slices.ContainsFunc(rules, func(r Rule) bool {
		address, err := netip.ParseAddr(r.host)
		return err == nil && address.IsLoopback() && !r.public
	})
}
