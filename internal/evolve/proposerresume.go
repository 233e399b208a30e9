package evolve

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/replylog"
)

// This file lets a proposer's episode that was cut short go on without paying again. It starts anew, and gets its earlier replies from a
// log for as long as it asks the same. So it must be shown the same: its instruction and its read-only folders are kept as they were at its first
// start, whatever other proposals have added since.

// These are the names in the folder that is kept while a proposer's episode is unfinished.
const (
	inputsDir       = "inputs"
	repliesFile     = "replies.jsonl"
	instructionFile = "instruction.txt"
	// settingsFile holds a digest of the proposer's flags. After a change to one, the episode starts from nothing.
	settingsFile = "settings.txt"
)

// resumable returns config with the instruction, the inputs and the replies that are kept in dir. At a first start, it fills dir.
func (e *Evolution) resumable(config episode.Config, dir string) (episode.Config, error) {
	p := e.Proposer
	settings := digest.Of(p.Agent.Name, p.Model.Ref, p.Guidance, fmt.Sprint(p.Limits.ModelCalls, p.Limits.Time, p.MaxTrials, e.ReleaseOracleOutput))
	stored, _ := os.ReadFile(filepath.Join(dir, settingsFile)) // There is none at a first start.
	if string(stored) != settings || !files.Exists(filepath.Join(dir, repliesFile)) {
		if err := e.keepBriefing(dir, config, settings); err != nil {
			return config, err
		}
	}
	instruction, err := os.ReadFile(filepath.Join(dir, instructionFile))
	if err != nil {
		return config, err
	}
	config.Task.Instruction = string(instruction)
	config.Inputs = slices.Clone(config.Inputs)
	for i, input := range config.Inputs {
		config.Inputs[i].Source = filepath.Join(dir, inputsDir, input.Target)
	}
	config.Replies = replylog.Open(filepath.Join(dir, repliesFile))
	return config, nil
}

// keepBriefing empties dir, and stores there what the proposer is about to be shown.
func (e *Evolution) keepBriefing(dir string, config episode.Config, settings string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	e.historyMu.Lock()
	defer e.historyMu.Unlock()
	for _, input := range config.Inputs {
		if err := files.LinkTree(input.Source, filepath.Join(dir, inputsDir, input.Target)); err != nil {
			return err
		}
	}
	if err := fence.Give(filepath.Join(dir, inputsDir)); err != nil {
		return err
	}
	if err := files.Save(filepath.Join(dir, instructionFile), []byte(config.Task.Instruction)); err != nil {
		return err
	}
	return files.Save(filepath.Join(dir, settingsFile), []byte(settings))
}

// rememberingAnswers returns the limits of a proposer's episode, which also store that its model has answered. A resume that begins
// during an outage then waits for it, and does not take it for a wrong address.
func (e *Evolution) rememberingAnswers(limits budget.Limits) budget.Limits {
	runfolder.LoadAnswered(e.Out, e.Proposer.Model)
	limits.Journal = func(_, _ budget.Usage) { runfolder.SaveAnswered(e.Out, e.Proposer.Model) }
	return limits
}
