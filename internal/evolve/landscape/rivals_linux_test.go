//go:build tools

package landscape_test

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A rival is another library's loop, with its settings.
type rival struct {
	Library   string         `json:"library"`
	Settings  map[string]any `json:"settings"`  // For GEPA's EngineConfig, or OpenEvolve's DatabaseConfig.
	Minibatch int            `json:"minibatch"` // The training tasks on which GEPA compares a proposal with its parent.
	Proposals int            `json:"proposals"` // After the last change, the list is offered again.
	Seed      uint32         `json:"seed"`

	name string
	// trialsPerProposal is about what the loop plays for each proposal and repetition. It sets the repetitions.
	trialsPerProposal float64
}

// The tuned settings were the best of those tried on the seeds from 5000: both libraries gain most by always breeding from their
// best candidate. GEPA's merge needs a candidate in several parts, so it does not apply to a harness in one file.
var (
	greedyGEPA       = map[string]any{"candidate_selection_strategy": "current_best", "acceptance_criterion": "improvement_or_equal"}
	greedyOpenEvolve = map[string]any{"num_islands": 1, "archive_size": 1, "exploration_ratio": 0, "exploitation_ratio": 1}

	rivals = []rival{
		{name: "GEPA", Library: "gepa", Settings: map[string]any{}, Minibatch: 3, Proposals: 20, trialsPerProposal: 13},
		{name: "GEPA-tuned", Library: "gepa", Settings: greedyGEPA, Minibatch: 1, Proposals: 20, trialsPerProposal: 19},
		{name: "GEPA-again", Library: "gepa", Settings: greedyGEPA, Minibatch: 1, Proposals: 60, trialsPerProposal: 11},
		{name: "OpenEvolve", Library: "openevolve", Settings: map[string]any{"num_islands": 1}, Proposals: 20, trialsPerProposal: 42},
		{name: "OpenEvolve-tuned", Library: "openevolve", Settings: greedyOpenEvolve, Proposals: 20, trialsPerProposal: 42},
		{name: "OpenEvolve-again", Library: "openevolve", Settings: greedyOpenEvolve, Proposals: 40, trialsPerProposal: 28},
	}
)

// reps returns the repetitions with which the proposals use up the budget. A user would have to guess them.
func (r rival) reps(l *landscape.Landscape, budget float64) int {
	var paid float64
	for _, c := range l.Changes {
		paid += c.Acts * (1 - c.From) / landscape.Proposals
	}
	return max(1, int(math.Round(budget/(float64(r.Proposals)*r.trialsPerProposal*paid))))
}

// A driver is a running rivals.py.
type driver struct {
	testing.TB
	in  *json.Encoder
	out *json.Decoder
}

// startDriver gives the libraries no network, and none of our environment.
func startDriver(tb testing.TB) *driver {
	python := os.Getenv("CAVESSON_TEST_LOOPS")
	if python == "" {
		tb.Fatal("CAVESSON_TEST_LOOPS is not set; run make test-all or make bench-evolve")
	}
	cmd := exec.Command(python, "-B", "rivals.py")
	cmd.Env = []string{"PYTHONPATH=../../../python", "TMPDIR=" + tb.TempDir(), "OPENBLAS_NUM_THREADS=1"}
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	}
	in, err := cmd.StdinPipe()
	if err != nil {
		tb.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		tb.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			tb.Error("rivals.py:", err)
		}
	})
	return &driver{tb, json.NewEncoder(in), json.NewDecoder(out)}
}

func (d *driver) send(value any) {
	if err := d.in.Encode(value); err != nil {
		d.Fatal("writing to rivals.py:", err)
	}
}

// A question is what rivals.py asks of the proposer or of `cavesson eval`.
type question struct {
	Ask     string
	Changes []int
	Split   task.Split
	Task    string
}

// search returns the rival as a search. It may finish the proposal during which its budget runs out.
func (d *driver) search(r rival) search {
	return func(p *landscape.Player, budget float64) []int {
		r.Seed = uint32(p.Seed)
		d.send(r)
		reps, offered := r.reps(p.Landscape, budget), 0
		for {
			var q question
			if err := d.out.Decode(&q); err != nil {
				d.Fatal("reading from rivals.py:", err)
			}
			switch q.Ask {
			case "tasks":
				d.send(p.In(q.Split))
			case "score":
				d.send(d.score(p, q, reps))
			case "spent":
				d.send(p.Spent >= budget)
			case "propose":
				// OpenEvolve cannot be told to stop, but it does not score a proposal that changes nothing.
				if p.Spent < budget {
					q.Changes, offered = addNext(q.Changes, offered)
				}
				d.send(q.Changes)
			case "end":
				d.send(nil)
				return q.Changes
			default:
				d.Fatalf("rivals.py asks for %q", q.Ask)
			}
		}
	}
}

// addNext makes the next change that the parent lacks. The proposer writes it onto that parent, so nothing conflicts.
func addNext(parent []int, offered int) (child []int, nowOffered int) {
	for range landscape.Proposals {
		change := offered % landscape.Proposals
		offered++
		if !slices.Contains(parent, change) {
			return slices.Sorted(slices.Values(append(parent, change))), offered
		}
	}
	return parent, offered
}

// score is `cavesson eval --share-replies` with one --out and one --seed, on a split or on one task.
func (d *driver) score(p *landscape.Player, q question, reps int) float64 {
	tasks := p.In(q.Split)
	if q.Task != "" {
		index, err := strconv.Atoi(q.Task)
		if err != nil || !slices.Contains(tasks, index) {
			d.Fatalf("%q is not a task in the split %q", q.Task, q.Split)
		}
		tasks = []int{index}
	}
	var sum float64
	for _, i := range tasks {
		for rep := range uint64(reps) {
			sum += p.Play(q.Changes, i, rep).Reward
		}
	}
	return sum / float64(len(tasks)*reps)
}

// With this budget, a loop that is wired up rightly finds much of the gain, and one that is not finds none.
func TestTheRivalsFindGains(t *testing.T) {
	const budget = 8000
	d := startDriver(t)
	for _, r := range rivals {
		if !strings.HasSuffix(r.name, "-tuned") {
			continue
		}
		var all tally
		for seed := range uint64(2) {
			all.add(d.search(r), landscape.New(landscape.Kinds[0], landscape.Synthetic(80), seed), budget)
		}
		if share, _ := all.share(); share < 0.25 || mean(all.spent) < budget/2 || mean(all.spent) > budget*1.1 {
			t.Errorf("%s holds %.0f%% of the gain, for %.0f trials", r.name, 100*share, mean(all.spent))
		}
	}
}
