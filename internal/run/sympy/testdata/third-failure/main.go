// Third-failure gives a hint when one command has failed three times.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

var failures = map[string]int{}

func init() {
	harness.AfterTool(func(r *harness.ToolResult) {
		if r.ExitCode == 0 {
			return
		}
		failures[r.Command]++
		if failures[r.Command] == 3 {
			r.Append("This command has now failed three times. Try another way.")
		}
	})
}

func main() {}
