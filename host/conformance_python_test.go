//go:build tools

package host

import (
	"os"
	"path/filepath"
	"testing"
)

// The Python guest uses the cache that all tests share, since its interpreter takes a download and 20 seconds to make and compile.
func init() {
	user, err := os.UserCacheDir()
	if err != nil {
		panic(err)
	}
	cache := filepath.Join(user, "cavesson-test")
	guests["python"] = func(t testing.TB) []byte { return buildWithCommand(t, "testdata/conformance-python", cache) }
	guestCaches["python"] = filepath.Join(cache, "compiled")
}
