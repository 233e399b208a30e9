// Second-look makes the agent confirm that it is done. It refuses a stop with the task and a checklist, and accepts
// the next one only if nothing happened in between. The idea is from Terminus-KIRA.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

const checklist = `
- Is every requirement met, in exactly the place and format that was asked for?
- Did you run it and read the outcome, edge cases included?
- Did you leave anything behind that was not asked for?

Mend what falls short. If nothing does, give your final answer again.`

var (
	task  string
	asked bool
)

func init() {
	harness.OnStart(func(s *harness.Start) { task = s.Instruction })

	harness.BeforeTool(func(*harness.ToolCall) { asked = false })

	harness.OnStop(func(s *harness.Stop) {
		if !asked {
			asked = true
			s.Continue("Before you finish, take a second look at the task:\n\n" + task + "\n" + checklist)
		}
	})
}

func main() {}
