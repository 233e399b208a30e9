package scaffold

import (
	"io/fs"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

func addRustCrate(tree files.Tree) error {
	crate, err := fs.Sub(sdk.Source, "guest-sdk/rust")
	if err != nil {
		return err
	}
	source, err := files.ReadTree(crate, "Cargo.toml", "src")
	tree.Add(sdkDir, source)
	return err
}
