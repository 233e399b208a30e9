//go:build linux && tools

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// A whole night is -night-proposals 50 -night-kills 20 -timeout 1h.
var (
	nightProposals = flag.Int("night-proposals", 3, "how many proposals TestAnEvolutionPaysForNothingTwice makes")
	nightKills     = flag.Int("night-kills", 8, "how often it kills the evolution")
	nightInFlight  = flag.Int("night-in-flight", 1, "how many proposals it has under way at once")
	nightSeed      = flag.Uint64("night-seed", 1, "the seed of its kills and outages")
)

func TestAnEvolutionPaysForNothingTwice(t *testing.T) {
	t.Parallel()
	flags := []string{"--iterations", fmt.Sprint(*nightProposals), "--in-flight", fmt.Sprint(*nightInFlight)}
	calm, rough := newEvolver(t, flags...), newEvolver(t, flags...)
	isRepeatable := *nightInFlight == 1 // Otherwise the order in which proposals end is a matter of chance.
	rough.provider.anySlot = !isRepeatable
	var awaitCalm func() evolve.Summary
	if isRepeatable {
		awaitCalm = calm.startToFinish()
	}

	random := rand.New(rand.NewPCG(*nightSeed, 0))
	for _, at := range moments(random, *nightKills/2) {
		rough.provider.outages[at] = 2
	}
	var inFlight []int // the replies that may have been on their way at a kill
	for i, at := range moments(random, *nightKills-1) {
		if i%2 == 0 || at == firstProposal {
			inFlight = append(inFlight, rough.killAsking(at)...)
		} else {
			inFlight = append(inFlight, rough.killAfter(at, time.Duration(random.ExpFloat64()*float64(100*time.Millisecond)))...)
		}
		if i%8 == 3 || at == firstProposal {
			rough.outlastOutage()
		}
	}
	rough.killTesting()
	got := rough.finish()

	wasted := rough.wasted()
	t.Logf("%d candidates, %d trials, %d failed requests and %d replies, of which %d were lost in flight",
		len(got.Candidates), got.TrialsUsed(), rough.provider.failed, rough.provider.answered, len(wasted))
	if again := slices.DeleteFunc(slices.Clone(wasted), func(n int) bool { return slices.Contains(inFlight, n) }); len(again) > 0 {
		t.Errorf("the replies %v were paid for and thrown away; the proposer's are %v", again, rough.provider.byProposer)
	}
	if counted := int(*got.Spent / replyCost); counted > rough.provider.answered || counted < rough.provider.answered-len(inFlight) {
		t.Errorf("the account has %d replies, and the provider gave %d", counted, rough.provider.answered)
	}
	proposed := slices.DeleteFunc(slices.Clone(got.Candidates), func(c *evolution.Candidate) bool { return c.Origin != evolution.Proposed })
	if len(proposed) != *nightProposals {
		t.Errorf("it made %d proposals", len(proposed))
	}
	for _, c := range got.Candidates {
		if c.Status == evolution.Refused || c.Discarded() > 0 || c.ValidationFault != "" {
			t.Errorf("%s is blamed: %s, %d discarded tries, %q", c.Label(), c.Outcome(), c.Discarded(), c.ValidationFault)
		}
	}
	if !isRepeatable {
		return
	}
	want := awaitCalm()
	if diff := cmp.Diff(decisions(want.State), decisions(got.State)); diff != "" || got.Gain != want.Gain {
		t.Errorf("the kills changed the result from %q to %q:\n%s", want.Verdict, got.Verdict, diff)
	}
	if kept := rough.provider.answered - len(wasted); kept != calm.provider.answered {
		t.Errorf("its episodes have %d replies, and with no kill %d", kept, calm.provider.answered)
	}
}

// replyCost is what each of a [nightProvider]'s replies costs.
const replyCost = budget.Dollar / 1000

// firstProposal is the number of the proposer's first reply, which follows the seed's three trials.
const firstProposal = 3*3 + 1

// moments draws n points of the search, in order, each as the number of replies so far. One is [firstProposal].
func moments(random *rand.Rand, n int) []int {
	const perProposal = 20 // It takes at least this many replies, with its trials.
	at := []int{firstProposal}
	for len(at) < n {
		if point := 1 + random.IntN(firstProposal+perProposal**nightProposals); !slices.Contains(at, point) {
			at = append(at, point)
		}
	}
	slices.Sort(at)
	return at
}

var replyPattern = regexp.MustCompile(`\(reply (\d+)\)`)

// wasted returns the numbers of the provider's replies that are in no finished episode.
func (e *evolver) wasted() (numbers []int) {
	used := map[int]bool{}
	e.must(filepath.WalkDir(e.out(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"tries", "branches", "history"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || entry.Name() != trace.File {
			return err
		}
		text, err := os.ReadFile(path)
		for _, match := range replyPattern.FindAllSubmatch(text, -1) {
			n, _ := strconv.Atoi(string(match[1]))
			used[n] = true
		}
		return err
	}))
	for n := 1; n <= e.provider.answered; n++ {
		if !used[n] {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// decisions returns a line for each candidate, with all that the search made of it, and one for the trials that it used.
func decisions(s *evolution.State) (lines []string) {
	for _, c := range s.Candidates {
		hypothesis, _, _ := strings.Cut(c.Hypothesis, "(reply")
		lines = append(lines, fmt.Sprintln(c.Label(), c.Origin, c.Changes, c.Digest, c.Outcome(), hypothesis, asJSON(c.Worth)))
	}
	return append(lines, fmt.Sprintln(s.Incumbent, s.Trials))
}

func TestAKillKeepsTheTimeThatWasSpent(t *testing.T) {
	t.Parallel()
	e := newEvolver(t, "--iterations", "1")
	e.provider.holdsProposer = true
	cmd := e.start()
	e.await(cmd, func() bool {
		s, err := evolution.Read(e.out())
		return err == nil && s != nil && s.ElapsedMS >= 4000
	})
	e.kill(cmd)
	e.provider.set(func(p *nightProvider) { p.holdsProposer = false })
	if s := e.finish("--max-time", "4s"); s.StoppedBy != "time" || len(e.provider.byProposer) > 0 {
		t.Errorf("it stopped at its limit on %s, and the proposer got the replies %v", s.StoppedBy, e.provider.byProposer)
	}
	// The control: with time left, it does go on.
	e.killAsking(e.provider.answered+1, "--max-time", "1h")
	if len(e.provider.byProposer) == 0 {
		t.Error("with time left, the proposer did not start")
	}
}
