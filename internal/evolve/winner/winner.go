// Package winner makes the folder in which an evolution leaves its best candidate, and tells whether the user has since edited it.
package winner

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
)

// Dir is the folder's name in its evolution.
const Dir = "winner"

// hideFromPytest keeps a pytest that starts further up out of the source. It would put that folder on Python's path, where a
// candidate's file could stand in for a module.
const hideFromPytest = `# The tests in source/ run only when pytest is started there.
collect_ignore = ["source"]
`

// A Best is the best candidate of an evolution, with all that its folder is made from.
type Best struct {
	// Evolution is the evolution's folder.
	Evolution string
	State     *evolution.State
	// Module needs no other file. Memory is nil if the candidate learnt nothing.
	Module, Memory []byte
	Effects        []abi.Effect
	// Aliases names the models, besides the agent's, that the candidate could call.
	Aliases []string
	// Tests are those of the seed.
	Tests files.Tree
}

// Files returns the content of the folder, and the record in it.
func (b *Best) Files() (tree files.Tree, record build.Export, err error) {
	source, err := build.Source(evolution.SourceDir(b.Evolution, b.State.Incumbent))
	if err != nil {
		return nil, record, err
	}
	project, err := language.Project(source, b.Tests)
	if err != nil {
		return nil, record, err
	}
	lang := language.OfFolder(source).Facts()
	tree = files.Tree{build.WinnerModule: b.Module}
	tree.Add(build.WinnerSource, project)
	if tree["README.md"], err = b.page(lang); err != nil {
		return nil, record, err
	}
	if b.Memory != nil {
		tree[build.WinnerMemory] = b.Memory
	}
	if lang.Name == "python" {
		tree["conftest.py"] = []byte(hideFromPytest)
	}
	for _, c := range b.State.Kept() {
		diff, err := evolution.Diff(b.Evolution, c)
		if err != nil {
			return nil, record, err
		}
		tree["changes/"+c.Label()+".diff"] = []byte(text.EscapeBlock(string(diff)))
	}
	record = build.Export{Code: build.CodeDigest(source), Module: digest.Bytes(b.Module), Folder: digestOf(tree)}
	tree[build.WinnerRecord], err = files.EncodeJSON(record, "  ")
	return tree, record, err
}

// IsEdited reports whether the winner's folder in an evolution may hold work of the user's, which is so unless it is just as it was
// written. What running its tests leaves behind does not count.
func IsEdited(evolutionDir string, s *evolution.State) bool {
	dir := filepath.Join(evolutionDir, Dir)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	tree, err := readAll(dir)
	if err != nil {
		return true
	}
	if record := build.ReadExport(dir); record.Folder != "" {
		return digestOf(tree) != record.Folder
	}
	return !slices.ContainsFunc(s.Candidates, func(c *evolution.Candidate) bool { return isOldCopyOf(evolutionDir, c, tree) })
}

// isOldCopyOf reports whether tree is just what release 1.0.0, which kept no record, wrote for a candidate.
func isOldCopyOf(evolutionDir string, c *evolution.Candidate, tree files.Tree) bool {
	if digest.Bytes(tree[build.WinnerModule]) != c.Digest {
		return false
	}
	source, err := build.Source(evolution.SourceDir(evolutionDir, c.Number))
	if err != nil {
		return false
	}
	written := files.Tree{build.WinnerModule: tree[build.WinnerModule]}
	written.Add(build.WinnerSource, source)
	if memory := tree[build.WinnerMemory]; digest.Bytes(memory) == c.MemoryDigest {
		written[build.WinnerMemory] = memory
	}
	return digestOf(written) == digestOf(tree)
}

// digestOf leaves out the record, and the file that cargo test writes.
func digestOf(tree files.Tree) string {
	tree = maps.Clone(tree)
	delete(tree, build.WinnerRecord)
	delete(tree, build.WinnerSource+"/Cargo.lock")
	return tree.Digest()
}

// readAll reads a winner's folder but for the tests' caches. It fails on anything that no evolution writes, such as a link.
func readAll(dir string) (files.Tree, error) {
	tree, bytesLeft := files.Tree{}, int64(1<<29)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && isCache(dir, name, d):
			return fs.SkipDir
		case d.IsDir():
			return nil
		case !d.Type().IsRegular():
			return fs.ErrInvalid
		}
		tree[name], err = files.Read(filepath.Join(dir, name), bytesLeft)
		bytesLeft -= int64(len(tree[name]))
		return err
	})
	return tree, err
}

// isCache knows the caches of cargo and pytest by the tag that both put in them.
func isCache(dir, name string, d fs.DirEntry) bool {
	return d.Name() == "__pycache__" || files.Exists(filepath.Join(dir, name, "CACHEDIR.TAG"))
}
