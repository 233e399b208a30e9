// Clip keeps both ends of a long output and says how much it cut, since the first lines tell what ran and the last
// how it ended. The idea is from mini-swe-agent and deepagents.
package main

import (
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

const keep = 4000 // bytes at each end

func init() {
	harness.AfterTool(func(r *harness.ToolResult) {
		if len(r.Output) <= 2*keep {
			return
		}
		// A cut may fall inside a character.
		head := strings.ToValidUTF8(r.Output[:keep], "")
		tail := strings.ToValidUTF8(r.Output[len(r.Output)-keep:], "")
		r.Replace(fmt.Sprintf("%s\n[%d bytes cut; use grep, head or tail to see them]\n%s", head, len(r.Output)-2*keep, tail))
	})
}

func main() {}
