package build

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
)

const (
	rustTarget = "wasm32-unknown-unknown"
	rustRoot   = "src/lib.rs"
)

// Cargo is not used, since a manifest can make it run the author's code and link the author's choice of files.
const rustc = `rustc --edition=2024 --target=` + rustTarget + ` --color=never -Copt-level=3 -Cpanic=abort -Ccodegen-units=1`

const rustSDKBuild = rustc + ` --crate-name=cavesson --crate-type=rlib --remap-path-prefix=/src/sdk=cavesson \
	--cap-lints=allow --out-dir=/prebuilt /src/sdk/src/lib.rs`

// Rust keeps part of each frame in linear memory, and to run out there is only an access out of bounds. That stack is
// twice the host's, so that the host's limit, which has a clear fault, usually comes first. Unused pages cost nothing.
const rustBuild = rustc + ` --crate-name=harness --crate-type=cdylib --remap-path-prefix=/src/harness= \
	--extern=cavesson=/prebuilt/libcavesson.rlib -Awarnings -Coverflow-checks=on -Cstrip=symbols \
	-Clink-arg=-zstack-size=8388608 --emit=link,dep-info --out-dir=/tmp "/src/harness/$1" >&2 || exit
` + rustInputsCheck + rustExportCheck + `cat /tmp/harness.wasm`

// The fence still shows system folders and /proc, whose files would make the module depend on the machine.
const rustInputsCheck = `sed -n '/^# /d; s/\\ / /g; s/:$//p' /tmp/harness.d | while IFS= read -r file; do
	case $(realpath -- "$file") in /src/harness/*) continue; esac
	printf 'it includes %s, which is outside the harness; copy that file into its folder\n' "$file" >&2
	exit 1
done || exit
`

const rustExportCheck = `grep -q ` + abi.ExportHook + ` /tmp/harness.wasm || {
	echo 'it exports no harness; add cavesson::export!(NAME), where the function NAME returns a cavesson::Harness' >&2
	exit 1
}
`

func (b *Builder) rustRecipe(ctx context.Context, src source) (*recipe, error) {
	toolchain, err := findRust(ctx)
	if err != nil {
		return nil, err
	}
	sdkFiles, err := rustSDK()
	if err != nil {
		return nil, err
	}
	warm := &recipe{files: files.Tree{}, dir: "/src/sdk", line: rustSDKBuild}
	warm.files.Add("sdk", sdkFiles)
	warm.mounts, warm.env = toolchain.inFence()
	r := &recipe{
		key:   warm.files.Digest(toolchain.version, toolchain.sysroot, rustSDKBuild, rustBuild),
		files: files.Tree{}, dir: "/src/harness", line: rustBuild, args: []string{cmp.Or(src.single, rustRoot)},
		env: warm.env, mounts: slices.Clone(warm.mounts),
		prepare: func(ctx context.Context, r *recipe) error { return b.mountPrebuilt(ctx, r, warm, "the Rust SDK") },
		hint:    func(output string) string { return rustHint(src.files, output) },
	}
	r.files.Add("harness", src.files)
	return r, nil
}

func rustSDK() (files.Tree, error) {
	crate, err := fs.Sub(sdk.Source, "guest-sdk/rust")
	if err != nil {
		return nil, err
	}
	return files.ReadTree(crate, "src")
}
