package task

import (
	"bytes"
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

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
