package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// rust implements [Language] for Rust. It builds with rustc alone, since a Cargo.toml can make cargo run the author's code and link
// any file that the author chooses.
type rust struct{}

const (
	rustTarget = "wasm32-unknown-unknown"
	rustRoot   = "src/lib.rs"
	rustSDKDir = "guest-sdk/rust"
	// oldestRust is the minor version of the first release with the 2024 edition.
	oldestRust = 85
)

func (rust) Facts() Facts {
	return Facts{
		Name: "rust", Title: "Rust", Extension: ".rs", MainFile: rustRoot, Marker: rustRoot, MarkerTitle: rustRoot,
		Reference: []string{rustSDKDir + "/src"}, Website: "rustup.rs", TestCommand: "cargo test",
	}
}

// Ignores skips cargo's output folder, target, but only if src/lib.rs exists: a Go harness may have source in a folder of that name.
func (rust) Ignores(folder *os.Root, name string, _ bool) bool {
	return name == "target" && exists(folder, rustRoot)
}

func (rust) CheckLayout(src Source) error {
	if holds(src.Files, "Cargo.toml", "*.rs", "src/*.rs") {
		return src.Refuse("its folder has no %s; a Rust harness is a library, so move its source there, or name one .rs file", rustRoot)
	}
	return nil
}

// rustc is the compiler and the flags that the SDK's build and a harness's build have in common.
const rustc = `rustc --edition=2024 --target=` + rustTarget + ` --color=never -Copt-level=3 -Cpanic=abort -Ccodegen-units=1`

const rustSDKBuild = rustc + ` --crate-name=cavesson --crate-type=rlib --remap-path-prefix=/src/sdk=cavesson \
	--cap-lints=allow --out-dir=/prebuilt /src/sdk/src/lib.rs`

// rustBuild compiles a harness and prints the module. Rust keeps part of each call frame on a stack in linear memory,
// whose overflow shows only as an access out of bounds. That stack is given twice the size of the host's, so that the
// host's limit, which has a clear message, is usually reached first. Unused pages cost nothing.
const rustBuild = rustc + ` --crate-name=harness --crate-type=cdylib --remap-path-prefix=/src/harness= \
	--extern=cavesson=/prebuilt/libcavesson.rlib -Awarnings -Coverflow-checks=on -Cstrip=symbols \
	-Clink-arg=-zstack-size=8388608 --emit=link,dep-info --out-dir=/tmp "/src/harness/$1" >&2 || exit
` + rustInputsCheck + rustExportCheck + `cat /tmp/harness.wasm`

// rustInputsCheck refuses a harness that includes a file from outside its folder. The fence still shows the system's
// folders and /proc, whose files would make the module depend on the machine.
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

func (rust) Recipe(ctx context.Context, src Source, _ func(string) (string, error)) (*Recipe, error) {
	sysroot, version, err := findRust(ctx)
	if err != nil {
		return nil, err
	}
	sdkFiles, err := readUnder(sdk.Source, rustSDKDir, "src")
	if err != nil {
		return nil, err
	}
	mounts, env := rustInFence(sysroot)
	prebuild := Script{Text: rustSDKBuild, Dir: "/src/sdk", Env: env, Files: files.Tree{}, Mounts: mounts}
	prebuild.Files.Add("sdk", sdkFiles)
	compile := Script{
		Text: rustBuild, Dir: "/src/harness", Args: []string{cmp.Or(src.SingleFile, rustRoot)}, Env: env,
		Files: files.Tree{}, Mounts: mounts,
	}
	compile.Files.Add("harness", src.Files)
	return &Recipe{
		Key:       prebuild.Files.Digest(version, sysroot, rustSDKBuild, rustBuild),
		Prebuild:  prebuild,
		Libraries: "the Rust SDK",
		Compile:   compile,
		Hint:      func(output string) string { return rustHint(src.Files, output) },
	}, nil
}

// rustInFence returns the mounts and the environment with which rustc runs in a fence. It mounts only the compiler and its
// libraries, since the rest of a sysroot, such as a conda prefix, may hold anything.
func rustInFence(sysroot string) (mounts []fence.Mount, env []string) {
	// A toolchain under /usr needs no mount: the fence shows it already, and its links to nearby files work only at that path.
	if sysroot == "/usr" || strings.HasPrefix(sysroot, "/usr/") {
		return nil, []string{"PATH=" + sysroot + "/bin:/usr/bin:/bin"}
	}
	for _, part := range []string{"bin/rustc", "lib"} {
		mounts = append(mounts, fence.Mount{Source: filepath.Join(sysroot, part), Target: "/toolchain/" + part})
	}
	return mounts, []string{"PATH=/toolchain/bin:/usr/bin:/bin"}
}

