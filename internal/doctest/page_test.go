// Package doctest tests the manual: it runs each fenced block, and follows each link.
package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

var (
	repo      = os.DirFS(root)
	fenceLine = regexp.MustCompile("^([ >]*)(```+|~~~+) *(.*)")
)

type page struct {
	name   string // the path from the module's root
	prose  string // the text outside the fenced blocks
	blocks []block
}

type block struct {
	line       int
	lang, text string
}

func manual(t *testing.T) []page {
	pages := []page{readPage(t, "README.md")}
	check(t, fs.WalkDir(repo, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, readPage(t, name))
		}
		return err
	}))
	return pages
}

func readPage(t *testing.T, name string) page {
	text, err := fs.ReadFile(repo, name)
	check(t, err)
	p := page{name: name}
	var indent, fence string
	for i, line := range strings.SplitAfter(string(text), "\n") {
		switch m := fenceLine.FindStringSubmatch(line); {
		case fence == "" && m != nil:
			indent, fence = m[1], m[2]
			p.blocks = append(p.blocks, block{line: i + 1, lang: m[3]})
		case fence == "":
			p.prose += line
		case m != nil && m[2] == fence:
			fence = ""
		default:
			p.blocks[len(p.blocks)-1].text += strings.TrimPrefix(line, indent)
		}
	}
	if fence != "" {
		t.Fatalf("%s: its last block is never closed", name)
	}
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
