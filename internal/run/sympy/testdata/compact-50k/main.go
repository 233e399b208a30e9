// Compact-50k drops the older half of the history when the context reaches 50,000 tokens.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

func init() {
	harness.BeforeModel(func(r *harness.ModelRequest) {
		if r.ContextTokens < 50_000 {
			return
		}
		// What stays must begin with a message of the model's, so that no result loses its call.
		for end := len(r.Messages) / 2; end < len(r.Messages); end++ {
			if r.Messages[end].Role == harness.RoleAssistant {
				r.Replace(1, end, harness.User("Your earlier turns were dropped."))
				return
			}
		}
	})
}

func main() {}
