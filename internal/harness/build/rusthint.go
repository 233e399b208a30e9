package build

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// rustHint explains a failed build of source that cargo might have built.
func rustHint(files files.Tree, output string) (hint string) {
	const rule = "a harness may use only the standard library, the cavesson crate and its own modules"
	if others := otherCrates(files["Cargo.toml"]); len(others) > 0 {
		hint = fmt.Sprintf("\nCargo.toml names %.40q, but cavesson builds without cargo: %s.", others[:min(len(others), 10)], rule)
	} else if strings.Contains(output, "unlinked crate") || strings.Contains(output, "can't find crate") {
		hint = "\nCavesson builds without cargo: " + rule + "."
	}
	if _, ok := files["build.rs"]; ok {
		hint += "\nbuild.rs is never run; put what it would generate in the harness's folder."
	}
	if strings.Contains(output, "couldn't read") {
		hint += "\nThe build sees only the harness's own files, without hidden ones, testdata and target; for more than one file, pass a folder with " + rustRoot + "."
	}
	return hint
}

func otherCrates(cargoTOML []byte) []string {
	var manifest struct{ Dependencies map[string]any }
	// A parser's memory grows with nesting, and no real manifest is this long.
	if len(cargoTOML) > 64<<10 || toml.Unmarshal(cargoTOML, &manifest) != nil {
		return nil
	}
	delete(manifest.Dependencies, "cavesson")
	return slices.Sorted(maps.Keys(manifest.Dependencies))
}
