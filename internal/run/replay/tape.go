package replay

import (
	"errors"
	"fmt"
	"io"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A tape is a trace with one record of lookahead. After an error it stays at that error.
type tape struct {
	*trace.Reader
	ahead *trace.Record
	err   error
}

func (t *tape) peek() *trace.Record {
	if t.ahead == nil && t.err == nil {
		if t.ahead, t.err = t.Next(); errors.Is(t.err, io.EOF) {
			t.err = errors.New("the trace is cut short: it has no end record")
		}
	}
	if t.err != nil {
		return &trace.Record{}
	}
	return t.ahead
}

func (t *tape) take() *trace.Record {
	r := t.peek()
	t.ahead = nil
	return r
}

// event returns the next event, or nil at the trace's end.
func (t *tape) event() (*abi.Event, error) {
	for {
		switch r := t.take(); {
		case t.err != nil:
			return nil, t.err
		case r.Event != nil:
			return r.Event, nil
		case r.End != nil:
			return nil, nil
		case r.Prompt == nil && r.Aside == nil:
			return nil, fmt.Errorf("line %d of the trace is out of place: a record of type %q follows no event", t.Line(), r.Type)
		}
	}
}
