// Package audit lists what a reader of a trial should look at before trusting
// its reward. It records and never blocks: a finding changes no score.
package audit

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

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

// The flags. Results repeat them, so their names are stable.
const (
	FlagOutsidePath     = "outside_path"
	FlagUnparsed        = "unparsed_command"
	FlagNamedCommand    = "named_command"
	FlagInventedResult  = "invented_result"
	FlagNoModelCall     = "pass_without_model"
	FlagTestConfig      = "test_config"
	FlagShadowedProgram = "shadowed_program"
	FlagShadowedModule  = "shadowed_module"
	FlagPlantedReward   = "planted_reward"
	FlagLeftBehind      = "left_behind"
	FlagEventsDiffer    = "events_differ"
	FlagDamagedTrace    = "damaged_trace"
)

// Who wrote a command.
const (
	byAgent   = "agent"
	byHarness = "harness"
)

const (
	formatVersion = 1
	maxListed     = 50 // for each flag, so that a flood of one finding hides no other
	maxCounted    = 256
	maxText       = 200
)

// A Report is the content of audit.json. Lines are those of the trace.
type Report struct {
	Version    int            `json:"version"`
	Flags      []string       `json:"flags"` // sorted, and never nil
	Outside    []Outside      `json:"outside,omitempty"`
	Unparsed   []Unparsed     `json:"unparsed,omitempty"`
	Commands   map[string]int `json:"commands,omitempty"`
	Edits      []Edit         `json:"edits,omitempty"`
	Changes    []Change       `json:"changes,omitempty"`
	LeftBehind []string       `json:"left_behind,omitempty"`
	TraceError string         `json:"trace_error,omitempty"`
	Omitted    map[string]int `json:"omitted,omitempty"` // by flag, the findings that did not fit
}

// Outside is a path outside the workspace that a call named.
type Outside struct {
	Path      string `json:"path"`
	By        string `json:"by"`
	Count     int    `json:"count"`
	FirstLine int    `json:"first_line"`
}

// Unparsed is a call that was not searched in full.
type Unparsed struct {
	By     string `json:"by"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Edit counts the harness's decisions of one kind.
type Edit struct {
	Hook      string `json:"hook"`
	Kind      string `json:"kind"`
	Count     int    `json:"count"`
	FirstLine int    `json:"first_line"`
}

// Change is a path of the change set that could sway the oracle.
type Change struct {
	Path    string `json:"path"`
	Flag    string `json:"flag"`
	Deleted bool   `json:"deleted,omitempty"`
}

// An origin says whose call is being read, and where it stands in the trace.
type origin struct {
	by   string
	line int
}

// A recorder keeps a report within its bounds.
type recorder struct {
	Report
	found map[string]int // by flag
}

func newRecorder(commands []string) *recorder {
	r := &recorder{Report{Version: formatVersion, Flags: []string{}}, map[string]int{}}
	for _, name := range commands {
		if r.Commands == nil {
			r.Commands = map[string]int{}
		}
		if len(r.Commands) < maxCounted {
			r.Commands[clip(path.Base(name))] = 0
		} else {
			r.omit(FlagNamedCommand)
		}
	}
	return r
}

func (r *recorder) flag(name string) { r.found[name]++ }

// admit raises a flag, and reports whether its list has room.
func (r *recorder) admit(flag string) bool {
	r.flag(flag)
	if r.found[flag] > maxListed {
		r.omit(flag)
		return false
	}
	return true
}

func (r *recorder) omit(flag string) {
	if r.Omitted == nil {
		r.Omitted = map[string]int{}
	}
	r.Omitted[flag]++
}

func (r *recorder) outside(from origin, name string) {
	name = clip(name)
	if i := slices.IndexFunc(r.Outside, func(o Outside) bool { return o.Path == name && o.By == from.by }); i >= 0 {
		r.Outside[i].Count++
	} else if r.admit(FlagOutsidePath) {
		r.Outside = append(r.Outside, Outside{name, from.by, 1, from.line})
	}
}

func (r *recorder) unparsed(from origin, reason string) {
	if r.admit(FlagUnparsed) {
		r.Unparsed = append(r.Unparsed, Unparsed{from.by, from.line, clip(reason)})
	}
}

func (r *recorder) command(name string) {
	if _, named := r.Commands[name]; named {
		r.Commands[name]++
		r.flag(FlagNamedCommand)
	}
}

func (r *recorder) edit(hook, kind string, line int) {
	if kind == inventedResult {
		r.flag(FlagInventedResult)
	}
	if i := slices.IndexFunc(r.Edits, func(e Edit) bool { return e.Hook == hook && e.Kind == kind }); i >= 0 {
		r.Edits[i].Count++
	} else {
		r.Edits = append(r.Edits, Edit{hook, kind, 1, line})
	}
}

func (r *recorder) change(name, flag string, deleted bool) {
	if r.admit(flag) {
		r.Changes = append(r.Changes, Change{clip(name), flag, deleted})
	}
}

func (r *recorder) leftBehind(program string) {
	if r.admit(FlagLeftBehind) {
		r.LeftBehind = append(r.LeftBehind, clip(program))
	}
}

func (r *recorder) finish() Report {
	for flag := range r.found {
		r.Flags = append(r.Flags, flag)
	}
	slices.Sort(r.Flags)
	return r.Report
}

// clip keeps both ends, since a path's last part says the most.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText/2] + "…" + text[len(text)-maxText/2:]
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
