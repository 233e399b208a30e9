package task

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/cavesson-dev/cavesson/internal/plain"
	"github.com/cavesson-dev/cavesson/internal/workspace"
)

// DefaultForbidden are names that give an oracle away. "solution" is not one: many tasks call the file to fill in so.
var DefaultForbidden = []string{
	"oracle", "oracle-solution", "reference-solution", "reference-solutions", "ref-solution", "canonical-solution",
	"gold-solution", "golden-solution", "gold-patch", "golden-patch", "answer-key", "hidden-test", "hidden-tests",
}

// otherHistories are kept by systems that we cannot cut down to one commit.
var otherHistories = []string{".hg", ".jj", ".svn", ".bzr", ".sl"}

const (
	allowTable  = "metadata.cavesson"
	maxFindings = 100
)

// allowances are what a task's author says the agent is meant to see.
type allowances struct{ names, copies []string }

func (d *document) allowances() allowances {
	for key := range d.table(allowTable) {
		if key != "allow_names" && key != "allow_copies" {
			d.fail(allowTable+"."+key, "is unknown; this table takes allow_names and allow_copies")
		}
	}
	return allowances{d.texts(allowTable + ".allow_names"), d.texts(allowTable + ".allow_copies")}
}

func (d *document) texts(key string) (texts []string) {
	list, isList := d.get(key).([]any)
	for _, item := range list {
		if text, _ := item.(string); text != "" {
			texts = append(texts, path.Clean(text))
		}
	}
	if d.get(key) != nil && (!isList || len(texts) < len(list)) {
		d.fail(key, `must be a list of text, such as ["db/oracle.py"]`)
	}
	return texts
}

// CheckBundle refuses public files that could give the oracle away, with every
// finding. What a repository's HEAD holds counts too, since `git show` prints it.
func (t *Task) CheckBundle(forbidden []string) error {
	hidden, err := t.oracleFiles()
	if err != nil {
		return fmt.Errorf("task %s: %w", plain.Line(t.Name), err)
	}
	b := &bundle{task: t, hidden: hidden, forbidden: squashAll(forbidden), allowed: squashAll(t.allow.names), seen: map[string]bool{}}
	for _, e := range leavingLinks(t.Manifest) {
		b.report(string(e.Path), "is a link that leads out of the workspace; put a copy in its place")
	}
	for _, e := range t.Manifest {
		b.checkEntry(e)
	}
	if err = workspace.EachFile(t.Files, t.Manifest, b.checkContent); err == nil {
		b.where = " in Git's HEAD"
		err = workspace.EachCommitted(t.Files, t.Manifest, b.checkCommitted)
	}
	if err != nil {
		return fmt.Errorf("task %s: %w", plain.Line(t.Name), err)
	}
	return b.err()
}

type bundle struct {
	task               *Task
	hidden             oracleFiles
	forbidden, allowed map[string]bool
	where              string
	findings           []string
	seen               map[string]bool
}

func (b *bundle) report(name, problem string) {
	if key := name + "\x00" + problem; !b.seen[key] {
		b.seen[key] = true
		b.findings = append(b.findings, fmt.Sprintf("%q%s %s", "environment/"+name, b.where, problem))
	}
}

func (b *bundle) err() error {
	if len(b.findings) == 0 {
		return nil
	}
	if more := len(b.findings) - maxFindings; more > 0 {
		b.findings = append(b.findings[:maxFindings], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("task %s could show the agent what it must not see:\n  %s", plain.Line(b.task.Name), strings.Join(b.findings, "\n  "))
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

func howToAllow(key, name string) string {
	return fmt.Sprintf("or if the agent is meant to see it, add %s = [%q] under [%s] in task.toml", key, name, allowTable)
}

// matches tries the whole name, and then drops one extension after another.
func matches(name string, list map[string]bool) bool {
	for !list[squash(name)] {
		if path.Ext(name) == "" {
			return false
		}
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return true
}

// squash keeps letters and digits, so that Answer_Key, answer-key and "answer key" are one name.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func squashAll(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		if s := squash(name); s != "" && !strings.Contains(name, "/") {
			set[s] = true
		}
	}
	return set
}
