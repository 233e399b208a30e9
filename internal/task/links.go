package task

import (
	"path"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// leavingLinks finds the links that lead out of the tree m, by themselves or through others.
func leavingLinks(m workspace.Manifest) (found []workspace.Entry) {
	targets := map[string]string{}
	for _, e := range m {
		if e.Kind == workspace.Link {
			targets[string(e.Path)] = string(e.Target)
		}
	}
	for _, e := range m {
		if e.Kind == workspace.Link && leaves(string(e.Path), targets) {
			found = append(found, e)
		}
	}
	return found
}

// leaves resolves name as the kernel would. Cleaning the text is not enough:
// "here/.." is outside if "here" links to ".".
func leaves(name string, targets map[string]string) bool {
	const maxHops = 40 // Linux gives up here, so a longer chain leads nowhere
	at, hops := ".", 0
	for name != "" && hops <= maxHops {
		var part string
		part, name, _ = strings.Cut(name, "/")
		next := path.Join(at, part)
		target, isLink := targets[next]
		switch {
		case next == ".." || path.IsAbs(target):
			return true
		case isLink:
			name, hops = target+"/"+name, hops+1
		default:
			at = next
		}
	}
	return false
}
