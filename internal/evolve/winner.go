package evolve

import (
	"context"
	"os"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
)

// exportWinner writes the best candidate's source, module and memory to the folder named winner.
func (e *Evolution) exportWinner(ctx context.Context) error {
	winner := e.state.Candidates[e.state.Incumbent]
	source, err := build.Source(e.sourceDir(winner.Number))
	if err != nil {
		return err
	}
	tree := files.Tree{}
	tree.Add("source", source)
	if tree["winner.wasm"], err = e.Builder.Build(ctx, e.moduleFile(winner.Number)); err != nil {
		return err
	}
	if winner.MemoryDigest != "" {
		if tree["memory"], err = os.ReadFile(e.path(historyDir, winner.Label(), "memory")); err != nil {
			return err
		}
	}
	return replaceDir(e.path("winner"), e.path("winner.part"), tree.Write)
}
