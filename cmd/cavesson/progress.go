package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run"
	"github.com/cavesson-dev/cavesson/internal/run/cluster"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// A progress shows how far a run has got. On a terminal it keeps redrawing a bar, with a line for each worker above it, and prints
// lasting lines only for faults, errors and doubtful passes. Elsewhere it prints a line for each trial.
type progress struct {
	board
	total       int // the trials that are to run, not counting those that were done before a resume
	started     time.Time
	coordinator *cluster.Coordinator // nil if the trials run on this machine
	roles       []cluster.Role       // the kinds of worker that the run needs

	// The board's lock guards the rest.
	finished, faults, errors int
	doubtful                 int
	usage                    budget.Usage
}

// startProgress announces a run, of which done trials were finished before a resume. The caller must call stop.
func startProgress(to *os.File, plan *run.Plan, done int, coordinator *cluster.Coordinator) *progress {
	p := &progress{board: board{to: to}, total: plan.Trials() - done, started: time.Now(), coordinator: coordinator}
	p.roles = []cluster.Role{cluster.RoleWorker}
	if coordinator != nil && plan.Executor.Grades() {
		p.roles = append(p.roles, cluster.RoleGrader)
	}
	p.announce(plan, done)
	if canRedraw(to) && p.total > 0 {
		p.show(p.screen)
	}
	return p
}

func (p *progress) announce(plan *run.Plan, done int) {
	for _, s := range plan.Skipped {
		fmt.Fprintf(p.to, "Leaving out %s: %s\n", text.EscapeLine(s.Name), shortLine(s.Reason))
	}
	if done > 0 {
		fmt.Fprintf(p.to, "Resuming, with %d of %s done.\n", done, plural(plan.Trials(), "trial"))
	}
	if plan.AgentRevised() {
		fmt.Fprintln(p.to, "The earlier trials ran on another revision of the built-in agent. For results from one alone, give --out a new folder.")
	}
	if p.total <= 0 {
		return
	}
	var refs []string
	for _, m := range plan.Models {
		refs = append(refs, m.Ref)
	}
	models := text.EscapeLine(secrets.Redact(strings.Join(refs, ", ")))
	verb := either(plan.Race, "Racing over at most", "Running")
	where := either(p.coordinator == nil, fmt.Sprint(min(plan.Jobs, p.total), " at a time"), "on the workers that join")
	fmt.Fprintf(p.to, "%s %s with %s, %s.\n", verb, plural(p.total, "trial"), models, where)
}

func (p *progress) trialDone(r *trial.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished++
	p.usage.Add(r.Usage)
	switch r.Status {
	case trial.HarnessFault:
		p.faults++
	case trial.Error:
		p.errors++
	}
	if r.Doubtful() {
		p.doubtful++
	}
	if !p.isShown() || r.Status != trial.Graded || r.Doubtful() {
		p.clear()
		fmt.Fprintf(p.to, "[%d/%d] %s\n", p.finished, p.total, text.EscapeLine(describeTrial(r)))
	}
	p.draw()
}

func describeTrial(r *trial.Result) string {
	line := fmt.Sprintf("%s on %s #%d: %s", r.Harness, r.Task, r.Rep, r.Status)
	if r.Status == trial.Graded {
		line += fmt.Sprintf(" %g", *r.Reward)
		if r.Scripted {
			line += " (scripted, ranks nothing)"
		}
	}
	if len(r.Doubts) > 0 {
		line += either(r.Doubtful(), ", in doubt for ", ", flagged ") + strings.Join(r.Doubts, " and ")
	}
	if r.Worker != "" {
		line += ", by " + r.Worker
	}
	if r.Reason != "" {
		line += ": " + r.Reason
	}
	return line
}

// screen returns the workers' lines and the bar.
func (p *progress) screen(rows int) []string {
	bar := fmt.Sprintf("%s %d/%d  %s  %s  %v", progressBar(int64(p.finished), int64(p.total)),
		p.finished, p.total, plural(p.faults, "fault"), plural(p.errors, "error"), time.Since(p.started).Round(time.Second))
	if p.doubtful > 0 {
		bar += fmt.Sprintf("  %d in doubt", p.doubtful)
	}
	if cost, _ := p.usage.Cost(); cost > 0 {
		bar += "  " + cost.String()
	}
	if p.coordinator == nil {
		return []string{bar}
	}
	return append(memberLines(p.coordinator.Members(), p.roles, rows/2), bar)
}

func (p *progress) stop() {
	p.hide()
	fmt.Fprintln(p.to)
}

// imageProgress returns a function that prints a line as each image's pull or build starts and, if live is set, draws a progress bar
// for the oldest that is under way.
func imageProgress(to *os.File, live bool) func(image.Progress) {
	var mu sync.Mutex
	var lastDrawn time.Time
	var underWay []image.Progress
	title := func(p image.Progress) string { return text.EscapeLine(secrets.Redact(p.Verb + " " + p.Name)) }
	return func(p image.Progress) {
		mu.Lock()
		defer mu.Unlock()
		i := slices.IndexFunc(underWay, func(other image.Progress) bool { return other.Name == p.Name && other.Verb == p.Verb })
		if i >= 0 {
			underWay[i] = p
		}
		if i >= 0 && !p.Finished && !p.Steps && time.Since(lastDrawn) < 100*time.Millisecond {
			return // counts of bytes arrive too often to draw each one
		}
		if live {
			fmt.Fprint(to, eraseLine)
		}
		if i < 0 && !p.Finished {
			fmt.Fprintf(to, "%s, once...\n", title(p))
			underWay = append(underWay, p)
		}
		underWay = slices.DeleteFunc(underWay, func(p image.Progress) bool { return p.Finished })
		lastDrawn = time.Now()
		if !live || len(underWay) == 0 {
			return
		}
		line := imageBar(underWay[0]) + "  " + title(underWay[0])
		if len(underWay) > 1 {
			line += fmt.Sprintf(", and %d more", len(underWay)-1)
		}
		if columns, _, err := term.GetSize(int(to.Fd())); err == nil && columns > 0 {
			line = fmt.Sprintf("%.*s", columns-1, line) // a line that has wrapped cannot be erased
		}
		fmt.Fprint(to, line)
	}
}

func imageBar(p image.Progress) string {
	switch {
	case p.Total <= 0 && p.Done == 0:
		return "..."
	case p.Total <= 0:
		return humanize.Bytes(uint64(p.Done))
	case p.Steps:
		return fmt.Sprintf("%s %d/%d", progressBar(p.Done, p.Total), p.Done, p.Total)
	}
	return fmt.Sprintf("%s %s/%s", progressBar(p.Done, p.Total), humanize.Bytes(uint64(p.Done)), humanize.Bytes(uint64(p.Total)))
}

// progressBar returns a bar of a fixed width. done may exceed total, as it does when a race tries a failed trial again.
func progressBar(done, total int64) string {
	const width = 20
	filled := int(width * min(done, total) / total)
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// These escape sequences erase the cursor's line, and move up to erase the line above it.
const (
	eraseLine      = "\r\x1b[K"
	eraseLineAbove = "\x1b[A\x1b[K"
)

// canRedraw reports whether a file is a terminal that understands escape sequences.
func canRedraw(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }
