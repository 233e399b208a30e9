// Effort has the model think hardest while it plans and while it checks: in the first and the last quarter of its time.
// Near the end it warns the model once. The idea is from LangChain's work on Terminal-Bench.
package main

import (
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/guest-sdk/harness"
)

var warned bool

func init() {
	harness.BeforeModel(func(r *harness.ModelRequest) {
		total := r.Elapsed + r.Left.Time
		if r.Elapsed < total/4 || r.Left.Time <= total/4 {
			r.SetEffort(harness.EffortHigh)
		} else {
			r.SetEffort(harness.EffortMedium)
		}

		// A warning in another conversation would not reach the one that has to finish.
		if !warned && r.Left.Time <= total/10 && r.Conversation == harness.MainConversation {
			warned = true
			r.Append(fmt.Sprintf("Time is nearly up: %v left. Start nothing new, and leave your best version in place.",
				r.Left.Time.Truncate(time.Second)))
		}
	})
}

func main() {}
