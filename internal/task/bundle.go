package task

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const (
	ourTable    = "metadata.cavesson"
	maxFindings = 100
)

// CheckBundle refuses public files that could give the oracle away, with every
// finding. What a repository's HEAD holds counts too, since `git show` prints it.
func (t *Task) CheckBundle(forbidden []string) error {
	b := &bundle{task: t, forbidden: squashAll(forbidden), allowed: squashAll(t.allow.names), seen: map[string]bool{}}
	if err := b.checkAll(); err != nil {
		return fmt.Errorf("task %s: %w", text.EscapeLine(t.Name), err)
	}
	return b.err()
}

// checkAll goes backwards, because a step may hand out the oracle of one that is over.
func (b *bundle) checkAll() error {
	t := b.task
	for i, s := range slices.Backward(t.Steps) {
		if err := b.hidden.learn(t.Dir, t.hidden[i]); err != nil {
			return err
		}
		if err := b.checkTree(path.Join("steps", s.Name, "workdir"), s.Files, s.Manifest); err != nil {
			return err
		}
	}
	if t.Image != nil {
		return b.checkTree("environment", t.Image.Files, t.Image.Manifest)
	}
	return b.checkTree("environment", t.Files, t.Manifest)
}

func (b *bundle) checkTree(name, dir string, m workspace.Manifest) error {
	b.tree, b.where = name, ""
	for _, e := range leavingLinks(m) {
		b.report(string(e.Path), "is a link that leads out of the workspace; put a copy in its place")
	}
	for _, e := range m {
		b.checkEntry(e)
	}
	if err := workspace.EachFile(dir, m, b.checkContent); err != nil {
		return err
	}
	b.where = " in Git's HEAD"
	return workspace.EachCommitted(dir, m, b.checkCommitted)
}

type bundle struct {
	task               *Task
	hidden             oracleFiles
	forbidden, allowed map[string]bool
	tree, where        string
	findings           []string
	seen               map[string]bool
}

func (b *bundle) report(name, problem string) {
	if key := b.tree + "/" + name + "\x00" + problem; !b.seen[key] {
		b.seen[key] = true
		b.findings = append(b.findings, fmt.Sprintf("%q%s %s", b.tree+"/"+name, b.where, problem))
	}
}

func (b *bundle) err() error {
	if len(b.findings) == 0 {
		return nil
	}
	if more := len(b.findings) - maxFindings; more > 0 {
		b.findings = append(b.findings[:maxFindings], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("task %s could show the agent what it must not see:\n  %s", text.EscapeLine(b.task.Name), strings.Join(b.findings, "\n  "))
}

func (b *bundle) checkEntry(e workspace.Entry) {
	name := string(e.Path)
	switch {
	case e.Made:
	case strings.EqualFold(path.Base(name), ".git") && e.Kind != workspace.Dir:
		b.report(name, "points to a repository elsewhere, as in a worktree or submodule; remove it, or put a full clone there")
	default:
		b.checkName(name)
	}
}

func (b *bundle) checkName(name string) {
	base := path.Base(name)
	suspect := matches(base, b.forbidden) || slices.Contains(otherHistories, base)
	if suspect && !matches(base, b.allowed) && !slices.Contains(b.task.allow.names, name) {
		b.report(name, "has a forbidden name; rename or remove it, "+howToAllow("allow_names", name))
	}
}

func (b *bundle) checkCommitted(name string, size int64, read func() ([]byte, error)) error {
	for at := name; at != "."; at = path.Dir(at) {
		b.checkName(at)
	}
	return b.checkContent(name, size, read)
}

func (b *bundle) checkContent(name string, size int64, read func() ([]byte, error)) error {
	if !b.hidden.couldHold(size) || slices.Contains(b.task.allow.copies, name) {
		return nil
	}
	data, err := read()
	if original := b.hidden.find(data); err == nil && original != "" {
		b.report(name, fmt.Sprintf("is a copy of %q; remove it, %s", original, howToAllow("allow_copies", name)))
	}
	return err
}
