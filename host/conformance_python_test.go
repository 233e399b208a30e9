//go:build tools

package host

import "testing"

func init() {
	guests["python"] = func(t testing.TB) []byte { return buildWithCommand(t, "testdata/conformance-python", sharedCache) }
}
