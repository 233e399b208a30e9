// The benchmark's guest, on the shipped SDK.
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.BeforeModel(func(r *harness.ModelRequest) {
		if strings.Contains(r.New[len(r.New)-1].Text, "Traceback") {
			r.Note("found")
		}
		// The same transcript arrives again and again, so the SDK must not keep it.
		r.Replace(0, len(r.Messages))
	})
}

func main() {}
