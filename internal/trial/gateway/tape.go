package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// A Tape records an episode for others to follow, and gives it what was recorded of the one that it follows. Its methods must be safe
// for concurrent use.
type Tape interface {
	// RecordedReply returns the reply to the request with this digest, or nil if the provider must be asked. An error ends the episode.
	RecordedReply(request string) (*branch.Reply, error)
	RecordReply(branch.Reply)
	// RecordedMessages returns the raw messages that the model was sent at a place in a conversation. resultsStand is true if the tool
	// results among them are known to be true of this episode too.
	RecordedMessages(place string) (recorded [][]byte, resultsStand bool)
	RecordMessage(place string, raw []byte)
	// Command answers the built-in agent before and after each command.
	Command(adapter.TapeCall) adapter.TapeAnswer
}

// AgentState is [adapter.StatefulSession.State], for an agent that has an adapter.
func (g *Gateway) AgentState() (state string, known bool) {
	if s, ok := g.session.(adapter.StatefulSession); ok {
		return s.State()
	}
	return "", true
}

func (g *Gateway) serveTape(w http.ResponseWriter, body []byte) error {
	var call adapter.TapeCall
	if err := json.Unmarshal(body, &call); err != nil {
		return refuse(http.StatusBadRequest, "the body is not an account of a command: %v", err)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(g.cfg.Tape.Command(call)) // an agent that has hung up needs no answer
	return nil
}
