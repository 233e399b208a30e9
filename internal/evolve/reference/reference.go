// Package reference puts together the manual, the SDK and the examples that a proposer may read.
package reference

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/language"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// always is what every proposer gets, besides the SDK of its language.
var always = []string{"docs/harnesses.md", "examples/harnesses", "examples/python"}

// linkable is all else that a link may bring in. Users evolve on the example tasks, so neither those nor the scripts that solve them
// are here.
var linkable = []string{"README.md", "CHANGELOG.md", "docs", "abi/hooks.proto", "python/cavesson/reference.md", "examples/agents"}

// link matches a Markdown link or image, with its text, its path and any anchor.
var link = text.LazyRegexp(`!?\[([^\[\]]*)\]\(([^()\s#:]+)(#[^()\s]*)?\)`)

// Files returns the reference for harnesses in a language, by the files' paths in the repository. It holds every page that its pages
// link to. A link to anything that it does not hold, such as Cavesson's own source, is replaced with its text.
func Files(lang language.Language) (files.Tree, error) {
	tree, err := files.ReadTree(sdk.Source, slices.Concat(always, lang.Facts().Reference)...)
	if err != nil {
		return nil, err
	}
	for queue := slices.Sorted(maps.Keys(tree)); len(queue) > 0; queue = queue[1:] {
		page := queue[0]
		if path.Ext(page) != ".md" {
			continue
		}
		var linked []string
		tree[page] = keepLinks(tree[page], func(target string) bool {
			target = path.Join(path.Dir(page), target)
			if !mayHold(target) {
				return false
			}
			linked = append(linked, target)
			return true
		})
		more, err := files.ReadTree(sdk.Source, linked...)
		if err != nil {
			return nil, err
		}
		for name, content := range more {
			if _, held := tree[name]; !held {
				tree[name], queue = content, append(queue, name)
			}
		}
	}
	return tree, nil
}

func mayHold(name string) bool {
	_, err := fs.Stat(sdk.Source, name)
	return err == nil && slices.ContainsFunc(slices.Concat(always, linkable), func(top string) bool { return strings.HasPrefix(name+"/", top+"/") })
}

// keepLinks replaces each link whose target keep refuses with its text. It leaves blocks of code alone.
func keepLinks(page []byte, keep func(target string) bool) []byte {
	parts := strings.Split(string(page), "\n```")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = link().ReplaceAllStringFunc(parts[i], func(whole string) string {
			if m := link().FindStringSubmatch(whole); !keep(m[2]) {
				return m[1]
			}
			return whole
		})
	}
	return []byte(strings.Join(parts, "\n```"))
}
