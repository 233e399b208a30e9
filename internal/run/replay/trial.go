package replay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// ErrNoTrial means that a folder holds no trace.
var ErrNoTrial = errors.New("name a trial's folder, such as RUN/trials/HARNESS/TASK/1")

// Trial replays the trial in dir on the module that its run keeps or, unless with is empty, on that harness. It
// goes through the trial's steps, and the attempts of each, up to the first difference.
func Trial(ctx context.Context, b *build.Builder, dir, with string) (all Report, err error) {
	for _, part := range episode.Parts(trial.EpisodeDirs(dir)) {
		before := all
		all, err = one(ctx, b, part.Dir, with)
		all.Step, all.Events, all.Fuel = part.Step, before.Events+all.Events, before.Fuel+all.Fuel
		if err != nil || all.Difference != nil {
			all.Attempt = part.Attempt
			return all, err
		}
	}
	return all, nil
}

func one(ctx context.Context, b *build.Builder, dir, with string) (Report, error) {
	file, err := os.Open(filepath.Join(dir, trace.File))
	if err != nil {
		return Report{}, withoutTrace(dir, err)
	}
	defer file.Close()
	from, err := trace.NewReader(file)
	if err != nil {
		return Report{}, err
	}
	var h *build.Harness
	switch {
	case with == runfolder.Bare || with == "" && from.Header.HarnessDigest == "":
		return Run(ctx, from, nil)
	case with != "":
		h, err = b.Load(ctx, with)
	default:
		h, err = loadRecorded(ctx, b, dir, from.Header)
	}
	if err != nil {
		return Report{}, err
	}
	defer h.Close()
	return Run(ctx, from, h.Module)
}

func withoutTrace(dir string, err error) error {
	if _, absent := os.Stat(filepath.Join(dir, trial.ResultFile)); absent != nil || !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; %w", err, ErrNoTrial)
	}
	return fmt.Errorf("this trial's episode never began, and its %s says why; after a fault in learn, replay the batch's folder under learning/", trial.ResultFile)
}

func loadRecorded(ctx context.Context, b *build.Builder, dir string, header *trace.Header) (*build.Harness, error) {
	file, err := findModule(dir, header.HarnessDigest)
	if err != nil {
		return nil, err
	}
	wasm, err := b.Build(ctx, file)
	if err != nil {
		return nil, err
	}
	h, err := b.LoadModule(ctx, host.Config{Name: header.Harness, Limits: *orEmpty(header.Limits)}, wasm)
	if err == nil && h.Digest() != header.HarnessDigest {
		return nil, errors.Join(fmt.Errorf("%s is not the module that the trial ran; restore it, or name a harness with --with", file), h.Close())
	}
	return h, err
}

// findModule looks in the folders above dir, as far up as a step's attempt lies below its run.
func findModule(dir, digest string) (string, error) {
	for range 8 {
		dir += "/.." // not joined, which would cancel the dots against a link
		above, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", err
		} else if _, err := os.Stat(runfolder.ModuleFile(above, digest)); err == nil {
			return runfolder.ModuleFile(above, digest), nil
		}
	}
	return "", fmt.Errorf("the trial's module is not at %s; leave the trial in its run's folder, or name the harness with --with", runfolder.ModuleFile("RUN", digest))
}
