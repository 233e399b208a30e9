package branch

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// matchBare plays the bare agent on an episode of 100 s, whose start hook has the record start, and whose one command ends after 95 s.
func matchBare(t *testing.T, start trace.Record, endedBy string) *Course {
	t.Helper()
	dir := t.TempDir()
	w, err := trace.Create(filepath.Join(dir, trace.File))
	if err != nil {
		t.Fatal(err)
	}
	header := trace.NewHeader(nil)
	header.Manifest = &abi.Manifest{Hooks: []abi.Hook{abi.HookStart}}
	ran := &abi.Event{Hook: abi.HookAfterTool, AfterTool: new(abi.AfterTool), ElapsedMS: 95_000, Left: &abi.Budget{TimeMS: 5000}}
	err = errors.Join(
		w.Write(trace.Record{Type: trace.TypeHeader, Header: header}),
		w.Write(trace.Record{Type: trace.TypeEvent, Event: &abi.Event{Hook: abi.HookStart, Start: new(abi.Start), Left: &abi.Budget{TimeMS: 100_000}}}),
		w.Write(start),
		w.Write(trace.Record{Type: trace.TypeEvent, Event: ran}),
		w.Write(trace.Record{Type: trace.TypeEnd, End: &trace.End{By: endedBy}}),
		w.Close(),
	)
	if err != nil {
		t.Fatal(err)
	}
	course, err := Match(t.Context(), dir, Candidate{})
	if err != nil {
		t.Fatal(err)
	}
	return course
}

// slowerBy returns the record of a hook that took so much less time than none, which stands in for a slow candidate.
func slowerBy(lag time.Duration) trace.Record {
	return trace.Record{Type: trace.TypeDecision, Decision: new(abi.Decision), HookUS: -lag.Microseconds()}
}

func TestACandidateGetsOnlyTheWorkThatItHasTimeFor(t *testing.T) {
	for name, c := range map[string]struct {
		lag      time.Duration
		endedBy  string
		parts    bool
		commands int
	}{
		"in time":                   {3 * time.Second, "agent", false, 1},
		"out of time in a command":  {6 * time.Second, "agent", true, 0},
		"out of time at about then": {500 * time.Millisecond, trace.ByTime, false, 1},
		"out of time sooner":        {3 * time.Second, trace.ByTime, true, 1},
		"out of time later":         {-3 * time.Second, trace.ByTime, true, 1},
	} {
		course := matchBare(t, slowerBy(c.lag), c.endedBy)
		if parts := course.Parting != nil && course.Parting.Cause == Clock; parts != c.parts || course.Commands() != c.commands {
			t.Errorf("%s: it parts at %+v, after %d commands", name, course.Parting, course.Commands())
		}
	}
}

func TestOnlyErrorsAndTimeoutsOfHooksAreAccidents(t *testing.T) {
	fault := func(kind host.FaultKind) trace.Record {
		return trace.Record{Type: trace.TypeFault, Fault: &host.Fault{Kind: kind, Hook: abi.HookStart}}
	}
	for name, c := range map[string]struct {
		start   trace.Record
		endedBy string
		want    bool
	}{
		"an error":            {slowerBy(0), trace.ByError, true},
		"a hook's timeout":    {fault(host.FaultTimeout), trace.ByFault, true},
		"another fault":       {fault(host.FaultDecision), trace.ByFault, false},
		"an invalid decision": {slowerBy(0), trace.ByFault, false},
		"the episode's time":  {slowerBy(-3 * time.Second), trace.ByTime, false},
	} {
		if p := matchBare(t, c.start, c.endedBy).Parting; p.IsAccident() != c.want {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestACourseKeepsOnlyWhatTheRecordLacks(t *testing.T) {
	decide := func(notes ...string) *trace.Record {
		return &trace.Record{Decision: &abi.Decision{Notes: notes, AfterTool: &abi.AfterToolDecision{Append: strings.Repeat("x", 1000)}}}
	}
	course, got, want := &Course{Calls: make([]Call, 1)}, decide("own"), decide("recorded")
	if err := course.keep(0, got, want); err != nil || course.keptBytes > 2*noteBytes {
		t.Errorf("it keeps %d bytes: %v", course.keptBytes, err)
	}
	if whole := course.Calls[0].result.whole(want.Decision); !reflect.DeepEqual(&whole, got) {
		t.Errorf("the copy would have %+v", whole.Decision)
	}
	if err := course.keep(0, decide(make([]string, maxKeptBytes/noteBytes)...), want); err == nil {
		t.Error("it follows with more notes than a course may hold")
	}
}
