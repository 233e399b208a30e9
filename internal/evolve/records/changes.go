package records

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

// Limits on the account of what an episode changed.
const (
	maxChangedFiles  = 100
	maxFileDiffBytes = 6000
	maxDiffsBytes    = 24 << 10
)

// A change is a file or a link that an episode changed or deleted.
type change struct {
	workspace.Change
	name    string // The absolute path in the fence.
	deleted bool
}

// Changes says what the episode in dir changed of a training task's files, in about maxBytes.
func (s *Store) Changes(task, dir string, maxBytes int) string {
	all := s.task(task).changesText(dir)
	if len(all) <= maxBytes {
		return all
	}
	return all[:strings.LastIndexByte(all[:maxBytes], '\n')+1] + "[the rest of its changes are left out]\n"
}

// changesText says what the episode in dir changed: a marker for each file, with a diff while there is room.
func (t *Task) changesText(dir string) string {
	set, err := workspace.Load(dir)
	if err != nil {
		return "[no changes were stored]\n"
	}
	all := t.changesIn(set)
	if len(all) == 0 {
		return "[it changed no file]\n"
	}
	var b strings.Builder
	for _, c := range all[:min(len(all), maxChangedFiles)] {
		b.WriteString(t.describe(set, c, b.Len() < maxDiffsBytes))
	}
	if len(all) > maxChangedFiles {
		fmt.Fprintf(&b, "[and %d more files]\n", len(all)-maxChangedFiles)
	}
	return b.String()
}

// changesIn lists the changes that the agent could read itself; a service may have made others. The most telling come first: those
// in the working folder, and there those to files that were there before.
func (t *Task) changesIn(set workspace.Changes) (all []change) {
	top := t.workdir
	if set.Layer {
		top = "/"
	}
	closed := map[string]bool{} // A folder comes before its content.
	for _, e := range set.Entries {
		name, mode := path.Join("/", top, string(e.Path)), fs.FileMode(e.Mode).Perm()
		if e.Kind == workspace.Dir {
			mode |= fs.ModeDir
		}
		hasMode := e.Kind != workspace.Link && e.Kind != workspace.HardLink
		if closed[path.Dir(name)] || e.Path != "." && hasMode && !t.mayRead(mode, e.Attrs) {
			closed[name] = true
		} else if e.Kind != workspace.Dir && !isClutter(e.Path) {
			all = append(all, change{Change: e, name: name})
		}
	}
	for _, deleted := range set.Deleted {
		if name := path.Join("/", top, string(deleted)); t.find(name).Exists && !isClutter(deleted) {
			all = append(all, change{name: name, deleted: true})
		}
	}
	rank := map[string]int{}
	for _, c := range all {
		if !strings.HasPrefix(c.name, t.workdir+"/") {
			rank[c.name] = 2
		} else if !t.find(c.name).Exists {
			rank[c.name] = 1
		}
	}
	slices.SortFunc(all, func(a, b change) int { return cmp.Or(rank[a.name]-rank[b.name], strings.Compare(a.name, b.name)) })
	return all
}

func (t *Task) describe(set workspace.Changes, c change, withDiff bool) string {
	unchanged := fmt.Sprintf("[touched %.300q; its content is the same, and its mode is %o]\n", c.name, c.Mode)
	switch {
	case c.deleted:
		return fmt.Sprintf("[deleted %.300q]\n", c.name)
	case c.Kind != workspace.File:
		return fmt.Sprintf("[made %.300q, a %s to %.300q]\n", c.name, c.Kind, c.Target)
	case c.Kept:
		return unchanged
	}
	verb, old := "wrote", t.find(c.name)
	if old.Exists {
		verb = "changed"
	}
	marker := fmt.Sprintf("[%s %.300q; %d bytes, mode %o]\n", verb, c.name, c.Size, c.Mode)
	if !withDiff {
		return marker
	}
	after, err := set.Head(c.Change, maxFileBytes)
	if err != nil || !isText(after) {
		return marker
	}
	before, ok := readText(old)
	if !ok || c.Size > maxFileBytes {
		return marker + transcript.Quote(string(after), maxFileDiffBytes)
	}
	if bytes.Equal(before, after) {
		return unchanged
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("old", before, "new", after)), "+++ new\n")
	return marker + transcript.Quote(hunks, maxFileDiffBytes)
}
