package records

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// maxCompared is the most passing trials whose traces are read to find the one that is most like a failure.
const maxCompared = 100

// pairsAcrossTasks sets failures beside the trials of other tasks that did better and are most like them. It adds to pairs until there
// are enough, and skips the tasks that have one. The first proposer often has only these, since the seed has played each task once.
func (s *Store) pairsAcrossTasks(pairs []pair, byTask map[string][]played, parent *evolution.Candidate) []pair {
	if len(pairs) >= maxContrasts {
		return pairs
	}
	var worst, best []played
	for _, t := range s.Tasks {
		trials := slices.DeleteFunc(trialsOfNearest(byTask[t.Name], parent), func(p played) bool { return p.trial.Trace == "" })
		if len(trials) == 0 {
			continue
		}
		best = append(best, trials[len(trials)-1])
		if !slices.ContainsFunc(pairs, func(p pair) bool { return p.worse.trial.Task == t.Name }) {
			worst = append(worst, trials[0])
		}
	}
	slices.SortStableFunc(worst, byScore)
	slices.SortStableFunc(best, func(a, b played) int { return byScore(b, a) })
	best = best[:min(len(best), maxCompared)]

	words := map[string]map[string]bool{} // By the trial's trace.
	wordsOf := func(p played) map[string]bool {
		if words[p.trial.Trace] == nil {
			words[p.trial.Trace] = s.wordsOf(p)
		}
		return words[p.trial.Trace]
	}
	for _, failure := range worst {
		better := slices.DeleteFunc(slices.Clone(best), func(p played) bool { return byScore(p, failure) <= 0 })
		if len(better) == 0 || len(pairs) >= maxContrasts {
			break
		}
		pairs = append(pairs, pair{worse: failure, better: slices.MaxFunc(better, func(a, b played) int {
			return cmp.Compare(overlap(wordsOf(a), wordsOf(failure)), overlap(wordsOf(b), wordsOf(failure)))
		})})
	}
	return pairs
}

func byScore(a, b played) int { return cmp.Compare(*a.trial.Score, *b.trial.Score) }

// wordsOf returns the words of a trial's instructions and tool calls.
func (s *Store) wordsOf(p played) map[string]bool {
	texts := slices.Clone(s.task(p.trial.Task).instructions)
	for _, step := range stepsOf(p.trial) {
		for _, reply := range replies(readTranscript(step)) {
			for _, call := range reply.Calls {
				texts = append(texts, cmp.Or(call.Command, call.Arguments))
			}
		}
	}
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.Join(texts, " "), func(r rune) bool { return !unicode.IsLetter(r) }) {
		words[strings.ToLower(word)] = true
	}
	return words
}

// overlap returns the share of all the words of two sets that both have.
func overlap(a, b map[string]bool) float64 {
	both := 0
	for word := range a {
		if b[word] {
			both++
		}
	}
	return float64(both) / float64(max(1, len(a)+len(b)-both))
}
