package compare

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/compare/stats"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// Acted says where a comparison's difference comes from. It has no part in the verdict.
type Acted struct {
	// Shared is true if the two sides were one episode for as long as they did the same. Of then counts such pairs of trials with two
	// rewards, and Episodes those in which the two harnesses did something different. Otherwise Of counts the candidate's trials with
	// a reward, and Episodes those in which its harness did anything.
	Shared   bool `json:"shared"`
	Episodes int  `json:"episodes"`
	Of       int  `json:"of"`
	// Paired is nil unless Shared is true and Episodes is above 0. With separate draws, a harness that acts when things go badly would
	// be set against a baseline for which they need not have, and so look harmful.
	Paired *Paired `json:"paired"`
}

// Paired is the result on the shared episodes in which a candidate acted.
type Paired struct {
	// Diff is the mean over those episodes of the candidate's reward less the baseline's. Low and High are its 95% interval, in which
	// each task is one draw. They are nil for one task, and after a race.
	Diff float64  `json:"diff"`
	Low  *float64 `json:"low"`
	High *float64 `json:"high"`
	// Tasks counts the tasks of those episodes. Won, Lost and Tied count the episodes.
	Tasks int `json:"tasks"`
	Won   int `json:"won"`
	Lost  int `json:"lost"`
	Tied  int `json:"tied"`
}

// A draw says which episode a trial of a run was. Its episode and acts are hashes of the result's, or 0 if that has none.
type draw struct {
	episode, acts uint64
	seed          uint64
	run, rep      int32
}

var hashSeed = maphash.MakeSeed()

// drawOf returns the draw of a trial in the numbered input.
func drawOf(r *trial.Result, run int) draw {
	hash := func(text string) uint64 {
		if text == "" {
			return 0
		}
		return maphash.String(hashSeed, text) | 1
	}
	return draw{episode: hash(r.Episode), acts: hash(r.Acts), seed: r.Seed, run: int32(run), rep: int32(r.Rep)}
}

// A match is a candidate's trial and its baseline's, of one task, repetition and seed.
type match struct{ own, base *outcome }

func (m match) runs() [2]int32    { return [2]int32{m.own.draw.run, m.base.draw.run} }
func (m match) sameEpisode() bool { return m.own.draw.episode == m.base.draw.episode }

// acted reports whether the harnesses did something different. Two trials can also part with no act, after a provider's error.
func (m match) acted() bool {
	return !m.sameEpisode() && (m.own.draw.acts != m.base.draw.acts || m.own.state == faulted || m.base.state == faulted)
}

// sharedTrials returns, for each task, the matches that began as one episode. Those are the matches within one run, or between two runs
// that are seen to have an episode in common, as the calls of eval do. Other runs drew their episodes apart, whatever their seeds.
func (p pair) sharedTrials() [][]match {
	if p.fromCSV() || p.candidate.agentAndModel() != p.baseline.agentAndModel() {
		return nil
	}
	byTask, linked := make([][]match, len(p.candidate.cells)), map[[2]int32]bool{}
	for task, c := range p.candidate.cells {
		byTask[task] = matches(c.trials, p.baseline.cells[task].trials)
		for _, m := range byTask[task] {
			if m.sameEpisode() || m.own.draw.run == m.base.draw.run {
				linked[m.runs()] = true
			}
		}
	}
	used := map[*outcome]bool{} // A baseline that ran in several calls could match one trial several times.
	for task, all := range byTask {
		byTask[task] = slices.DeleteFunc(all, func(m match) bool {
			if !linked[m.runs()] || used[m.own] {
				return true
			}
			used[m.own] = true
			return false
		})
	}
	return byTask
}

// matches returns the matches among two candidates' trials of a task, of those trials that have a reward and could share their episode.
func matches(own, base []outcome) (all []match) {
	type key struct {
		seed uint64
		rep  int32
	}
	bases := map[key][]*outcome{}
	for i, o := range base {
		if o.known() && o.draw.episode != 0 {
			k := key{o.draw.seed, o.draw.rep}
			bases[k] = append(bases[k], &base[i])
		}
	}
	for i, o := range own {
		if o.known() && o.draw.episode != 0 {
			for _, b := range bases[key{o.draw.seed, o.draw.rep}] {
				all = append(all, match{&own[i], b})
			}
		}
	}
	return all
}

// acted returns where a pair's difference comes from, or nil if the results do not tell.
func (t *Table) acted(p pair) *Acted {
	a := &Acted{Shared: true}
	var all, taskMeans, taskSizes []float64
	for _, shared := range p.sharedTrials() {
		var diffs []float64
		for _, m := range shared {
			if m.acted() {
				diffs = append(diffs, newCell([]outcome{*m.own}, 1).minus(newCell([]outcome{*m.base}, 1)))
			}
		}
		a.Of += len(shared)
		if len(diffs) > 0 {
			all, taskMeans, taskSizes = append(all, diffs...), append(taskMeans, stats.Mean(diffs)), append(taskSizes, float64(len(diffs)))
		}
	}
	if a.Of == 0 {
		return p.candidate.actedAlone()
	}
	if len(all) == 0 {
		return a
	}
	paired := &Paired{Diff: stats.Mean(all), Tasks: len(taskMeans)}
	paired.Won, paired.Lost, paired.Tied = countSigns(all)
	if paired.Tasks > 1 && !p.raced() {
		low, high := stats.ClusteredInterval(taskMeans, taskSizes, -t.span(), t.span())
		paired.Low, paired.High = &low, &high
	}
	a.Episodes, a.Paired = len(all), paired
	return a
}

// actedAlone counts the trials in which a candidate's harness acted. It returns nil for none, since older results do not record acts.
func (c *candidate) actedAlone() *Acted {
	a := &Acted{Of: c.known}
	for _, cell := range c.cells {
		a.Episodes += cell.count(func(o outcome) bool { return o.known() && o.draw.acts != 0 })
	}
	if a.Episodes == 0 {
		return nil
	}
	return a
}

// neverActed reports whether the candidate did just what its baseline did, in every episode that the two shared.
func (c *Comparison) neverActed() bool {
	return c.Acted != nil && c.Acted.Shared && c.Acted.Episodes == 0
}

// whereItActed returns the sentence that follows a comparison's verdict, with a space before it, or "" if nothing is known.
func (c *Comparison) whereItActed() string {
	a, otherwise := c.Acted, ""
	if c.Baseline != runfolder.Bare {
		otherwise = " differently from " + c.Baseline
	}
	switch {
	case a == nil:
		return ""
	case !a.Shared:
		return fmt.Sprintf(" It acted in %d of its %s, which it did not share with the baseline.", a.Episodes, count(a.Of, "episode"))
	case c.neverActed():
		return fmt.Sprintf(" It never acted%s in %s, so these results say nothing of what happens when it does.", otherwise, count(a.Of, "shared episode"))
	}
	return fmt.Sprintf(" It acted%s in %d of %s, and of those won %d and lost %d.",
		otherwise, a.Episodes, count(a.Of, "shared episode"), a.Paired.Won, a.Paired.Lost)
}
