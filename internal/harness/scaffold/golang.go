package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	_ "github.com/cavesson-dev/cavesson" // fills sdk.Source
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

// hostNeeds are the modules that harnesstest needs, through the host. The harness itself needs none.
var hostNeeds = []string{"github.com/tetratelabs/wazero", "golang.org/x/sys"}

func addGoModule(tree files.Tree) error {
	source, err := files.ReadTree(sdk.Source, "go.mod", "go.sum", "abi", "guest-sdk/harness", "guest-sdk/harnesstest", "host", "internal")
	if err != nil {
		return err
	}
	ours, err := modfile.ParseLax("go.mod", source["go.mod"], nil)
	if err != nil {
		return err
	}
	var direct, indirect string
	for _, r := range ours.Require {
		if slices.Contains(hostNeeds, r.Mod.Path) {
			direct += fmt.Sprintf("\t%s %s\n", r.Mod.Path, r.Mod.Version)
			indirect += fmt.Sprintf("\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
			tree["go.sum"] = append(tree["go.sum"], sums(source["go.sum"], r.Mod.Path, r.Mod.Version)...)
		}
	}
	delete(source, "go.sum")
	source["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire (\n%s)\n", sdk.Module, ours.Go.Version, direct)
	tree.Add(sdkDir, source)
	tree["go.mod"] = fmt.Appendf(nil, `// This file is for editors and go test. cavesson builds with one of its own.
module harness

go %s

require %s v0.0.0

require (
%s)

replace %[2]s => ./%[4]s
`, ours.Go.Version, sdk.Module, indirect, sdkDir)
	return nil
}

func sums(goSum []byte, module, version string) (lines string) {
	for line := range strings.Lines(string(goSum)) {
		if strings.HasPrefix(line, module+" "+version+" ") || strings.HasPrefix(line, module+" "+version+"/") {
			lines += line
		}
	}
	return lines
}
