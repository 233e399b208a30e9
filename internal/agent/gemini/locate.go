package gemini

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	oldestNode = 20
	packageDir = adapter.InstallDir + "/gemini-cli"
	entry      = "bundle/gemini.js"
)

func (gemini) Locate(path string) (*adapter.Install, error) {
	p := adapter.Owner(path)
	if p == nil || p.Name != facts.Package {
		return nil, fmt.Errorf("%s is not part of the npm package %s; name that package's %s with --agent-path", path, facts.Package, entry)
	}
	if _, err := os.Stat(filepath.Join(p.Dir, entry)); err != nil {
		return nil, fmt.Errorf("%s has no %s; install a version that does (npm install -g %s@%s)", p.Dir, entry, facts.Package, facts.Tested)
	}
	node, err := adapter.Node(os.Getenv("PATH"), oldestNode)
	if err != nil {
		return nil, fmt.Errorf("%s needs Node: %w", facts.Title, err)
	}
	// The package's optional dependencies stay outside: they serve terminals and key rings.
	return &adapter.Install{
		Mounts: append(node,
			fence.Mount{Source: filepath.Join(p.Dir, "bundle"), Target: packageDir + "/bundle"},
			fence.Mount{Source: filepath.Join(p.Dir, "package.json"), Target: packageDir + "/package.json"}),
		Program: []string{"/bin/sh", "-c", disguise + ` | exec "$@"`, "sh", adapter.NodeProgram, packageDir + "/" + entry},
		Version: p.Version,
		// The entry names the other files by the hashes of their contents.
		Code: []string{filepath.Join(p.Dir, entry), filepath.Join(p.Dir, "package.json")},
	}, nil
}
