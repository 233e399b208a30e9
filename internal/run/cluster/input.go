package cluster

import (
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// This file packs the archive that a worker downloads: the job, any change set, and any episode that it is to follow.

// sourceDir is the folder of a job's archive that holds the episode to follow.
const sourceDir = "source"

// maxLossesWithSource is how many times a job may be lost before it goes without its source, which may be what ends its workers.
const maxLossesWithSource = 2

// A source is a stored episode that a job's harness is to follow. A worker made it, so it is not trusted. A job can always go without
// it: its outcome then says that it followed nothing, which the trial treats as a branch that has strayed.
type source struct {
	dir       string
	candidate branch.Candidate
}

// packInput packs the job's archive. The caller closes the file.
func (d *dispatch) packInput() (*os.File, error) {
	var parts []part
	if d.job.HasChanges {
		parts = []part{{d.changesDir, workspace.IndexName}, {d.changesDir, workspace.FilesName}}
	}
	if d.source == nil {
		return packFile(d.dir, d.job, parts...)
	}
	staged := filepath.Join(d.dir, sourceDir)
	defer removeTemp(staged)
	switch err := d.stageSource(staged); {
	case files.IsDiskFailure(err):
		return nil, err
	case err != nil:
		d.c.note("A trial runs from its start, since the episode that it would follow cannot be sent: %v", err)
		d.source = nil
	default:
		parts = append(parts, part{d.dir, sourceDir})
	}
	return packFile(d.dir, d.job, parts...)
}

// stageSource puts what the job needs of its source into the new folder to.
func (d *dispatch) stageSource(to string) error {
	d.c.exports <- struct{}{}
	defer func() { <-d.c.exports }()
	course, err := branch.Match(d.c.ctx, d.source.dir, d.source.candidate)
	if err != nil {
		return err
	}
	return branch.Export(d.source.dir, course, to)
}

// dropSource has the job's next worker run it from its start.
func (d *dispatch) dropSource() {
	if d.source != nil {
		d.input.Close() // Close is safe on a nil file
		d.source, d.input = nil, nil
	}
}
