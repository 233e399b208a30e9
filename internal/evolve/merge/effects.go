package merge

import (
	"fmt"
	"regexp"
	"strings"
)

// An effect is something that a harness must declare before it calls for it. Its patterns fit both Python and Go.
type effect struct {
	name              string
	declaration, call *regexp.Regexp
}

func newEffect(name, functions string) effect {
	return effect{
		name:        name,
		declaration: regexp.MustCompile(`(?i)\bneeds\([^)]*(["']|effect)` + name + `\b`),
		call:        regexp.MustCompile(`(?i)\bharness\.(` + functions + `)\(`),
	}
}

var effects = []effect{
	newEffect("Exec", "exec|run|attempt"), // An attempt's check is a command.
	newEffect("Model", "ask|call_?model"),
	newEffect("Attempt", "attempt"),
	newEffect("Files", "(read|write)_?(file|text|executable)"),
	newEffect("Agent", "(run)?agent"),
}

// keepEffects declares again each effect that the merged source still calls for, but whose declaration went with another change.
// No build would notice that loss: the hook would only fail once it made the call.
func keepEffects(extension, merged, to, after string) string {
	for _, e := range effects {
		if e.declaration.MatchString(merged) || !e.call.MatchString(merged) || !e.declaration.MatchString(to+after) {
			continue
		}
		switch extension {
		case ".py":
			merged += fmt.Sprintf("\n\nharness.needs(%q)\n", strings.ToLower(e.name))
		case ".go":
			merged += fmt.Sprintf("\nfunc init() { harness.Needs(harness.Effect%s) }\n", e.name)
		}
	}
	return merged
}
