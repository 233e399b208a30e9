package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

// Both candidates fail every task. So the latest rule passes over the fourth repetition, where the first rule plays it.
func TestAResumedRaceKeepsItsRule(t *testing.T) {
	t.Parallel()
	r := newRig(t, runfolder.Bare, puppet)
	r.Race, r.Resume, r.Reps = true, true, 4
	for _, name := range []string{"a", "b", "c"} {
		r.task(name, "Work.", wantsDone)
	}
	if s := r.run(); !s.Race.Over || s.Race.TrialsUsed != 18 || s.Left != 0 {
		t.Errorf("a new race: %+v, with %d left", s.Race, s.Left)
	}

	path := filepath.Join(r.Out, "run.json")
	plan := string(must(os.ReadFile(path)))
	storeRule := func(field string) {
		must(0, os.WriteFile(path, []byte(regexp.MustCompile(`"race_rule": \d+,`).ReplaceAllString(plan, field)), 0o644))
	}
	storeRule(`"race_rule": 99,`)
	if _, err := runfolder.Open(r.Out); err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Errorf("an unknown rule: got %v", err)
	}
	storeRule("") // as earlier releases wrote it
	if course := must(must(runfolder.Open(r.Out)).Course()); course.Over || len(must(NewPreview(t.Context(), r.Options, "")).Trials) != 6 {
		t.Errorf("an earlier release's race: %+v", course)
	}
	if s := r.run(); !s.Race.Over || s.Race.TrialsUsed != 24 || must(runfolder.Open(r.Out)).RaceRule != race.TwoErrors {
		t.Errorf("an earlier release's race, resumed: %+v", s.Race)
	}
}
