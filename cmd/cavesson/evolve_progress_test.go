package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/planning"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const madeUpKey = "sk-abcdefghijklmnopqrstuvwxyz"

// midSearch returns a state with one change of each kind, a probe, and a mix that leads.
func midSearch() *evolution.State {
	worth := func(mean float64) *evolution.Worth {
		return &evolution.Worth{Reward: evolution.Estimate{Mean: mean, SD: 0.03}, Cost: evolution.Estimate{Mean: 0.1, SD: 0.02}}
	}
	s := &evolution.State{Incumbent: 6, Candidates: []*evolution.Candidate{
		{Status: evolution.Seed},
		{Status: evolution.Promoted, Worth: worth(0.08), Hypothesis: "Check first.\n\x1b[2J " + madeUpKey},
		{Status: evolution.NotPromoted, Worth: worth(0), Hypothesis: strings.Repeat("x", 184) + " " + madeUpKey, ValidationFault: "it\x07panicked"},
		{Status: evolution.Lost, Worth: worth(-0.2), Hypothesis: "Hurry."},
		{Status: evolution.Refused, Reason: "syntax error"},
		{Status: evolution.NotPromoted, Origin: evolution.Mixed, Changes: []int{1, 2}},
		{Status: evolution.Promoted, Origin: evolution.Mixed, Changes: []int{1}, Standing: worth(0.08)},
	}}
	for i, c := range s.Candidates[1:] {
		c.Number, c.Parent = i+1, new(0)
	}
	return s
}

// logOfANight returns the log of 2,000 trials, one every 15 seconds, in a state that does not change.
func logOfANight(t *testing.T, resumed *evolve.Resumed) (*evolveProgress, string) {
	to, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	p, start := &evolveProgress{board: board{to: to}}, time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	p.start(&evolve.Outlook{Plan: new(planning.Plan), Resumed: resumed})
	for trials := range 2000 {
		p.updateAt(start.Add(time.Duration(trials)*15*time.Second), evolve.Progress{
			Phase: evolve.Searching, Doing: "c7 plays\x1b", State: midSearch(), Proposals: min(trials/100*4, 4), Iterations: 10,
			Trials: trials, MaxTrials: 2000, TrialsToCome: 2000 - trials, Spent: new(budget.Dollar), MaxCost: 50 * budget.Dollar,
		})
	}
	p.stop()
	log, err := os.ReadFile(to.Name())
	if err != nil || to.Close() != nil {
		t.Fatal(err)
	}
	return p, string(log)
}

func TestALogTellsEachPieceOfNewsOnce(t *testing.T) {
	t.Parallel()
	_, log := logOfANight(t, nil)
	_, resumedLog := logOfANight(t, &evolve.Resumed{State: midSearch()})
	for _, news := range []string{
		`c1, from c0: Check first. \x1b[2J [secret]`, "c3: lost; so far reward -20.0 ± 5.9 points", "c4: refused (syntax error)",
		"c2: its first trials are in; so far reward +0.0",
		`c2 failed on a validation task, which the proposer is not told: it\apanicked`, "c6 leads, with c1: reward +8.0 ± 5.9 points",
	} {
		if strings.Count(log, news) != 1 || strings.Contains(resumedLog, news) {
			t.Errorf("%q should be told once, and not again after a resume:\n%.2000s", news, log)
		}
	}
	const report = "[23:00] Searching: 4/10 proposals, 240/2000 trials, $1.00/$50.00, likely to end in 7h20m, at Tue 06:20.\n"
	if !strings.Contains(log, report) || strings.Count(log, "\n") > 200 {
		t.Errorf("the log has %d lines:\n%.2000s", strings.Count(log, "\n"), log)
	}
	if !strings.Contains(log, "[22:15] Searching: 0/10 proposals, 60/2000 trials, $1.00/$50.00.\n") {
		t.Errorf("it should name no end before a proposal has been timed:\n%.2000s", log)
	}
	if strings.ContainsAny(log, "\x1b\x07") || strings.Contains(log, "sk-") || strings.Contains(log, "c5") {
		t.Errorf("the log holds an escape, a part of the key, or the probe:\n%.2000s", log)
	}
}

func TestTheScreenShowsEachChangeThatFits(t *testing.T) {
	t.Parallel()
	p, _ := logOfANight(t, nil)
	for rows, want := range map[int][]string{
		24: {"c1 kept +8.0 ± 5.9 pts", "c2 in doubt +0.0", "c4 dropped refused", "c3 dropped -20.0", `Searching: c7 plays\x1b,`, "1999/2000 trials"},
		4:  {"c1 kept", "Not listed: 1 in doubt, 2 dropped", "Searching", "$1.00/$50.00"},
	} {
		holds := func(line, part string) bool { return strings.Contains(strings.Join(strings.Fields(line), " "), part) }
		if got := p.screen(rows); !slices.EqualFunc(got, want, holds) {
			t.Errorf("on %d rows:\n%s", rows, strings.Join(got, "\n"))
		}
	}
}

func TestOnlyAGainIsCalledAWinner(t *testing.T) {
	t.Parallel()
	for _, s := range []*evolve.Summary{
		{State: &evolution.State{Incumbent: 1}, Gain: true}, {State: &evolution.State{Incumbent: 1}},
		{State: &evolution.State{Incumbent: 1, NoHoldout: true}}, {State: &evolution.State{}},
	} {
		s.Out = "out"
		if line := describeResultFolder(s); strings.Contains(strings.TrimSuffix(line, "out/winner"), "winner") != s.Gain {
			t.Errorf("gain is %v: %s", s.Gain, line)
		}
	}
}

func TestTheShellReadsAResumeCommandBack(t *testing.T) {
	t.Parallel()
	home, _ := os.UserHomeDir()
	kept := []string{"printf", `%s\0`, "--out=" + home + "/it's here", "", "~", "$(true) *", "a\nb\x1b", "A=b"}
	given := append(slices.Clone(kept), "--resume=false", "KEY="+madeUpKey, "--base-url=http://host/v1?key=hunter2", "--")
	want := append(kept, "KEY=[secret]", "--base-url=http://host/v1?[secret]", "--resume", "")
	command := resumeCommand(given)
	output, err := exec.CommandContext(t.Context(), "bash", "-c", command).Output()
	if got := strings.Split(string(output), "\x00"); err != nil || !slices.Equal(got, want[2:]) {
		t.Errorf("%s gave %q (%v)", command, got, err)
	}
}
