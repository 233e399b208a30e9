// Guard denies the commands that throw work away.
package main

import (
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

func init() {
	harness.BeforeTool(func(c *harness.ToolCall) {
		for _, words := range []string{"rm -rf", "git reset", "git checkout", "git stash"} {
			if strings.Contains(c.Command, words) {
				c.Deny("That would throw work away. Move it aside instead.")
				return
			}
		}
	})
}

func main() {}
