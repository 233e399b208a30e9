package scaffold

import (
	"io/fs"

	"github.com/cavesson-dev/cavesson/internal/base/tree"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

func addRustCrate(files tree.Files) error {
	crate, err := fs.Sub(sdk.Source, "guest-sdk/rust")
	if err != nil {
		return err
	}
	source, err := tree.Read(crate, "Cargo.toml", "src")
	files.Add(sdkDir, source)
	return err
}
