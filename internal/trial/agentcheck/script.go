package agentcheck

import (
	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// These are the parts of a script.
type (
	rule struct {
		Task    string  `json:"task"`
		Replies []reply `json:"replies"`
	}
	reply struct {
		Text  string `json:"text,omitempty"`
		Calls []call `json:"calls,omitempty"`
	}
	call struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
)

// uses is a reply with these calls side by side.
func uses(calls ...abi.ToolCall) (r reply) {
	for _, c := range calls {
		r.Calls = append(r.Calls, call{c.Name, c.Arguments})
	}
	return r
}

func shell(line string) abi.ToolCall {
	return abi.ToolCall{Name: "bash", Arguments: `{"command":` + wire.Quote(line) + `}`}
}

// runs is a reply for each line.
func runs(lines ...string) (replies []reply) {
	for _, line := range lines {
		replies = append(replies, uses(shell(line)))
	}
	return replies
}
