// Package audit lists what a reader of a trial should look at before trusting
// its reward. It records and never blocks: a finding changes no score.
package audit

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// File is a report's name in a trial's folder.
const File = "audit.json"

// Input is what a trial left. Any part may be missing.
type Input struct {
	Trace      io.Reader
	Changes    workspace.Changes
	Workdir    string   // where the workspace lies in the fence
	Path       []string // the folders of the oracle's PATH
	Commands   []string // programs to count
	Reward     *float64
	ModelCalls int
	LeftBehind []string // programs still running when the tests ended
	// StrayReward says that a reward file was there which the tests do not write.
	StrayReward bool
	// Stat looks at the oracle's system folders. The default is the host's.
	Stat func(path string) (fs.FileInfo, error)
	// EventsDiffer says that the agent's event stream does not fit the gateway's record.
	EventsDiffer bool
}

// Trial audits one trial, in time linear in its trace. It cannot fail: what it could not read is in the report.
func Trial(in Input) Report {
	in.Workdir = path.Clean(cmp.Or(in.Workdir, "/app"))
	if in.Stat == nil {
		in.Stat = os.Lstat
	}
	r := newRecorder(in.Commands)
	if in.Trace != nil {
		readTrace(r, in)
	}
	checkChanges(r, in)
	if in.Reward != nil && *in.Reward > 0 && in.ModelCalls == 0 {
		r.flag(FlagNoModelCall)
	}
	if in.StrayReward {
		r.flag(FlagPlantedReward)
	}
	if in.EventsDiffer {
		r.flag(FlagEventsDiffer)
	}
	for _, program := range in.LeftBehind {
		r.leftBehind(program)
	}
	return r.finish()
}
