// Turn-30 reminds the agent to finish.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

func init() {
	harness.BeforeModel(func(r *harness.ModelRequest) {
		if r.Turn == 30 {
			r.Append("This is your thirtieth turn. Work towards an end.")
		}
	})
}

func main() {}
