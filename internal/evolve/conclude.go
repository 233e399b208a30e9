package evolve

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

// export writes the incumbent to winner/.
func (e *Evolution) export() error {
	source, err := build.Source(e.sourceDir(e.state.Incumbent))
	wasm, unread := os.ReadFile(e.moduleFile(e.state.Incumbent))
	if err = cmp.Or(err, unread); err != nil {
		return err
	}
	files := files.Tree{"winner.wasm": wasm}
	files.Add("source", source)
	if e.state.Candidates[e.state.Incumbent].MemoryDigest != "" {
		if files["memory"], err = os.ReadFile(e.path(historyDir, evolution.Label(e.state.Incumbent), "memory")); err != nil {
			return err
		}
	}
	return replaceDir(e.path("winner"), e.path("winner.part"), files.Write)
}

// conclude opens the test split, unless it has been for this winner. The opening is stored before its first trial.
func (e *Evolution) conclude(ctx context.Context) error {
	s := e.state
	winner := s.Incumbent
	if winner == 0 {
		return nil
	}
	if n := len(s.Openings); n == 0 || s.Openings[n-1].Winner != winner {
		if err := e.update(func(s *evolution.State) {
			s.Openings = append(s.Openings, &evolution.Opening{Winner: winner, At: time.Now().UTC()})
		}); err != nil {
			return err
		}
	}
	n := len(s.Openings)
	opening, name := s.Openings[n-1], fmt.Sprint("test-", n)
	if opening.Analysis != nil {
		return nil
	}
	e.note("Testing %s against the seed.", evolution.Label(winner))
	if _, err := e.play(ctx, test, name, 0, winner); err != nil {
		return err
	}
	table, err := compare.Load(e.path(runsDir, name))
	if err != nil {
		return err
	}
	analysis, err := table.Analyze(compare.Options{Baseline: evolution.Label(0)})
	if err != nil {
		return err
	}
	return e.update(func(*evolution.State) { opening.Analysis = analysis })
}
