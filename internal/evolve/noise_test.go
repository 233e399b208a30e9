package evolve

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/race"
	"github.com/cavesson-dev/cavesson/internal/task"
)

const simulatedTasks, simulatedReps, simulatedProposals = 18, 2, 20

// A simulation is an evolution whose rewards are random numbers. It uses the real seeds, rules and verdict.
type simulation struct {
	Evolution
	file  string
	skill map[int]float64          // Each candidate's advantage, in log odds.
	rates map[task.Split][]float64 // Each task's pass rate.
}

func (s *simulation) uniform(of ...any) float64 {
	return rand.New(rand.NewPCG(s.seedFor(fmt.Sprintln(of...)), 0)).Float64()
}

func (s *simulation) drawRates() {
	s.rates = map[task.Split][]float64{}
	for _, split := range []task.Split{task.Train, task.Validation, task.Test} {
		for i := range simulatedTasks {
			s.rates[split] = append(s.rates[split], s.uniform(split, i))
		}
	}
}

// trial returns 1 for a pass and 0 for a failure. Runs with the same seed get the same result, as with shared replies.
func (s *simulation) trial(split task.Split, seed uint64, candidate, taskIndex, rep int) float64 {
	rate := s.rates[split][taskIndex]
	odds := rate / (1 - rate) * math.Exp(s.skill[candidate])
	if s.uniform(split, seed, candidate, taskIndex, rep) < odds/(1+odds) {
		return 1
	}
	return 0
}

// play returns a candidate's mean in a run, and its trials as rows of a CSV file.
func (s *simulation) play(split task.Split, name string, candidate int) (mean float64, rows []byte) {
	seed := s.runOptions(split, name).Seed
	for i := range simulatedTasks * simulatedReps {
		taskIndex, rep := i/simulatedReps, i%simulatedReps+1
		reward := s.trial(split, seed, candidate, taskIndex, rep)
		mean += reward / (simulatedTasks * simulatedReps)
		rows = fmt.Appendf(rows, "%s,%s%d,%d,%g\n", evolution.Label(candidate), split, taskIndex, rep, reward)
	}
	return mean, rows
}

// search returns the winner, and each candidate's trials on the training tasks and in its latest challenge.
func (s *simulation) search() (incumbent int, evidence func(candidate int) []byte) {
	validated := map[int][]byte{}
	for n := 1; n <= simulatedProposals; n++ {
		pair, name := [2]int{incumbent, n}, evolution.Label(n)+"-train"
		seed := s.runOptions(task.Train, name).Seed
		field := race.New(race.Latest, 2, simulatedTasks, simulatedReps, seed)
		field.Play(func(c race.Cell) (float64, bool) {
			return s.trial(task.Train, seed, pair[c.Candidate], c.Task, c.Rep), true
		})
		if !slices.Contains(field.Leaders(), 1) {
			continue
		}
		var means evolution.Validation
		name = evolution.Label(n) + "-validation-" + evolution.Label(incumbent)
		means.Rival, validated[incumbent] = s.play(task.Validation, name, incumbent)
		means.Mean, validated[n] = s.play(task.Validation, name, n)
		if means.Won() {
			incumbent = n
		}
	}
	return incumbent, func(candidate int) []byte {
		_, trained := s.play(task.Train, evolution.Label(candidate)+"-train", candidate)
		return append(trained, validated[candidate]...)
	}
}

func (s *simulation) tested(candidate int) []byte {
	_, rows := s.play(task.Test, "test-1", candidate)
	return rows
}

func (s *simulation) claims(winner int, trials func(candidate int) []byte) bool {
	must(0, os.WriteFile(s.file, slices.Concat([]byte("harness,task,rep,reward\n"), trials(0), trials(winner)), 0o644))
	defer os.Remove(s.file) // Creating the file again is much quicker than truncating it.
	analysis := must(must(compare.Load(s.file)).Analyze(compare.Options{Baseline: evolution.Label(0)}))
	_, gain := (&evolution.State{Incumbent: winner, Openings: []*evolution.Opening{{Winner: winner, Analysis: analysis}}}).Headline()
	return gain
}

// simulate returns the shares of evolutions that promote a candidate, that claim a gain, and that would claim one if
// the same analysis were given the trials that were searched on.
func simulate(t *testing.T, evolutions int, skill map[int]float64) (promoted, claimed, searchedOn float64) {
	s, one := &simulation{file: filepath.Join(t.TempDir(), "trials.csv"), skill: skill}, 1/float64(evolutions)
	for s.Seed = range uint64(evolutions) {
		s.drawRates()
		winner, evidence := s.search()
		if winner == 0 {
			continue
		}
		promoted += one
		if s.claims(winner, s.tested) {
			claimed += one
		}
		if s.claims(winner, evidence) {
			searchedOn += one
		}
	}
	t.Logf("of %d, %.1f%% promote, %.1f%% claim a gain, and %.1f%% would on what they searched on", evolutions, 100*promoted, 100*claimed, 100*searchedOn)
	return promoted, claimed, searchedOn
}

// With -v, this test and the next print the figures of docs/performance.md.
func TestNoiseIsSeldomCalledAGain(t *testing.T) {
	t.Parallel()
	promoted, claimed, searchedOn := simulate(t, 1000, nil)
	if claimed > stats.Alpha {
		t.Error("too many claim a gain")
	}
	if promoted < 0.8 || searchedOn <= stats.Alpha {
		t.Error("the control: this much noise should mislead a search")
	}
}

func TestATrueGainIsClaimed(t *testing.T) {
	t.Parallel()
	if _, claimed, _ := simulate(t, 200, map[int]float64{simulatedProposals / 2: 2.5}); claimed < stats.Power {
		t.Error("too few claim the gain")
	}
}
