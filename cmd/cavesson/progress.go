package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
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

// progress follows a run: on a terminal with a live line and one for each worker, above which faults and errors stay, and elsewhere with a
// line for each trial.
type progress struct {
	to      *os.File
	live    bool
	total   int
	started time.Time
	ticker  *time.Timer
	members func() []cluster.Member // nil on one machine
	roles   []cluster.Role          // those that the run needs

	mu                       sync.Mutex
	stopped                  bool
	drawn                    int // lines
	finished, faults, errors int
	usage                    budget.Usage
}

// showing is the progress that is on the screen, if any.
var showing atomic.Pointer[progress]

// note prints a line of progress, from any goroutine.
func note(line string) {
	if p := showing.Load(); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.clear()
		defer p.draw()
	}
	fmt.Fprintln(os.Stderr, text.EscapeLine(secrets.Redact(line)))
}

func startProgress(to *os.File, plan *run.Plan, done int, members func() []cluster.Member) *progress {
	p := &progress{members: members, to: to, live: term.IsTerminal(int(to.Fd())) && os.Getenv("TERM") != "dumb", total: plan.Trials() - done, started: time.Now()}
	for _, s := range plan.Skipped {
		fmt.Fprintf(to, "Leaving out %s: %s\n", text.EscapeLine(s.Name), brief(s.Reason))
	}
	if done > 0 {
		fmt.Fprintf(to, "Resuming, with %d of %s done.\n", done, plural(plan.Trials(), "trial"))
	}
	if plan.AgentRevised() {
		fmt.Fprintln(to, "The earlier trials ran on another revision of the built-in agent. For results from one alone, give --out a new folder.")
	}
	var models []string
	for _, m := range plan.Models {
		models = append(models, m.Ref)
	}
	verb := "Running"
	if plan.Race {
		verb = "Racing over at most"
	}
	where := either(members == nil, fmt.Sprint(min(plan.Jobs, p.total), " at a time"), "on the workers that join")
	if p.roles = []cluster.Role{cluster.Player}; members != nil && plan.Executor.Grades() {
		p.roles = append(p.roles, cluster.Grader)
	}
	if p.live = p.live && p.total > 0; p.total > 0 {
		fmt.Fprintf(to, "%s %s with %s, %s.\n", verb, plural(p.total, "trial"), text.EscapeLine(secrets.Redact(strings.Join(models, ", "))), where)
	}
	if p.live {
		showing.Store(p)
		p.tick()
	}
	return p
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped {
		p.draw()
		p.ticker = time.AfterFunc(time.Second, p.tick)
	}
}

func (p *progress) done(r *trial.Result) {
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
	if !p.live || r.Status != trial.Graded {
		p.clear()
		fmt.Fprintf(p.to, "[%d/%d] %s\n", p.finished, p.total, text.EscapeLine(describeTrial(r)))
	}
	p.draw()
}

func describeTrial(r *trial.Result) string {
	line := fmt.Sprintf("%s on %s #%d: %s", r.Harness, r.Task, r.Rep, r.Status)
	if r.Status == trial.Graded {
		if line += fmt.Sprintf(" %g", *r.Reward); r.Scripted {
			line += " (scripted, ranks nothing)"
		}
	}
	if r.Worker != "" {
		line += ", by " + r.Worker
	}
	if r.Reason != "" {
		line += ": " + r.Reason
	}
	return line
}

func (p *progress) draw() {
	if !p.live || p.stopped {
		return
	}
	const width = 20
	filled := min(width*p.finished/p.total, width) // a race tries errors again
	bar := fmt.Sprintf("%s%s %d/%d  %s  %s  %v", strings.Repeat("█", filled), strings.Repeat("░", width-filled),
		p.finished, p.total, plural(p.faults, "fault"), plural(p.errors, "error"), time.Since(p.started).Round(time.Second))
	if cost, _ := p.usage.Cost(); cost > 0 {
		bar += "  " + cost.String()
	}
	// What wraps or scrolls could not be drawn over.
	columns, rows, err := term.GetSize(int(p.to.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	lines := []string{bar}
	if p.members != nil {
		lines = append(memberLines(p.members(), p.roles, rows/2), bar)
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", columns-1, line)
	}
	p.clear()
	fmt.Fprint(p.to, strings.Join(lines, "\n"))
	p.drawn = len(lines)
}

func (p *progress) clear() {
	if p.live {
		fmt.Fprint(p.to, "\r\x1b[K"+strings.Repeat("\x1b[A\x1b[K", max(p.drawn-1, 0)))
		p.drawn = 0
	}
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	showing.Store(nil)
	if p.stopped = true; p.ticker != nil {
		p.ticker.Stop()
	}
	p.clear()
	fmt.Fprintln(p.to)
}

// imageProgress follows pulls and builds: each gets a line as it starts, and on a terminal the latest has a bar.
func imageProgress(to *os.File) func(image.Progress) {
	return showImages(to, term.IsTerminal(int(to.Fd())) && os.Getenv("TERM") != "dumb")
}

func showImages(to *os.File, live bool) func(image.Progress) {
	var mu sync.Mutex
	var drawn time.Time
	started := map[string]bool{}
	return func(p image.Progress) {
		mu.Lock()
		defer mu.Unlock()
		title := text.EscapeLine(secrets.Redact(p.Verb + " " + p.Name))
		if started[title] && !p.Finished && !p.Steps && time.Since(drawn) < 100*time.Millisecond {
			return
		}
		if live {
			fmt.Fprint(to, "\r\x1b[K")
		}
		if !started[title] {
			fmt.Fprintf(to, "%s, once...\n", title)
		}
		if started[title], drawn = !p.Finished, time.Now(); live && !p.Finished {
			line := []rune(imageBar(p) + "  " + title)
			// A line that wraps could not be drawn over.
			if columns, _, err := term.GetSize(int(to.Fd())); err == nil && columns > 0 {
				line = line[:min(len(line), columns-1)]
			}
			fmt.Fprint(to, string(line))
		}
	}
}

func imageBar(p image.Progress) string {
	const width = 20
	if p.Total <= 0 {
		return humanize.Bytes(uint64(p.Done))
	}
	filled := int(width * min(p.Done, p.Total) / p.Total)
	bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
	if p.Steps {
		return fmt.Sprintf("%s %d/%d", bar, p.Done, p.Total)
	}
	return fmt.Sprintf("%s %s/%s", bar, humanize.Bytes(uint64(p.Done)), humanize.Bytes(uint64(p.Total)))
}