// rustHint returns advice for a failed build whose source seems to need cargo, other crates or files that the build cannot see.
func rustHint(source files.Tree, output string) (hint string) {
	const rule = "a harness may use only the standard library, the cavesson crate and its own modules"
	if others := otherCrates(source["Cargo.toml"]); len(others) > 0 {
		hint = fmt.Sprintf("\nCargo.toml names %.40q, but cavesson builds without cargo: %s.", others[:min(len(others), 10)], rule)
	} else if strings.Contains(output, "unlinked crate") || strings.Contains(output, "can't find crate") {
		hint = "\nCavesson builds without cargo: " + rule + "."
	}
	if _, ok := source["build.rs"]; ok {
		hint += "\nbuild.rs is never run; put what it would generate in the harness's folder."
	}
	if strings.Contains(output, "couldn't read") {
		hint += "\nThe build sees only the harness's own files, without hidden ones, testdata and target; " +
			"for more than one file, pass a folder with " + rustRoot + "."
	}
	return hint
}

// otherCrates returns the dependencies that a manifest names besides the SDK.
func otherCrates(cargoTOML []byte) []string {
	var manifest struct{ Dependencies map[string]any }
	// Skip a manifest over 64 KiB, because the TOML parser's memory grows with nesting. No real manifest is this long.
	if len(cargoTOML) > 64<<10 || toml.Unmarshal(cargoTOML, &manifest) != nil {
		return nil
	}
	delete(manifest.Dependencies, "cavesson")
	return slices.Sorted(maps.Keys(manifest.Dependencies))
}

func (rust) VersionCommand(ctx context.Context) *exec.Cmd {
	return rustcCommand(ctx, "rustc", "--version")
}

// rustcCommand returns a command that runs in /, so that no project's rust-toolchain file can make rustup fetch or run another rustc.
func rustcCommand(ctx context.Context, program, flag string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, flag)
	cmd.Dir = string(filepath.Separator)
	cmd.Env = append(os.Environ(), "RUSTUP_AUTO_INSTALL=0")
	return cmd
}

// askRustc returns what a compiler prints for one flag.
func askRustc(ctx context.Context, program, flag string) (string, error) {
	var stderr strings.Builder
	cmd := rustcCommand(ctx, program, flag)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("building a Rust harness needs rustc on PATH; "+
			"install Rust from rustup.rs and run `rustup target add %s`, or pass a .wasm file", rustTarget)
	}
	if err != nil {
		return "", fmt.Errorf("`%s %s` failed: %w; check that your Rust installation works\n%s",
			program, flag, err, text.EscapeBlock(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

func findRust(ctx context.Context) (sysroot, version string, err error) {
	// Find the sysroot first: the rustc on PATH may be only rustup's proxy for the real compiler there.
	if sysroot, err = askRustc(ctx, "rustc", "--print=sysroot"); err != nil {
		return "", "", err
	}
	if version, err = askRustc(ctx, filepath.Join(sysroot, "bin", "rustc"), "--version"); err != nil {
		return "", "", err
	}
	var minor int
	if _, err := fmt.Sscanf(version, "rustc 1.%d", &minor); err != nil || minor < oldestRust {
		return "", "", fmt.Errorf("building a Rust harness needs Rust 1.%d or later, and the one on PATH is %q; upgrade it", oldestRust, version)
	}
	if _, err := os.Stat(filepath.Join(sysroot, "lib", "rustlib", rustTarget, "lib")); err != nil {
		return "", "", fmt.Errorf("the Rust toolchain in %s lacks the %s target; "+
			"run `rustup target add %[2]s`, or with conda install rust-std-%[2]s", sysroot, rustTarget)
	}
	return sysroot, version, nil
}

func (rust) Scaffold() (files.Tree, error) {
	tree, err := starterFiles("rust")
	if err != nil {
		return nil, err
	}
	sdkFiles, err := readUnder(sdk.Source, rustSDKDir, "Cargo.toml", "src")
	if err != nil {
		return nil, err
	}
	tree.Add(sdkCopyDir, sdkFiles)
	return tree, nil
}
