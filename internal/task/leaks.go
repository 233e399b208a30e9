package task

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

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

// allowances are what a task's author says the agent is meant to see.
type allowances struct{ names, copies []string }

func (d *document) allowances() allowances {
	known := []string{"allow_names", "allow_copies", "reward"}
	for _, key := range slices.Sorted(maps.Keys(d.table(ourTable))) {
		if !slices.Contains(known, key) {
			d.fail(ourTable+"."+key, "is unknown; this table takes %s", strings.Join(known, ", "))
		}
	}
	return allowances{d.paths(ourTable + ".allow_names"), d.paths(ourTable + ".allow_copies")}
}

func (d *document) paths(key string) []string {
	paths := d.texts(key, `["db/oracle.py"]`)
	for i := range paths {
		paths[i] = path.Clean(paths[i])
	}
	return paths
}

func howToAllow(key, name string) string {
	return fmt.Sprintf("or if the agent is meant to see it, add %s = [%q] under [%s] in task.toml", key, name, ourTable)
}

// DefaultForbidden are names that give an oracle away. "solution" is not one: many tasks call the file to fill in so.
var DefaultForbidden = []string{
	"oracle", "oracle-solution", "reference-solution", "reference-solutions", "ref-solution", "canonical-solution",
	"gold-solution", "golden-solution", "gold-patch", "golden-patch", "answer-key", "hidden-test", "hidden-tests",
}

// otherHistories are kept by systems that we cannot cut down to one commit.
var otherHistories = []string{".hg", ".jj", ".svn", ".bzr", ".sl"}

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

// oracleFiles knows the files that no workspace may hold, by their content.
type oracleFiles struct {
	names   map[[sha256.Size]byte]string
	largest int64
	learnt  map[string]bool // trees, which steps may share
}

// learn adds a step's solution and test scripts.
func (o *oracleFiles) learn(taskDir string, h hidden) error {
	if o.names == nil {
		o.names, o.learnt = map[[sha256.Size]byte]string{}, map[string]bool{}
	}
	for _, t := range append([]tree{h.solution}, h.tests...) {
		if o.learnt[t.name] {
			continue
		}
		o.learnt[t.name] = true
		if err := workspace.EachFile(t.dir(taskDir), t.manifest, o.adder(t.name)); err != nil {
			return err
		}
	}
	return nil
}

func (o *oracleFiles) adder(tree string) workspace.Visit {
	const maxScript = 16 << 20
	isTests := path.Base(tree) == "tests"
	return func(name string, size int64, read func() ([]byte, error)) error {
		if isTests && (size > maxScript || isFixture(name)) {
			return nil
		}
		data, err := read()
		if !isTests || slices.Contains(codeExtensions, strings.ToLower(path.Ext(name))) || bytes.HasPrefix(normal(data), []byte("#!")) {
			o.add(tree+"/"+name, data)
		}
		return err
	}
}

func (o *oracleFiles) add(name string, data []byte) {
	if text := normal(data); !isTrivial(text) {
		o.names[sha256.Sum256(text)] = name
		o.largest = max(o.largest, int64(len(text)))
	}
}

// couldHold spares reading most large files. UTF-16 and Windows line ends each double a file at most.
func (o *oracleFiles) couldHold(size int64) bool {
	return len(o.names) > 0 && size >= minSubstance && size <= 4*o.largest+1024
}

func (o *oracleFiles) find(data []byte) string { return o.names[sha256.Sum256(normal(data))] }

// normal undoes what editors and other systems do to a file.
func normal(data []byte) []byte {
	return bytes.TrimSpace(bytes.ReplaceAll(text.Decode(data), []byte("\r"), []byte("\n")))
}

var (
	codeExtensions = strings.Fields(`.sh .bash .zsh .bats .py .js .mjs .cjs .jsx .ts .tsx .go .rs .c .cc .cpp .java .kt .scala
		.cs .rb .pl .t .php .lua .r .jl .hs .ml .ex .exs .swift .awk .exp .ps1`)
	fixtureFolders = strings.Fields("data fixture fixtures testdata inputs original originals")
	// Tests keep the code that the agent starts from, because the agent can edit its own.
	starterNames = strings.Fields("prompt starter stub skeleton template original")
)

func isFixture(name string) bool {
	parts := strings.Split(strings.ToLower(name), "/")
	stem, _, _ := strings.Cut(parts[len(parts)-1], ".")
	return slices.Contains(starterNames, stem) ||
		slices.ContainsFunc(parts[:len(parts)-1], func(dir string) bool { return slices.Contains(fixtureFolders, dir) })
}

const minSubstance = 8

// isTrivial reports a file that two authors would write alike, such as a licence comment or `exit 0`.
func isTrivial(text []byte) bool {
	substance := 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		idle := bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) ||
			bytes.HasPrefix(line, []byte("set -")) && !bytes.ContainsAny(line, ";&|")
		if !idle {
			if substance += len(line); substance >= minSubstance {
				return false
			}
		}
	}
	return true
}
