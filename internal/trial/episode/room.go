package episode

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// The host's limits hold for one instance, and leave out what effects return. This file bounds the disk and the memory that a harness
// can fill over a whole episode, with all its attempts and sub-agents.

const (
	// maxTracedBytes bounds the harness's records in the traces. Reading a 900 KB image and showing it to a model takes 2.4 MB.
	maxTracedBytes = 6 << 30
	// maxKeptBytes bounds the decisions and logs that the gateway, or a reader of the trace, holds in memory until the episode's end.
	maxKeptBytes = 512 << 20
	// entryBytes is about what a record or a note takes in memory, apart from its text.
	entryBytes = 256
)

// A room is how many more bytes a harness may add to an episode. Its attempts share it.
type room struct {
	mu           sync.Mutex
	traced, kept int64
}

func newRoom() *room { return &room{traced: maxTracedBytes, kept: maxKeptBytes} }

// take counts a record that took lineBytes in a trace. If the harness has used up the room, it returns the cause of a fault. It does so
// only at an effect's call or a decision, where a replay can stop too.
func (m *room) take(r *trace.Record, lineBytes int) (cause string) {
	r = cmp.Or(r.SubAgent, r)
	if r.EffectCall == nil && r.EffectReply == nil && r.Decision == nil {
		return ""
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.traced -= int64(lineBytes)
	m.kept -= int64(entryBytes + len(r.Log) + lastingBytes(r.Decision))
	switch {
	case r.EffectReply != nil:
		return ""
	case m.traced < 0:
		return fmt.Sprintf("filled %s of the trace with its effects and decisions; read and send less", humanize.IBytes(maxTracedBytes))
	case m.kept < 0:
		return fmt.Sprintf("made more than %s of lasting decisions and logs in one episode; send large messages for one call only",
			humanize.IBytes(maxKeptBytes))
	}
	return ""
}

// lastingBytes returns the size of a decision, which may be nil, without the parts that hold for one model call only.
func lastingBytes(d *abi.Decision) int {
	if d == nil {
		return 0
	}
	lasting := *d
	if d.BeforeModel != nil {
		lasting.BeforeModel = &abi.BeforeModelDecision{Edits: d.BeforeModel.Edits, Append: d.BeforeModel.Append}
	}
	return len(lasting.Append(nil)) + entryBytes*len(d.Notes)
}

// chargeRoom is the trace's [trace.Writer.Wrote].
func (e *episode) chargeRoom(r *trace.Record, lineBytes int) error {
	if cause := e.room.take(r, lineBytes); cause != "" {
		return innerFault{&host.Fault{Harness: e.harnessName(), Hook: e.firing, Kind: host.FaultLimit, Cause: cause}}
	}
	return nil
}
