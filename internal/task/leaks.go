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
	cavessonTable = "metadata.cavesson"
	maxFindings   = 100
)

// CheckBundle refuses public files that could give the oracle away, with every
// finding. What a repository's HEAD holds counts too, since `git show` prints it.
func (t *Task) CheckBundle(forbidden []string) error {
	b := &leakCheck{task: t, forbidden: foldNames(forbidden), allowed: foldNames(t.allow.names), seen: map[string]bool{}}
	if err := b.checkAll(); err != nil {
		return fmt.Errorf("task %s: %w", text.EscapeLine(t.Name), err)
	}
	return b.err()
}

// checkAll goes backwards, because a step may hand out the oracle of one that is over.
func (b *leakCheck) checkAll() error {
	t := b.task
	for i, s := range slices.Backward(t.Steps) {
		if err := b.oracle.addStep(t.Dir, t.oracles[i]); err != nil {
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

func (b *leakCheck) checkTree(name, dir string, m workspace.Manifest) error {
	b.tree, b.where = name, ""
	for _, e := range escapingLinks(m) {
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

type leakCheck struct {
	task               *Task
	oracle             oracleFiles
	forbidden, allowed map[string]bool
	tree, where        string
	findings           []string
	seen               map[string]bool
}

func (b *leakCheck) report(name, problem string) {
	if key := b.tree + "/" + name + "\x00" + problem; !b.seen[key] {
		b.seen[key] = true
		b.findings = append(b.findings, fmt.Sprintf("%q%s %s", b.tree+"/"+name, b.where, problem))
	}
}

func (b *leakCheck) err() error {
	if len(b.findings) == 0 {
		return nil
	}
	if more := len(b.findings) - maxFindings; more > 0 {
		b.findings = append(b.findings[:maxFindings], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("task %s could show the agent what it must not see:\n  %s", text.EscapeLine(b.task.Name), strings.Join(b.findings, "\n  "))
}

func (b *leakCheck) checkEntry(e workspace.Entry) {
	name := string(e.Path)
	switch {
	case e.Made:
	case strings.EqualFold(path.Base(name), ".git") && e.Kind != workspace.Dir:
		b.report(name, "points to a repository elsewhere, as in a worktree or submodule; remove it, or put a full clone there")
	default:
		b.checkName(name)
	}
}

func (b *leakCheck) checkName(name string) {
	base := path.Base(name)
	suspect := matchesName(base, b.forbidden) || slices.Contains(otherVCSFolders, base)
	if suspect && !matchesName(base, b.allowed) && !slices.Contains(b.task.allow.names, name) {
		b.report(name, "has a forbidden name; rename or remove it, "+howToAllow("allow_names", name))
	}
}

func (b *leakCheck) checkCommitted(name string, size int64, read func() ([]byte, error)) error {
	for at := name; at != "."; at = path.Dir(at) {
		b.checkName(at)
	}
	return b.checkContent(name, size, read)
}

func (b *leakCheck) checkContent(name string, size int64, read func() ([]byte, error)) error {
	if !b.oracle.couldMatch(size) || slices.Contains(b.task.allow.copies, name) {
		return nil
	}
	data, err := read()
	if original := b.oracle.find(data); err == nil && original != "" {
		b.report(name, fmt.Sprintf("is a copy of %q; remove it, %s", original, howToAllow("allow_copies", name)))
	}
	return err
}

// allowlist are what a task's author says the agent is meant to see.
type allowlist struct{ names, copies []string }

func (d *document) allowlist() allowlist {
	known := []string{"allow_names", "allow_copies", "reward"}
	for _, key := range slices.Sorted(maps.Keys(d.table(cavessonTable))) {
		if !slices.Contains(known, key) {
			d.fail(cavessonTable+"."+key, "is unknown; this table takes %s", strings.Join(known, ", "))
		}
	}
	return allowlist{d.paths(cavessonTable + ".allow_names"), d.paths(cavessonTable + ".allow_copies")}
}

func (d *document) paths(key string) []string {
	paths := d.texts(key, `["db/oracle.py"]`)
	for i := range paths {
		paths[i] = path.Clean(paths[i])
	}
	return paths
}

func howToAllow(key, name string) string {
	return fmt.Sprintf("or if the agent is meant to see it, add %s = [%q] under [%s] in task.toml", key, name, cavessonTable)
}

// DefaultForbidden are names that give an oracle away. "solution" is not one: many tasks call the file to fill in so.
var DefaultForbidden = []string{
	"oracle", "oracle-solution", "reference-solution", "reference-solutions", "ref-solution", "canonical-solution",
	"gold-solution", "golden-solution", "gold-patch", "golden-patch", "answer-key", "hidden-test", "hidden-tests",
}

// otherVCSFolders are kept by systems that we cannot cut down to one commit.
var otherVCSFolders = []string{".hg", ".jj", ".svn", ".bzr", ".sl"}

// matchesName tries the whole name, and then drops one extension after another.
func matchesName(name string, list map[string]bool) bool {
	for !list[foldName(name)] {
		if path.Ext(name) == "" {
			return false
		}
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return true
}

// foldName keeps letters and digits, so that Answer_Key, answer-key and "answer key" are one name.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func foldNames(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		if s := foldName(name); s != "" && !strings.Contains(name, "/") {
			set[s] = true
		}
	}
	return set
}

// oracleFiles knows the files that no workspace may hold, by their content.
type oracleFiles struct {
	names   map[[sha256.Size]byte]string
	largest int64
	added   map[string]bool // trees, which steps may share
}

// addStep adds a step's solution and test scripts.
func (o *oracleFiles) addStep(taskDir string, h stepOracle) error {
	if o.names == nil {
		o.names, o.added = map[[sha256.Size]byte]string{}, map[string]bool{}
	}
	for _, t := range append([]tree{h.solution}, h.tests...) {
		if o.added[t.name] {
			continue
		}
		o.added[t.name] = true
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
		if !isTests || slices.Contains(codeExtensions, strings.ToLower(path.Ext(name))) || bytes.HasPrefix(normalize(data), []byte("#!")) {
			o.add(tree+"/"+name, data)
		}
		return err
	}
}

func (o *oracleFiles) add(name string, data []byte) {
	if text := normalize(data); !isTrivial(text) {
		o.names[sha256.Sum256(text)] = name
		o.largest = max(o.largest, int64(len(text)))
	}
}

// couldMatch spares reading most large files. UTF-16 and Windows line ends each double a file at most.
func (o *oracleFiles) couldMatch(size int64) bool {
	return len(o.names) > 0 && size >= minCodeBytes && size <= 4*o.largest+1024
}

func (o *oracleFiles) find(data []byte) string { return o.names[sha256.Sum256(normalize(data))] }

// normalize undoes what editors and other systems do to a file.
func normalize(data []byte) []byte {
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

const minCodeBytes = 8

// isTrivial reports a file that two authors would write alike, such as a licence comment or `exit 0`.
func isTrivial(text []byte) bool {
	substance := 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		idle := bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) ||
			bytes.HasPrefix(line, []byte("set -")) && !bytes.ContainsAny(line, ";&|")
		if !idle {
			if substance += len(line); substance >= minCodeBytes {
				return false
			}
		}
	}
	return true
}
