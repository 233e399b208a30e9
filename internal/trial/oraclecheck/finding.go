package oraclecheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// The kinds of problem.
const (
	Broken      = "broken"
	Vacuous     = "vacuous"
	Flaky       = "flaky"
	Leak        = "leak"
	Unsupported = "unsupported"
	Unreadable  = "unreadable"
)

// A Problem is one reason not to believe a task's rewards.
type Problem struct {
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// A Finding is what is known of one task.
type Finding struct {
	Task     string    `json:"task"`
	Problems []Problem `json:"problems"`
	// Solution and Idle hold a reward for each try, or nil where there was none. Solution is empty if the task has none.
	Solution []*float64 `json:"solution"`
	Idle     []*float64 `json:"idle"`
	// RewardFiles has, for each step, the only one that the tests wrote. It is empty where they wrote either.
	RewardFiles []string `json:"reward_files"`
	// Reached and Denied are the hosts that the solution or the tests asked for.
	Reached []string `json:"reached_hosts,omitempty"`
	Denied  []string `json:"denied_hosts,omitempty"`
	// Output ends with what the solution and the tests printed in the first try that failed. It can give answers away.
	Output string `json:"output,omitempty"`

	written []map[string]bool // the reward files, by step
}

// Add adds a problem, unless there is one of its kind.
func (f *Finding) Add(kind, format string, args ...any) {
	if f.Find(kind) == nil {
		f.Problems = append(f.Problems, Problem{kind, fmt.Sprintf(format, args...)})
	}
}

// Find returns the problem of a kind, or nil.
func (f *Finding) Find(kind string) *Problem {
	if i := slices.IndexFunc(f.Problems, func(p Problem) bool { return p.Kind == kind }); i >= 0 {
		return &f.Problems[i]
	}
	return nil
}

func (f *Finding) judge(r *trial.Result, solving bool, dir string) {
	before := len(f.Problems)
	switch {
	case r.Reward == nil:
		f.Add(Broken, "%s", r.Reason)
	case solving && *r.Reward < oracle.Full:
		f.Add(Broken, "its reference solution scores %g, not %d%s", *r.Reward, oracle.Full, because(r.Reason))
	case !solving && *r.Reward >= oracle.Full:
		f.Add(Vacuous, "an agent that does nothing scores %g; make the tests check the work", *r.Reward)
	}
	for _, step := range r.Steps {
		if !solving && step.Reward >= oracle.Full {
			f.Add(Vacuous, "an agent that does nothing scores %g in the step %s; make its tests check the work", step.Reward, step.Name)
		}
	}
	if len(f.Problems) > before && f.Output == "" {
		f.Output = output(dir)
	}
	if solving {
		f.Solution = append(f.Solution, r.Reward)
	} else {
		f.Idle = append(f.Idle, r.Reward)
	}
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}

// conclude takes the name of the reward that the task counts, if it names one.
func (f *Finding) conclude(counted string) {
	f.checkSteady("its reference solution", f.Solution, Broken)
	f.checkSteady("doing nothing", f.Idle, Vacuous)
	for _, files := range f.written {
		only := ""
		for file := range files {
			if len(files) == 1 && len(f.Solution) > 0 { // without a solution, nothing is known of how the tests pass
				only = file
			}
		}
		f.RewardFiles = append(f.RewardFiles, only)
	}
	if slices.ContainsFunc(f.RewardFiles, func(file string) bool { return oracle.Misses(file, counted) }) {
		f.Add(Broken, "it counts the reward %q, but its tests write only reward.txt, which has no names; write reward.json, or take out metadata.cavesson.reward", counted)
	}
}

// checkSteady calls an oracle flaky if the rewards differ, in place of the kind of problem that some of them showed.
func (f *Finding) checkSteady(way string, rewards []*float64, inPlaceOf string) {
	if len(slices.Compact(Spell(rewards))) > 1 {
		f.Problems = slices.DeleteFunc(f.Problems, func(p Problem) bool { return p.Kind == inPlaceOf })
		f.Add(Flaky, "%s scores %v; take time, chance and the network out of the tests", way, Spell(rewards))
	}
}

// Spell writes each reward, or "none".
func Spell(rewards []*float64) (words []string) {
	for _, r := range rewards {
		if r == nil {
			words = append(words, "none")
		} else {
			words = append(words, fmt.Sprint(*r))
		}
	}
	return words
}

const (
	maxHosts  = 50
	maxOutput = 2000
)

// logs visits the contents of the files with this name in a try's folder, but for the agent's own.
func logs(dir, name string, visit func([]byte)) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() && slices.Contains([]string{"changes", oracle.UntouchedDir, oracle.ControlDir}, d.Name()) {
			return fs.SkipDir
		}
		if d.Name() != name {
			return nil
		}
		if data, err := os.ReadFile(path); err == nil {
			visit(data)
		}
		return nil
	})
}

func (f *Finding) noteHosts(dir string) {
	logs(dir, egress.File, func(data []byte) {
		for line := range bytes.Lines(data) {
			var c egress.Connection
			_ = json.Unmarshal(line, &c) // we wrote it
			list, host := &f.Denied, net.JoinHostPort(c.Host, strconv.Itoa(c.Port))
			if c.Allowed {
				list = &f.Reached
			}
			if len(*list) < maxHosts && !slices.Contains(*list, host) {
				*list = append(*list, host)
			}
		}
	})
}

func output(dir string) string {
	var all strings.Builder
	for _, name := range []string{episode.StderrFile, oracle.LogFile} {
		logs(dir, name, func(data []byte) { all.Write(data[max(len(data)-maxOutput/2, 0):]) })
	}
	return strings.ToValidUTF8(strings.TrimSpace(all.String()[max(all.Len()-maxOutput, 0):]), "")
}
