package evolve

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/winner"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// exportWinner writes the best candidate's folder, unless that would only repeat what was written last. A folder that the user has
// edited is moved aside first.
func (e *Evolution) exportWinner(ctx context.Context) error {
	s := e.snapshot()
	best, err := e.describeBest(ctx, s)
	if err != nil {
		return err
	}
	tree, record, err := best.Files()
	if err != nil {
		return err
	}
	dir := e.path(winner.Dir)
	if build.ReadExport(dir) == record {
		return nil
	}
	if winner.IsEdited(e.Out, s) {
		aside := dir + "-edited-1"
		for n := 2; files.Exists(aside); n++ {
			aside = fmt.Sprint(dir, "-edited-", n)
		}
		if err := files.Move(dir, aside); err != nil {
			return err
		}
		e.note("%s had been edited. That version is now in %s.", dir, aside)
	}
	return replaceDir(dir, dir+files.Unfinished, tree.Write)
}

func (e *Evolution) describeBest(ctx context.Context, s *evolution.State) (*winner.Best, error) {
	c := s.Candidates[s.Incumbent]
	h, err := e.Builder.Load(ctx, e.moduleFile(c.Number))
	if err != nil {
		return nil, err
	}
	defer h.Close()
	best := &winner.Best{Evolution: e.Out, State: s, Module: h.Whole(), Effects: h.Manifest().Effects, Aliases: slices.Sorted(maps.Keys(e.Aliases))}
	if c.MemoryDigest != "" {
		if best.Memory, err = e.readMemory(c); err != nil {
			return nil, err
		}
	}
	seed := e.seedOf(s)
	if best.Tests, err = build.Tests(seed); err != nil { // The seed may have moved during the night, which must not cost the result.
		e.note("The tests in %s cannot be read, so %s goes without them: %v", seed, e.path(winner.Dir), err)
		best.Tests = nil
	}
	return best, nil
}

// readMemory returns what a candidate learnt, from whichever of its runs holds that.
func (e *Evolution) readMemory(c *evolution.Candidate) (memory []byte, err error) {
	for _, name := range []string{trainingRun(c), e.runName(c, task.Train), e.runName(c, task.Validation)} {
		stored := runfolder.Folder{Dir: e.path(runsDir, name)}
		if memory, err = os.ReadFile(stored.MemoryFile(c.MemoryDigest)); err == nil {
			break
		}
	}
	return memory, err
}

// seedOf returns the path, among those given with --from, of the seed that the best candidate is built on.
func (e *Evolution) seedOf(s *evolution.State) string {
	for _, path := range e.Harnesses[1:] {
		source, err := build.Source(path)
		if err == nil && slices.ContainsFunc(s.Kept(), func(c *evolution.Candidate) bool { return e.hasSource(c, source) }) {
			return path
		}
	}
	return e.Harnesses[0]
}

// checkSeedMemories refuses an earlier evolution's winner as a seed if its memory would be lost. Candidates only have what they learn.
func (e *Evolution) checkSeedMemories() error {
	for _, path := range e.Harnesses {
		memory, err := build.Memory(path)
		if err != nil {
			return err
		}
		if memory != nil && !e.Learn.On() {
			return fmt.Errorf("%s has a learnt memory, and each candidate must learn its own; pass --learn, as its evolution did", path)
		}
	}
	return nil
}
