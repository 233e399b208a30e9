// Package pacing helps a proposer to finish: it warns the model before its budget ends, and keeps its conversation within its context.
package pacing

import (
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const stakes = " A proposal that is not finished by then is thrown away. It is finished when you reply with your hypothesis and call no tool."

// Warning returns what to tell a model that has this much left of its limits, or "" if their end is not near. left counts the call
// that is about to be made.
func Warning(limits budget.Limits, left abi.Budget) string {
	calls, timeLeft := int(left.ModelCalls), time.Duration(left.TimeMS)*time.Millisecond
	switch {
	case limits.ModelCalls > 0 && calls <= 1:
		return "This is your last model call, so call no tool now." + stakes
	case limits.Time > 0 && timeLeft <= limits.Time/15:
		return "Your time is all but up, so finish now." + stakes
	case limits.ModelCalls > 0 && calls <= max(limits.ModelCalls/10, 3):
		return fmt.Sprintf("You have %d model calls left, this one included, so complete your edit now.", calls) + stakes
	case limits.Time > 0 && timeLeft <= limits.Time/5:
		return fmt.Sprintf("You have less than %v left, so complete your edit now.", limits.Time/5) + stakes
	}
	return ""
}
