package gateway

import (
	"fmt"

	"github.com/cavesson-dev/cavesson/abi"
)

// BadDecision is a harness's decision that cannot be carried out.
type BadDecision struct {
	// Hook is unspecified for an effect: only the caller of Ask knows which hook is running.
	Hook   abi.Hook
	Reason string
}

func (b *BadDecision) Error() string {
	if b.Hook == abi.HookUnspecified {
		return "invalid decision: " + b.Reason
	}
	return fmt.Sprintf("%s made an invalid decision: %s", b.Hook, b.Reason)
}

func bad(hook abi.Hook, format string, args ...any) error {
	return &BadDecision{Hook: hook, Reason: fmt.Sprintf(format, args...)}
}

func clash(tool string) error {
	return bad(abi.HookStart, "the agent already has a tool %q; choose another name, or answer its calls in before_tool", tool)
}
