package race

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"testing"
)

// course plays a race and returns its rounds. It records each round backwards if asked.
func course(t table, reps int, seed uint64, backwards bool) (rounds [][]Cell) {
	r := New(Latest, len(t), len(t[0]), reps, seed)
	for round := r.Next(); round != nil; round = r.Next() {
		rounds = append(rounds, slices.Clone(round))
		if backwards {
			slices.Reverse(round)
		}
		for _, c := range round {
			if v, ok := t.reward(c); ok {
				r.Record(c, v)
			}
		}
	}
	return rounds
}

func TestReplay(t *testing.T) {
	for seed := range uint64(30) {
		full := shape{5, 13, 6, 0.2, 1, seed%2 == 0}.table(seed)
		long := slices.Concat(course(full, 6, seed, false)...)
		if !slices.Equal(long, slices.Concat(course(full, 6, seed, true)...)) {
			t.Errorf("seed %d: the order of recording changed the race", seed)
		}
		if short := slices.Concat(course(full, 2, seed, false)...); !slices.Equal(short, long[:len(short)]) {
			t.Errorf("seed %d: more repetitions changed the start", seed)
		}
		if slices.Equal(long, slices.Concat(course(full, 6, seed+1, false)...)) {
			t.Errorf("seed %d: another seed changed nothing", seed)
		}
	}
}

func TestAnyScale(t *testing.T) {
	want := slices.Concat(course(shape{6, 40, 3, 0.5, 2, false}.table(1), 3, 1, false)...)
	for _, s := range [][2]float64{{0x1p1022, 0}, {0x1p-1000, 0}, {100, -5000}} {
		scaled := shape{6, 40, 3, 0.5, 2, false}.table(1)
		for _, reps := range slices.Concat(scaled...) {
			for i := range reps {
				reps[i] = reps[i]*s[0] + s[1]
			}
		}
		if !slices.Equal(want, slices.Concat(course(scaled, 3, 1, false)...)) {
			t.Errorf("times %g plus %g changed the race", s[0], s[1])
		}
	}
}

func TestUniformTasksSitOutEveryOtherRepetition(t *testing.T) {
	const tasks, reps, varied = 24, 5, 10 // whole rounds, so that a task's rewards are in when it comes up again
	for _, candidates := range []int{1, 3} {
		r, seen := New(Latest, candidates, tasks, reps, 1), map[Cell]bool{}
		used := r.Play(func(c Cell) (float64, bool) {
			if c.Candidate != (len(seen)+len(seen)/candidates)%candidates {
				t.Fatalf("%v is out of turn", c)
			}
			seen[c] = true
			if c.Task < varied { // its third repetition shows that the task is not uniform after all
				return float64(c.Rep / 3), true
			}
			return float64(c.Task % 2), true
		})
		if len(seen) != used || used != candidates*(tasks*reps-r.Skipped()) || r.Next() != nil {
			t.Errorf("%d candidates played %d trials, %d of them different", candidates, used, len(seen))
		}
		for task := range tasks {
			for rep := 1; rep <= reps; rep++ {
				want := candidates > 1 && (rep == 2 || rep == 4 && task >= varied)
				for c := range candidates {
					if r.Skips(task, rep) != want || seen[Cell{c, task, rep}] == want {
						t.Errorf("%d candidates: task %d, repetition %d: want skipped to be %v", candidates, task, rep, want)
					}
				}
			}
		}
	}
}

