package evolve

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// endingFile holds the [proposerEnding] in the folder of a proposer's episode.
const endingFile = "ending.json"

// A proposerEnding says how a proposer's episode ended. Its fields are those of [episode.Outcome].
type proposerEnding struct {
	By string `json:"by"`
	// Reason is empty if the proposer finished its work.
	Reason   string `json:"reason,omitempty"`
	TooLarge string `json:"too_large,omitempty"`
}

// runProposer runs the proposer's episode, and returns how it ended and its changes. The folder out appears only once the episode
// has ended. If out is there already, both are read from it, so that nothing is paid for twice.
func (e *Evolution) runProposer(ctx context.Context, config episode.Config, out string) (proposerEnding, workspace.Changes, error) {
	kept := out + ".unfinished"
	ending, changes, err := readProposer(out)
	if err != nil {
		if err := replaceDir(out, out+".part", func(dir string) error { return e.playProposer(ctx, config, dir, kept) }); err != nil {
			return proposerEnding{}, workspace.Changes{}, err
		}
		ending, changes, err = readProposer(out)
	}
	return ending, changes, errors.Join(err, os.RemoveAll(kept))
}

// playProposer runs the proposer's episode into dir. It goes on from what an earlier start has left in the folder kept.
func (e *Evolution) playProposer(ctx context.Context, config episode.Config, dir, kept string) error {
	config, err := e.resumable(config, kept)
	if err != nil {
		return err
	}
	config.Limits = e.rememberingAnswers(config.Limits)
	o, err := episode.Run(ctx, config, dir)
	if err != nil {
		if !episode.WasCutShort(ctx, err) && !config.Replies.HasGrown() { // Its replies may lead to this error on every resume.
			config.Replies.Remove()
		}
		return err
	}
	if (o.AgentFailed || o.Fault != nil) && o.Usage.OutputTokens == 0 {
		return errors.New(o.Reason) // Stop the search: a failure before any reply, such as a wrong key, would recur.
	}
	return files.SaveJSON(filepath.Join(dir, endingFile), proposerEnding{By: o.EndedBy, Reason: o.Reason, TooLarge: o.TooLarge})
}

// readProposer returns what a proposer's episode left in dir. There are no changes if they were too large to store.
func readProposer(dir string) (proposerEnding, workspace.Changes, error) {
	ending, err := readEnding(dir)
	if err != nil || ending.TooLarge != "" {
		return ending, workspace.Changes{}, err
	}
	changes, err := workspace.Load(dir)
	if err != nil {
		return ending, changes, err
	}
	return ending, changes, changes.CheckFiles()
}

// readEnding reads the ending's own file, or else the trace, which is all that release 1.0.0 stored.
func readEnding(dir string) (ending proposerEnding, err error) {
	if data, err := os.ReadFile(filepath.Join(dir, endingFile)); err == nil {
		err = json.Unmarshal(data, &ending)
		return ending, err
	}
	recorded, err := transcript.Open(dir)
	if err != nil {
		return ending, err
	}
	if recorded.End == nil {
		return ending, errors.New("the proposer's trace has no end")
	}
	return proposerEnding{By: recorded.End.By, Reason: recorded.End.Reason}, nil
}
