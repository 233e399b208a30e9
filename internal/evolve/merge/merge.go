// Package merge carries a change of a harness's source over to another version of that source.
//
// It is as lenient as is safe, because its result is built, checked and measured afterwards. It compares whole blocks, such
// as functions, before it compares lines: hooks share so many lines that a line diff often pairs those of different hooks.
package merge

import (
	"bytes"
	"path"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A file beyond either of these limits is treated as binary, which bounds the time that a merge takes.
const (
	maxBytes = 1 << 20
	maxLines = 10_000
)

// Apply returns the tree to with the change from before to after, or false if they conflict. Swapping before and after takes a
// change out. The result may share file contents with the arguments, which are not modified.
//
// Insertions at one place are all kept, those of to first, and identical edits count once. Imports and declared effects follow
// their use: one that is still needed stays, or is brought along. Two edits conflict if they touch the same line or the same
// binary file, or if together they would change what a top-level name means without failing the build.
func Apply(to, before, after files.Tree) (files.Tree, bool) {
	result := files.Tree{}
	for name := range names(to, before, after) {
		from := to
		switch {
		case sameFile(before, after, name), sameFile(to, after, name):
		case sameFile(to, before, name):
			from = after
		case has(to, name) && has(before, name) && has(after, name):
			data, ok := mergeFile(name, to[name], before[name], after[name])
			if !ok {
				return nil, false
			}
			from = files.Tree{name: data}
		default:
			return nil, false
		}
		if has(from, name) {
			result[name] = from[name]
		}
	}
	for name := range result {
		for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
			if has(result, dir) { // One side made a file where the other made a folder.
				return nil, false
			}
		}
	}
	return result, true
}

// Distance counts the lines that a diff of two trees removes or adds. It is 0 only for equal trees: a file that differs counts
// at least 1, and a binary one just that.
func Distance(a, b files.Tree) int {
	distance := 0
	for name := range names(a, b) {
		if sameFile(a, b, name) {
			continue
		}
		differing := 0
		if isText(a[name]) && isText(b[name]) {
			x, y := linesOf(normalize(a[name])), linesOf(normalize(b[name]))
			differing = len(x) + len(y)
			for _, partner := range matchEqual(x, y) {
				if partner != none {
					differing -= 2
				}
			}
		}
		distance += max(differing, 1)
	}
	return distance
}

func mergeFile(name string, to, before, after []byte) ([]byte, bool) {
	if !isText(to) || !isText(before) || !isText(after) {
		return nil, false
	}
	merge := plainText.merge
	switch path.Ext(name) {
	case ".py":
		merge = mergePython
	case ".go":
		merge = mergeGo
	}
	text, ok := merge(normalize(to), normalize(before), normalize(after))
	if !ok {
		return nil, false
	}
	text = keepEffects(path.Ext(name), text, string(to), string(after))
	if !bytes.HasSuffix(to, []byte("\n")) && !bytes.HasSuffix(after, []byte("\n")) {
		text = strings.TrimSuffix(text, "\n")
	}
	if usesCRLF(to) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(to, []byte(byteOrderMark)) {
		text = byteOrderMark + text
	}
	return []byte(text), true
}

const byteOrderMark = "\ufeff"

// normalize returns a text without a byte order mark, and with every line ended by a line feed alone.
func normalize(data []byte) string {
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), byteOrderMark), "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

// usesCRLF reports whether most lines end in a carriage return and a line feed.
func usesCRLF(data []byte) bool {
	return 2*bytes.Count(data, []byte("\r\n")) > bytes.Count(data, []byte("\n"))
}

func isText(data []byte) bool {
	return len(data) <= maxBytes && bytes.Count(data, []byte("\n")) <= maxLines && bytes.IndexByte(data, 0) < 0
}

func has(tree files.Tree, name string) bool {
	_, ok := tree[name]
	return ok
}

func sameFile(a, b files.Tree, name string) bool {
	return has(a, name) == has(b, name) && bytes.Equal(a[name], b[name])
}

func names(trees ...files.Tree) map[string]bool {
	all := map[string]bool{}
	for _, tree := range trees {
		for name := range tree {
			all[name] = true
		}
	}
	return all
}
