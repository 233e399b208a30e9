//go:build data

package sympy

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	maxEpisodes = flag.Int("episodes", 0, "play only so many episodes, the shortest first")
	onlyTasks   = flag.String("tasks", "", "play only the episodes whose task's name ends in one of these, such as 20438,22914")
	jobs        = flag.Int("jobs", 2, "trials at once")
	modelDelay  = flag.Duration("model-delay", 0, "how long the model takes for each reply")
)

// A candidate is a harness, and a text that is in every request after its first act and in no other.
type candidate struct{ path, mark string }

func (c candidate) name() string { return filepath.Base(c.path) }

var (
	stopCheck  = candidate{"../../../examples/harnesses/second-look", "take a second look at the task"}
	compaction = candidate{"testdata/compact-50k", "Your earlier turns were dropped."}
	lateHint   = candidate{"testdata/turn-30", "This is your thirtieth turn."}

	candidates = []candidate{
		stopCheck,
		compaction,
		{"testdata/guard", "That would throw work away."},
		{"testdata/third-failure", "has now failed three times"},
		lateHint,
		{"../../../examples/harnesses/clip", "bytes cut; use grep, head or tail"},
	}
)

// chosenEpisodes returns those that the flags choose.
func chosenEpisodes(t testing.TB) []episode {
	episodes := slices.DeleteFunc(readEpisodes(t), func(e episode) bool {
		return !slices.ContainsFunc(strings.Split(*onlyTasks, ","), func(end string) bool { return strings.HasSuffix(e.Task, end) })
	})
	if len(episodes) == 0 {
		t.Fatalf("no task's name ends in one of %s", *onlyTasks)
	}
	slices.SortStableFunc(episodes, func(a, b episode) int { return len(a.Turns) - len(b.Turns) })
	return episodes[:min(len(episodes), cmp.Or(*maxEpisodes, len(episodes)))]
}

// TestRealEpisodesArePaidFromTheFirstAct has one candidate that never acts, one that acts after a test run, and one that acts at the stop.
func TestRealEpisodesArePaidFromTheFirstAct(t *testing.T) {
	episodes := slices.DeleteFunc(readEpisodes(t), func(e episode) bool { return e.Task != "sympy__sympy-21379" })
	newRig(t, episodes).compareSharing(compaction, lateHint, stopCheck)
}

// BenchmarkSharing runs the six candidates beside the bare agent, with sharing off and then on.
func BenchmarkSharing(b *testing.B) {
	r := newRig(b, chosenEpisodes(b))
	r.warmUp()
	for b.Loop() {
		for unit, value := range r.compareSharing(candidates...) {
			b.ReportMetric(value, unit)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// warmUp unpacks the image and builds the harnesses, so that the first timed command does not pay for that.
func (r *rig) warmUp() {
	args := []string{"run", "--task", r.model.episodes[0].Task, "--max-model-calls", "1"}
	for _, c := range candidates {
		args = append(args, "--harness", c.path)
	}
	r.cavesson(false, args...)
}

// compareSharing prints a table of both runs, and returns its main figures by their units. It fails if a candidate's share of its
// full cost is more than 5 points from the least possible, or if sharing changes what a trial was charged or earned.
func (r *rig) compareSharing(field ...candidate) map[string]float64 {
	args := []string{"run", "--json", "--jobs", strconv.Itoa(*jobs), "--harness", "none"}
	for _, c := range field {
		args = append(args, "--harness", c.path)
	}
	off, on := r.cavesson(false, args...), r.cavesson(true, args...)
	alone, shared := r.totals(off.out), r.totals(on.out)
	least := off.bill.afterAct
	least["none"] = alone["none"].full

	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "candidate\tfull cost\tpaid\tleast\tnever acts\tstrayed\tcommands\tsaved\t")
	var meanPaid, meanLeast, allPaid, commands, saved float64
	for i, c := range append([]candidate{{path: "none"}}, field...) {
		was, is := alone[c.name()], shared[c.name()]
		paid, possible := 100*is.paid/was.full, 100*least[c.name()]/was.full
		fmt.Fprintf(w, "%s\t$%.2f\t%.1f%%\t%.1f%%\t%d\t%d\t%d\t%d\t\n", c.name(), was.full, paid, possible, is.whole, is.strayed, is.commands, is.savedCommands)
		if !(math.Abs(paid-possible) <= 5) {
			r.t.Errorf("%s paid %.1f%% of its full cost, and the least possible is %.1f%%", c.name(), paid, possible)
		}
		if !sameAmount(was.paid, was.full) || !sameAmount(is.full, was.full) || is.reward != was.reward || is.commands != was.commands {
			r.t.Errorf("%s has %+v alone, and %+v with sharing", c.name(), was, is)
		}
		allPaid += is.paid
		if i > 0 {
			meanPaid += paid / float64(len(field))
			meanLeast += possible / float64(len(field))
			commands += float64(is.commands)
			saved += float64(is.savedCommands)
		}
	}
	must(0, w.Flush())
	// One episode stages no change on this release of SymPy.
	if !sameAmount(allPaid, on.bill.total) || shared["none"].reward < float64(len(r.model.episodes)-1) {
		r.t.Errorf("the trials say that they paid $%v, and the provider $%v; the bare agent has %+v", allPaid, on.bill.total, shared["none"])
	}
	// A benchmark's log is cut after ten lines, so this is printed.
	fmt.Printf("\n%s\nSharing off: $%.2f, %v, %.0f MB. On: $%.2f, %v, %.0f MB.\n", &table,
		off.bill.total, off.wall.Round(time.Second), megabytes(off.out), on.bill.total, on.wall.Round(time.Second), megabytes(on.out))
	return map[string]float64{
		"%paid": meanPaid, "%least": meanLeast, "%commands-saved": 100 * saved / commands, "off-s": off.wall.Seconds(), "on-s": on.wall.Seconds(),
	}
}

func sameAmount(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

// BenchmarkRecording measures what it costs a lone trial to be recorded for others to branch from. A run of one candidate records
// nothing, so it uses eval. By default the model answers at once, which makes the share as large as it can be: a checkpoint is
// taken while the model is asked.
func BenchmarkRecording(b *testing.B) {
	r := newRig(b, chosenEpisodes(b))
	r.warmUp()
	wall, cpu, size, commands := map[bool]time.Duration{}, map[bool]time.Duration{}, map[bool]float64{}, 0
	for b.Loop() {
		for _, e := range r.model.episodes {
			// In this order a machine that is slowing down, or speeding up, favours neither.
			for _, share := range []bool{false, true, true, false} {
				o := r.cavesson(share, "eval", "none", "--task", e.Task)
				wall[share] += o.wall
				cpu[share] += o.cpu
				size[share] += megabytes(o.out)
			}
			commands += 2 * len(e.Turns)
		}
	}
	trials, added := float64(2*b.N*len(r.model.episodes)), wall[true]-wall[false]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(wall[false].Seconds()/trials, "s/trial")
	b.ReportMetric(100*added.Seconds()/wall[false].Seconds(), "%added")
	b.ReportMetric(cpu[false].Seconds()/trials, "cpu-s/trial")
	b.ReportMetric(100*(cpu[true].Seconds()/cpu[false].Seconds()-1), "%added-cpu")
	b.ReportMetric(1000*added.Seconds()/float64(commands), "added-ms/command")
	b.ReportMetric((size[true]-size[false])/trials, "added-MB/trial")
}
