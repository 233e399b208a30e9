package branch

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// This file has what a [Course] keeps of each hook's result, for [Copy]. A long episode's decisions can take gigabytes, so it keeps only
// what the recorded trace lacks.

const (
	// maxKeptBytes bounds the results of a course and its attempts. It is well under an episode's own limit on notes and logs, so that
	// a harness that would fault on that limit is not given another's trial.
	maxKeptBytes = 256 << 20
	// noteBytes is what an episode counts for a note, apart from its text.
	noteBytes = 256
)

// A result is the record of a candidate's decision.
type result struct {
	trace.Record
	// asRecorded is true if its Decision holds only the notes, since the rest is the same as in the recorded one.
	asRecorded bool
}

// keep stores got, a decision that acts as want does, as the result of the course's call with this index.
func (c *Course) keep(call int, got, want *trace.Record) error {
	r := &result{Record: *got}
	if bytes.Equal(withNotes(got.Decision, nil).Append(nil), withNotes(want.Decision, nil).Append(nil)) {
		r.Decision, r.asRecorded = new(abi.Decision), true
		for _, note := range got.Decision.Notes {
			r.Decision.Notes = append(r.Decision.Notes, strings.Clone(note)) // a copy, which does not keep the whole decision alive
		}
	}
	c.Calls[call].result = r
	return c.countKept(len(r.Decision.Append(nil)) + noteBytes*len(r.Decision.Notes) + len(r.Log))
}

func (c *Course) countKept(size int) error {
	c.keptBytes += size
	if c.keptBytes > maxKeptBytes {
		return fmt.Errorf("the harness's notes and logs take more than %d MiB; write less", maxKeptBytes>>20)
	}
	return nil
}

// whole returns the result as the candidate's own trace would have it. recorded is nil if the recorded harness lacks the hook.
func (r *result) whole(recorded *abi.Decision) trace.Record {
	record := r.Record
	if r.asRecorded {
		record.Decision = withNotes(orEmpty(recorded), r.Decision.Notes)
	}
	return record
}

func withNotes(d *abi.Decision, notes []string) *abi.Decision {
	other := *d
	other.Notes = notes
	return &other
}