// Candidates that share episodes tie until one of them acts.
func TestTiesAreNoCertainty(t *testing.T) {
	for name, c := range map[string]struct {
		deficits    map[int]float64 // the second candidate's, by slot
		least, most int             // slots
		leaders     []int
	}{
		"it never acts":                 {nil, 500, 700, []int{0, 1}},
		"it loses once":                 {map[int]float64{0: 1}, 250, 350, []int{0}},
		"it loses twice, and then wins": {map[int]float64{0: 1, 1: 1, 100: -1, 120: -1, 140: -1}, 250, 700, []int{1}},
		"it first acts after 400 slots": {map[int]float64{400: -1}, 400, 500, []int{1}},
		"it loses a little, six times":  {map[int]float64{2: .01, 3: .01, 4: .01, 5: .01, 6: .01, 7: .01}, 450, 700, []int{0}},
	} {
		r := New(Latest, 2, 2000, 1, 1)
		slots := r.Play(func(cell Cell) (float64, bool) {
			slot := r.slot(cell.Task, cell.Rep)
			if d, differs := c.deficits[slot]; differs {
				return max(0, d*float64(1-2*cell.Candidate)), true
			}
			return float64(slot % 2), true
		}) / 2
		if slots < c.least || slots > c.most || !slices.Equal(r.Leaders(), c.leaders) {
			t.Errorf("%s: %v led after %d slots", name, r.Leaders(), slots)
		}
	}
}

// A stored run names its rule, and its course is worked out again. The first digest is from the code that had only that rule.
func TestReleasedRulesKeepTheirCourses(t *testing.T) {
	for rule, want := range [Latest + 1]string{TwoErrors: "77e6b4f0d3c63d67", SmallLoss: "8d471c481a42cba1"} {
		sum := sha256.New()
		for seed := range uint64(60) {
			full := shape{2 + int(seed%4), 3 + int(seed), 5, 0.3, 1, seed%2 == 0}.table(seed)
			for i := range int(seed % 3) {
				full[i][0][0], full[1][i+1][0] = math.NaN(), math.NaN()
			}
			r := New(Rule(rule), len(full), len(full[0]), 5, seed)
			r.Play(func(c Cell) (float64, bool) {
				fmt.Fprint(sum, c)
				return full.reward(c)
			})
			fmt.Fprint(sum, r.Leaders(), r.Winner())
		}
		if got := fmt.Sprintf("%.8x", sum.Sum(nil)); got != want {
			t.Errorf("rule %d: got %s, want %s; leave the rule as it was, and add another", rule, got, want)
		}
	}
}

func TestErrorsHelpNobody(t *testing.T) {
	none := math.NaN()
	for name, c := range map[string]struct {
		rewards [2][4]float64 // by task, repeating
		winner  int
		dropped bool
	}{
		"failing":                      {[2][4]float64{{1, 0, 0, 0}, {1, 1, 1, 0}}, 1, true},
		"errors in place of failing":   {[2][4]float64{{1, none, none, none}, {1, 1, 1, 0}}, 1, true},
		"errors where nobody scores 0": {[2][4]float64{{1, none, none, none}, {0.5, 0.5, 0.5, 0.5}}, 1, true},
		"nothing but errors":           {[2][4]float64{{none, none, none, none}, {1, 1, 1, 1}}, 1, true},
		"errors on the rival's best":   {[2][4]float64{{1, none, 1, none}, {0, 1, 0, 1}}, 1, false},
		"errors against zeros":         {[2][4]float64{{none, none, none, none}, {0, 0, 0, 0}}, 1, false},
		"an outage for all":            {[2][4]float64{{none, none, none, none}, {none, none, none, none}}, 0, false},
		"errors among negative scores": {[2][4]float64{{none, none, none, -9}, {-1, -1, -1, -9}}, 1, true},
	} {
		r := New(Latest, 2, 8, 20, 1)
		r.Play(func(cell Cell) (float64, bool) {
			v := c.rewards[cell.Candidate][cell.Task%4]
			return v, !math.IsNaN(v)
		})
		after, dropped := r.Dropped(1 - c.winner)
		if r.Winner() != c.winner || dropped != c.dropped || dropped != (after > 0) {
			t.Errorf("%s: %d won, and the other was dropped: %v, after %d", name, r.Winner(), dropped, after)
		}
	}
}

// Candidates whose rewards are all equal are the slowest case, since the race never ends early.
func BenchmarkRace(b *testing.B) {
	for _, trials := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			for b.Loop() {
				New(Latest, 10, trials/50, 5, 1).Play(func(c Cell) (float64, bool) { return 1, true })
			}
		})
	}
}
