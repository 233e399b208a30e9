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
)

const simulatedTasks, simulatedReps, simulatedProposals = 18, 2, 20

// A simulation is an evolution whose trials are draws. Its seeds, its rules and its verdict are the real ones.
type simulation struct {
	Evolution
	file  string
	skill map[int]float64     // by candidate, in log odds
	rates map[stage][]float64 // by task
}

func (s *simulation) uniform(of ...any) float64 {
	return rand.New(rand.NewPCG(s.draw(fmt.Sprintln(of...)), 0)).Float64()
}

func (s *simulation) drawRates() {
	s.rates = map[stage][]float64{}
	for _, at := range []stage{training, validation, test} {
		for task := range simulatedTasks {
			s.rates[at] = append(s.rates[at], s.uniform(at, task))
		}
	}
}

// trial passes at a rate that is the task's own. Its luck follows the run's seed, as a shared reply does.
func (s *simulation) trial(at stage, seed uint64, candidate, task, rep int) float64 {
	rate := s.rates[at][task]
	odds := rate / (1 - rate) * math.Exp(s.skill[candidate])
	if s.uniform(at, seed, candidate, task, rep) < odds/(1+odds) {
		return 1
	}
	return 0
}

// play returns a candidate's mean in a run, and its trials as rows of a CSV file.
func (s *simulation) play(at stage, name string, candidate int) (mean float64, rows []byte) {
	seed := s.options(at, name).Seed
	for i := range simulatedTasks * simulatedReps {
		task, rep := i/simulatedReps, i%simulatedReps+1
		reward := s.trial(at, seed, candidate, task, rep)
		mean += reward / (simulatedTasks * simulatedReps)
		rows = fmt.Appendf(rows, "%s,%s%d,%d,%g\n", evolution.Label(candidate), at, task, rep, reward)
	}
	return mean, rows
}

// search returns the winner, and each candidate's trials on the training tasks and in its latest challenge.
func (s *simulation) search() (incumbent int, evidence func(candidate int) []byte) {
	validated := map[int][]byte{}
	for n := 1; n <= simulatedProposals; n++ {
		pair, name := [2]int{incumbent, n}, evolution.Label(n)+"-train"
		seed := s.options(training, name).Seed
		field := race.New(2, simulatedTasks, simulatedReps, seed)
		field.Play(func(c race.Cell) (float64, bool) {
			return s.trial(training, seed, pair[c.Candidate], c.Task, c.Rep), true
		})
		if !slices.Contains(field.Leaders(), 1) {
			continue
		}
		var duel evolution.Duel
		name = evolution.Label(n) + "-validation-" + evolution.Label(incumbent)
		duel.Rival, validated[incumbent] = s.play(validation, name, incumbent)
		if duel.Mean, validated[n] = s.play(validation, name, n); duel.Won() {
			incumbent = n
		}
	}
	return incumbent, func(candidate int) []byte {
		_, trained := s.play(training, evolution.Label(candidate)+"-train", candidate)
		return append(trained, validated[candidate]...)
	}
}

func (s *simulation) tested(candidate int) []byte {
	_, rows := s.play(test, "test-1", candidate)
	return rows
}

func (s *simulation) claims(winner int, trials func(candidate int) []byte) bool {
	must(0, os.WriteFile(s.file, slices.Concat([]byte("harness,task,rep,reward\n"), trials(0), trials(winner)), 0o644))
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

// With -v, these two print the figures of docs/performance.md.
func TestNoiseIsSeldomCalledAGain(t *testing.T) {
	promoted, claimed, searchedOn := simulate(t, 1000, nil)
	if claimed > stats.Alpha {
		t.Error("too many claim a gain")
	}
	if promoted < 0.8 || searchedOn <= stats.Alpha {
		t.Error("the control: this much noise should mislead a search")
	}
}

func TestATrueGainIsClaimed(t *testing.T) {
	if _, claimed, _ := simulate(t, 200, map[int]float64{simulatedProposals / 2: 2.5}); claimed < stats.Power {
		t.Error("too few claim the gain")
	}
}
