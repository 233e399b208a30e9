package main

import (
	"fmt"
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// reportEvery is how often a log is told how an evolution stands, apart from the start of each phase.
const reportEvery = 15 * time.Minute

// An evolveProgress shows how an evolution is going. It prints a lasting line for each piece of news. On a terminal it also keeps
// redrawing how things stand, and elsewhere it prints that now and then.
type evolveProgress struct {
	board
	testTrials int // the trials of the final test, which --max-time does not limit

	// The board's lock guards the rest.
	latest     evolve.Progress
	told       *evolution.State // The state up to which the news has been printed.
	reportedAt time.Time
	pace       pace
	stopped    bool
}

// start begins to draw on a terminal. What a resumed evolution did before is no news. The caller must call stop.
func (p *evolveProgress) start(o *evolve.Outlook) {
	p.testTrials, p.told = o.Trials.Test, new(evolution.State)
	if o.Resumed != nil {
		p.told = o.Resumed.State
	}
	if canRedraw(p.to) {
		p.show(p.screen)
	}
}

func (p *evolveProgress) stop() {
	p.hide()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
}

func (p *evolveProgress) update(next evolve.Progress) { p.updateAt(time.Now(), next) }

func (p *evolveProgress) updateAt(now time.Time, next evolve.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isNewPhase := next.Phase != p.latest.Phase
	// The seed's run and the test share no episode and wait for no proposer, so their pace is not the search's.
	if isNewPhase && (p.latest.Phase == evolve.Seeding || next.Phase == evolve.Testing) {
		p.pace = pace{}
	}
	p.latest = next
	p.pace.add(now, next)
	if p.stopped {
		return
	}
	lines := newsSince(p.told, next.State)
	p.told = next.State
	if !p.isShown() && (isNewPhase || now.Sub(p.reportedAt) >= reportEvery) {
		lines = append(lines, p.report(now)...)
		p.reportedAt = now
	}
	if len(lines) == 0 {
		return // The board is drawn again within a second.
	}
	p.clear()
	for _, line := range lines {
		fmt.Fprintln(p.to, safeLine(line))
	}
	p.draw()
}

// report says for a log how things stand. Of the changes that are dropped it gives only the number, since the news has told of each.
func (p *evolveProgress) report(now time.Time) []string {
	const mostChanges = 10
	lines := []string{fmt.Sprintf("[%s] %s: %s%s.", now.Format("15:04"), phaseTitle(p.latest), budgetsUsed(p.latest), p.likelyEnd(now))}
	if p.latest.Phase == evolve.Seeding {
		return lines
	}
	return append(lines, changeLines(p.latest.State, mostChanges, false)...)
}

// screen returns the changes, the phase and a bar.
func (p *evolveProgress) screen(rows int) []string {
	now := p.latest
	if now.State == nil {
		return []string{"Starting."}
	}
	phase := phaseTitle(now)
	if now.Doing != "" {
		phase += ": " + now.Doing
	}
	bar := progressBar(int64(now.Trials), int64(max(1, now.Trials+now.TrialsToCome)))
	lines := append(changeLines(now.State, rows/2, true), phase+p.likelyEnd(time.Now()), bar+" "+budgetsUsed(now))
	for i, line := range lines {
		lines[i] = safeLine(line)
	}
	return lines
}

// standing returns a few lines, safe to print, on how far the evolution has got. It returns none if that is not known yet.
func (p *evolveProgress) standing() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest.State == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s.", phaseTitle(p.latest), budgetsUsed(p.latest)), describeLeader(p.latest.State)}
}

func phaseTitle(p evolve.Progress) string {
	switch p.Phase {
	case evolve.Searching:
		return "Searching"
	case evolve.Deciding:
		return "Settling the changes in doubt"
	case evolve.Testing:
		return "Testing " + evolution.Label(p.State.Incumbent) + " against the seed"
	}
	return "Measuring the seed"
}

func budgetsUsed(p evolve.Progress) string {
	used := fmt.Sprintf("%d/%d proposals, %d/", p.Proposals, p.Iterations, p.Trials)
	if p.MaxTrials > 0 {
		used += fmt.Sprint(p.MaxTrials, " trials")
	} else {
		used += fmt.Sprint("~", p.Trials+p.TrialsToCome, " trials")
	}
	if p.Spent != nil && p.MaxCost > 0 {
		used += fmt.Sprintf(", %v/%v", *p.Spent, p.MaxCost)
	} else if p.Spent != nil && *p.Spent > 0 {
		used += fmt.Sprintf(", %v", *p.Spent)
	}
	if p.MaxTime > 0 {
		used += fmt.Sprintf(", %s/%s", roughly(p.Elapsed), roughly(p.MaxTime))
	}
	return used
}

// likelyEnd returns a clause such as ", likely to end in 3h10m, at Sun 04:30". It is empty until the pace is known,
// which takes a finished proposal if more are to come.
func (p *evolveProgress) likelyEnd(now time.Time) string {
	each, known := p.pace.perTrial()
	awaitsProposer := p.latest.Phase == evolve.Seeding || p.latest.Phase == evolve.Searching && !p.pace.hasProposal()
	if !known || awaitsProposer {
		return ""
	}
	left := each * time.Duration(p.latest.TrialsToCome)
	if l := p.latest; l.MaxTime > 0 && l.Phase != evolve.Testing {
		left = min(left, max(0, l.MaxTime-l.Elapsed)+each*time.Duration(p.testTrials))
	}
	return fmt.Sprintf(", likely to end in %s, at %s", roughly(left), now.Add(left).Format("Mon 15:04"))
}

// roughly formats a duration in seconds, in minutes, or in hours and minutes.
func roughly(d time.Duration) string {
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case minutes < 60:
		return fmt.Sprintf("%dm", minutes)
	}
	return fmt.Sprintf("%dh%02dm", minutes/60, minutes%60)
}

// A pace measures how long this process takes for a trial, with the proposer's time spread over the trials.
type pace struct {
	firstAt, lastAt time.Time
	first, last     evolve.Progress
}

func (p *pace) add(now time.Time, progress evolve.Progress) {
	if p.firstAt.IsZero() {
		p.firstAt, p.first = now, progress
	}
	p.lastAt, p.last = now, progress
}

func (p *pace) hasProposal() bool { return p.last.Proposals > p.first.Proposals }

func (p *pace) perTrial() (each time.Duration, known bool) {
	const enough = 8 // The first few trials end together, or were stored already.
	trials := p.last.Trials - p.first.Trials
	if trials < enough {
		return 0, false
	}
	return p.lastAt.Sub(p.firstAt) / time.Duration(trials), true
}
