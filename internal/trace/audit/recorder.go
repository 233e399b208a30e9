package audit

import (
	"path"
	"slices"
	"strings"
)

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
