package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// refusal is an answer to one request that leaves the episode running.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errOver = errors.New("the episode is over")

// told returns what the agent is told of err. Of an ended episode, it learns nothing about the host.
func told(err error) *wire.Fault {
	status, reason := http.StatusForbidden, errOver.Error()
	var refused *refusal
	var outage *Outage
	switch {
	case errors.As(err, &refused):
		status, reason = refused.status, refused.reason
	case errors.As(err, &outage):
		status, reason = http.StatusBadGateway, "the model's provider failed, so "+reason
	case spent(err):
		reason = err.Error()
	}
	return &wire.Fault{Status: status, Message: "cavesson: " + reason}
}

// writeError answers in the provider's shape.
func writeError(w http.ResponseWriter, format wire.Format, err error) {
	f := told(err)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false") // OpenAI's and Anthropic's SDKs obey this
	w.WriteHeader(f.Status)
	_, _ = io.WriteString(w, format.WriteError(f.Status, f.Message))
}

func spent(err error) bool {
	return slices.ContainsFunc([]error{budget.ErrCalls, budget.ErrTokens, budget.ErrTime, budget.ErrCost, budget.ErrRunCost},
		func(cause error) bool { return errors.Is(err, cause) })
}
