package replay

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// A Review says how a harness differs from the recorded one over a whole trial. Up to the first difference it is exact. After that
// the harness is still shown the recorded events, though its real episode would have gone another way.
type Review struct {
	// First is the first difference, or nil if there is none. Next is the first of another [Act.Kind], such as the decision that
	// follows from an effect. Kinds counts all the differences by their kind.
	First, Next *Act
	Kinds       map[string]int
	// Fault ends the review. Its text is not cut short. AfterSample is true if the harness had by then been given a canned reply to an
	// effect that the trial has no answer to.
	Fault       *Act
	AfterSample bool
	// Calls counts the agent's tool calls that the recorded harness let run, and Blocked those of them that this one would not.
	Calls, Blocked int
	// Log is the first text that the harness printed or noted, where the recorded one did not.
	Log string
}

// ReviewTrial fires all the events of the trial in dir at m, which gets the recorded memory. It spends nothing and runs no command.
func ReviewTrial(ctx context.Context, dir string, m *host.Module) (*Review, error) {
	review := &Review{Kinds: map[string]int{}}
	for _, part := range episode.Parts(trial.EpisodeDirs(dir)) {
		r := &reviewer{Review: review, module: m, place: Act{Step: part.Step, Attempt: part.Attempt}}
		if err := r.readTrace(ctx, filepath.Join(part.Dir, trace.File)); err != nil {
			return nil, err
		}
	}
	return review, nil
}

func (r *reviewer) readTrace(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := trace.NewReader(file)
	if err != nil {
		return err
	}
	r.recordedTools = orEmpty(reader.Header.Manifest).Tools
	defer r.close()
	for r.Fault == nil {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.take(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
