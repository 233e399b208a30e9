//go:build tools

package run

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

var fairRuns = flag.Int("fair-runs", 12, "how many runs TestBranchedAndFreshTrialsAreAlike makes with sharing, and without")

// A gambler is a seeded random model. Its first command tosses a coin into a temporary file. It then does the work with a chance of 0.7,
// in a way that holds only if the file is as it was told, and after heads it undoes the work with a chance of 0.6. Asked to check, it
// draws a new result with the same overall chance, so that a harness which asks that is just as good as none.
type gambler struct {
	mu sync.Mutex
	*rand.Rand
}

// undoes is the share of episodes in which the gambler undoes its work, and so of those in which a guard acts.
const undoes = 0.5 * 0.6

func (g *gambler) happens(chance float64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.Float64() < chance
}

func (g *gambler) next(messages []wire.Message) string {
	const toss = `f=$(mktemp); echo $((RANDOM % 2)) > $f; echo $(<$f) $f`
	if len(messages) == 1 {
		if strings.Contains(messages[0].Text, "server") {
			return "sleep 600 > /dev/null 2>&1 & " + toss
		}
		return toss
	}
	coin, file, _ := strings.Cut(strings.TrimSpace(messages[2].ToolResults[0].Output), " ")
	work := fmt.Sprintf("[ $(<%s) = %s ] && : > done", file, coin)
	switch checking := messages[len(messages)-1].Text != ""; {
	case checking && g.happens(0.7*(1-undoes)), len(messages) == 3 && g.happens(0.7):
		return work
	case checking:
		return "rm -f done"
	case len(messages) == 5 && coin == "1" && g.happens(0.6):
		return "rm -rf done"
	case len(messages) == 3 || g.happens(0.3):
		return "true"
	}
	return ""
}

// trials holds a candidate's trials on the tasks of one kind.
type trials []*trial.Result

func (s trials) meanAndError(of func(*trial.Result) float64) (mean, standardError float64) {
	n, squares := float64(len(s)), 0.0
	for _, r := range s {
		mean += of(r) / n
		squares += of(r) * of(r) / n
	}
	return mean, math.Sqrt((squares - mean*mean) / n)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// The actor guards, and the twin asks for a check. Half of the tasks leave a server running, so that each of their branches strays.
// The tools' luck has no seed, so the bounds are wide enough that chance passes them about once in 10,000 runs of this test.
func TestBranchedAndFreshTrialsAreAlike(t *testing.T) {
	t.Parallel()
	r := newSharingRig(t, "actor", "twin")
	r.prices = must(price.Parse([]byte("openai/m: {input: 1, output: 10}")))
	r.answer((&gambler{Rand: rand.New(rand.NewPCG(1, 2))}).next)
	for i := range 10 {
		for _, kind := range []string{"quiet", "server"} {
			r.task(fmt.Sprint(kind, "-", i), "actor:guard twin:stop "+kind, wantsDone)
		}
	}
	top, samples, falseWinners := r.Out, map[string]trials{}, 0
	for run := range *fairRuns {
		for _, shared := range []bool{true, false} {
			r.Out, r.ShareReplies, r.requests = fmt.Sprint(top, "-", run, shared), shared, nil
			r.run()
			for result, err := range must(runfolder.Open(r.Out)).Results() {
				kind, _, _ := strings.Cut(must(result, err).Task, "-")
				key := fmt.Sprint(result.Harness, " ", kind, " ", shared)
				samples[key] = append(samples[key], result)
			}
			if shared && strings.Contains(fmt.Sprint(must(must(compare.Load(r.Out)).Analyze(compare.Options{})).Winners), "twin") {
				falseWinners++
			}
		}
	}

	measures := map[string]func(*trial.Result) float64{
		"reward":     func(r *trial.Result) float64 { return *r.Reward },
		"turns":      func(r *trial.Result) float64 { return float64(r.Usage.ModelCalls) },
		"long":       func(r *trial.Result) float64 { return oneIf(r.Usage.ModelCalls > 4) },
		"cost":       func(r *trial.Result) float64 { return float64(r.Usage.Priced.Cost) },
		"acted":      func(r *trial.Result) float64 { return oneIf(r.Acts != "") },
		"acted, won": func(r *trial.Result) float64 { return oneIf(r.Acts != "") * *r.Reward },
	}
	for _, who := range []string{"none quiet", "actor quiet", "actor server", "twin quiet", "twin server"} {
		for name, of := range measures {
			branched, branchedError := samples[who+" true"].meanAndError(of)
			fresh, freshError := samples[who+" false"].meanAndError(of)
			t.Logf("%s: %s is %.3f branched and %.3f fresh, ± %.3f", who, name, branched, fresh, math.Hypot(branchedError, freshError))
			if math.Abs(branched-fresh) > 4.7*math.Hypot(branchedError, freshError)+1e-9 {
				t.Errorf("%s: its %s differs", who, name)
			}
		}
	}

	// The guard's share of episodes is known exactly. The control is the share that the first draws alone would have given.
	strays := samples["actor server true"]
	acted, _ := strays.meanAndError(measures["acted"])
	firstDraws, _ := strays.meanAndError(func(r *trial.Result) float64 { return oneIf(r.Acts != "" && r.From.Redraws == 0) })
	standardError := math.Sqrt(undoes * (1 - undoes) / float64(len(strays)))
	if math.Abs(acted-undoes) > 4.2*standardError || undoes-firstDraws < 2*standardError {
		t.Errorf("the guard acts in %v of episodes, but did in %.3f, and in %.3f of the first draws", undoes, acted, firstDraws)
	}
	runs := float64(*fairRuns)
	t.Logf("the guard acted in %.3f of episodes, and %.3f of first draws; the twin won %d of %v runs", acted, firstDraws, falseWinners, runs)
	if float64(falseWinners) > 0.05*runs+4*math.Sqrt(0.05*0.95*runs) {
		t.Errorf("a candidate that is no better won %d of %v runs", falseWinners, runs)
	}
}
