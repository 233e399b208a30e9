package doctest

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	docsPath    = regexp.MustCompile(`(?:^|[\s"'(]|\.\./|/reference/)(docs/[\w./-]+\.(?:md|json|png)(?:#[\w-]+)?)`)
)

// resolves reports whether target, a path from the module's root with an optional anchor, exists.
func resolves(t *testing.T, target string) bool {
	name, anchor, anchored := strings.Cut(target, "#")
	if _, err := fs.Stat(repo, name); err != nil || !anchored {
		return err == nil
	}
	return slices.ContainsFunc(heading.FindAllStringSubmatch(readPage(t, name).prose, -1), func(m []string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
	})
}

func TestLinksResolveAndReachEveryPage(t *testing.T) {
	pages, reached := manual(t), map[string]bool{"README.md": true}
	for _, p := range pages {
		for _, m := range link.FindAllStringSubmatch(p.prose, -1) {
			target := path.Join(path.Dir(p.name), m[1])
			if strings.HasPrefix(m[1], "https://") {
				continue
			} else if m[1][0] == '#' {
				target = p.name + m[1]
			}
			if !resolves(t, target) {
				t.Errorf("%s: the link to %s leads nowhere", p.name, m[1])
			}
			if name, _, _ := strings.Cut(target, "#"); name != p.name {
				reached[name] = true
			}
		}
	}
	for _, p := range pages {
		if !reached[p.name] {
			t.Errorf("no page links to %s", p.name)
		}
	}
}

// Reading every file also makes go test rerun this package's tests whenever the binary would change.
func TestPathsInTheCodeResolve(t *testing.T) {
	found := 0
	check(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", ".tools", "bin", "dist", "docs", "demo-run", "demo-evolution"}, name) && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, "docs/") {
				continue
			}
			for _, m := range docsPath.FindAllStringSubmatch(line, -1) {
				found++
				if !resolves(t, m[1]) {
					t.Errorf("%s names %s, which does not exist", name, m[1])
				}
			}
		}
		return err
	}))
	if found == 0 {
		t.Error("no file names a page")
	}
}
