package language

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// golang implements [Language] for Go. It builds with a go.mod that we write, since the author's could pull in other code.
type golang struct{}

func (golang) Facts() Facts {
	return Facts{
		Name: "go", Title: "Go", Extension: ".go", MainFile: "main.go", Marker: "*.go", MarkerTitle: "Go source",
		Reference: []string{"guest-sdk/harness", "abi/types.gen.go"}, Website: "go.dev/dl",
		TestCommand: "go test ./...", LoadTest: "main_test.go",
	}
}

func (golang) Ignores(folder *os.Root, name string, isDir bool) bool {
	if isDir {
		return name == "vendor" && !exists(folder, pythonMain)
	}
	return strings.HasSuffix(name, "_test.go")
}

func (golang) CheckLayout(Source) error { return nil }

// oldestGo is the oldest Go release that we accept: the first that can always build with a read-only cache.
const oldestGo = "go1.26"

// goBuild is the command that compiles a harness. It omits the build ID, so that sources with the same compiled code give one module.
const goBuild = `go build -trimpath -buildmode=c-shared -buildvcs=false -pgo=off -ldflags='-s -w -buildid=' -o /tmp/harness.wasm "$@" >&2`

var goEnv = []string{
	"PATH=/toolchain/bin:/usr/bin:/bin", "GOROOT=/toolchain", "GOCACHE=" + PrebuiltDir, "GOOS=wasip1", "GOARCH=wasm",
	"CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOPROXY=off", "GOWORK=off", "GOENV=off",
	"GODEBUG=goindex=0", // Turn off Go's package index, which would be written to the read-only cache.
}

// prebuiltPackages are compiled once for all harnesses. Any other package is compiled again in each build that imports it.
const prebuiltPackages = "bufio bytes cmp container/heap container/list context crypto/sha256 embed " +
	"encoding/base64 encoding/csv encoding/hex encoding/json errors fmt hash/fnv io log maps math math/rand math/rand/v2 " +
	"os path path/filepath regexp slices sort strconv strings sync text/template time unicode unicode/utf8"

func (golang) Recipe(ctx context.Context, src Source, digestOf func(string) (string, error)) (*Recipe, error) {
	root, release, err := findGo(ctx)
	if err != nil {
		return nil, err
	}
	programs, err := digestGoPrograms(root, digestOf)
	if err != nil {
		return nil, err
	}
	sdkFiles, err := files.ReadTree(sdk.Source, "abi", "guest-sdk/harness")
	if err != nil {
		return nil, err
	}
	goVersion := strings.TrimPrefix(version.Lang(release), "go")
	sdkModule := files.Tree{"sdk/go.mod": fmt.Appendf(nil, "module %s\n\ngo %s\n", sdk.Module, goVersion)}
	sdkModule.Add("sdk", sdkFiles)

	script := func(harness files.Tree, target string) Script {
		tree := files.Tree{"harness/go.mod": goModFor(harness, goVersion)}
		tree.Add("", sdkModule)
		for name, data := range harness {
			if !slices.Contains([]string{"go.mod", "go.sum", "go.work"}, path.Base(name)) {
				tree["harness/"+name] = data
			}
		}
		return Script{
			Text: goBuild + " && cat /tmp/harness.wasm", Dir: "/src/harness", Args: []string{target}, Env: goEnv,
			Files: tree, Mounts: []fence.Mount{{Source: root, Target: "/toolchain"}},
		}
	}
	for name := range src.Files {
		if strings.HasPrefix(name, "go.mod/") {
			return nil, src.Refuse("its go.mod is a folder; remove it")
		}
	}
	target := "."
	if src.SingleFile != "" {
		target = "./" + src.SingleFile
	}
	return &Recipe{
		Key:       sdkModule.Digest(release, programs, goBuild, prebuiltPackages),
		Prebuild:  script(files.Tree{"main.go": goImportingPrebuilt()}, "."),
		Libraries: "Go's libraries for WebAssembly",
		Compile:   script(src.Files, target),
		Hint:      goHint,
	}, nil
}

// digestGoPrograms returns the digests of Go's compiler and linker, since a patched toolchain still reports its release's version.
func digestGoPrograms(root string, digestOf func(string) (string, error)) (digests string, err error) {
	for _, name := range []string{"compile", "link"} {
		d, err := digestOf(filepath.Join(root, "pkg", "tool", runtime.GOOS+"_"+runtime.GOARCH, name))
		if err != nil {
			return "", fmt.Errorf("%w; check that your Go installation is whole", err)
		}
		digests += d
	}
	return digests, nil
}

// goModFor returns the go.mod with which a harness is built. It takes only the module's path from the author's go.mod,
// so that imports of the harness's own folders work.
func goModFor(harness files.Tree, goVersion string) []byte {
	const text = "module %s\n\ngo %s\n\nrequire %s v0.0.0\n\nreplace %[3]s => ../sdk\n"
	return fmt.Appendf(nil, text, goModulePath(harness), goVersion, sdk.Module)
}

func goModulePath(harness files.Tree) string {
	name := modfile.ModulePath(harness["go.mod"])
	if module.CheckImportPath(name) != nil || name == sdk.Module || name == "std" || name == "cmd" {
		return "harness"
	}
	return name
}

// goImportingPrebuilt returns a program whose build puts the SDK and prebuiltPackages into Go's cache.
func goImportingPrebuilt() []byte {
	main := []byte("package main\n")
	for _, p := range append(strings.Fields(prebuiltPackages), sdk.Module+"/guest-sdk/harness") {
		main = fmt.Appendf(main, "import _ %q\n", p)
	}
	return append(main, "func main() {}\n"...)
}

func goHint(output string) string {
	if strings.Contains(output, "no required module provides") || strings.Contains(output, "cannot find module") {
		return "\nA harness may import only the standard library, " + sdk.Module + "/guest-sdk/harness and its own folders."
	}
	return ""
}

func (golang) VersionCommand(ctx context.Context) *exec.Cmd {
	return goCommand(ctx, "env", "GOVERSION")
}

// goCommand returns a go command that runs outside every module, so that no go.mod can make it fetch another toolchain.
func goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = string(filepath.Separator)
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local", "GOWORK=off", "GOFLAGS=")
	return cmd
}

func findGo(ctx context.Context) (root, release string, err error) {
	out, err := goCommand(ctx, "env", "GOROOT", "GOVERSION").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", "", errors.New("building a Go harness needs the go command on PATH; install Go from go.dev/dl, or pass a .wasm file")
	}
	if err != nil {
		return "", "", fmt.Errorf("`go env` failed: %w; check that your Go installation works", err)
	}
	root, release, _ = strings.Cut(strings.TrimSpace(string(out)), "\n")
	release, _, _ = strings.Cut(release, " ")
	if version.Compare(release, oldestGo) < 0 {
		return "", "", fmt.Errorf("building a Go harness needs %s or later, and the one on PATH is %s; upgrade it", oldestGo, release)
	}
	return root, release, nil
}

// harnesstestNeeds lists the Go modules that package harnesstest needs, through package host. The harness itself needs none.
var harnesstestNeeds = []string{"github.com/tetratelabs/wazero", "golang.org/x/sys"}

const starterGoMod = `// This file is for editors and go test. cavesson builds with one of its own.
module harness

go %s

require %s v0.0.0

require (
%s)

replace %[2]s => ./%[4]s
`

func (golang) Scaffold() (files.Tree, error) {
	tree, err := starterFiles("go")
	if err != nil {
		return nil, err
	}
	sdkFiles, err := files.ReadTree(sdk.Source, "go.mod", "go.sum", "abi", "guest-sdk/harness", "guest-sdk/harnesstest", "host", "internal")
	if err != nil {
		return nil, err
	}
	ours, err := modfile.ParseLax("go.mod", sdkFiles["go.mod"], nil)
	if err != nil {
		return nil, err
	}
	var direct, indirect string
	for _, r := range ours.Require {
		if slices.Contains(harnesstestNeeds, r.Mod.Path) {
			direct += fmt.Sprintf("\t%s %s\n", r.Mod.Path, r.Mod.Version)
			indirect += fmt.Sprintf("\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
			tree["go.sum"] = append(tree["go.sum"], goSumLines(sdkFiles["go.sum"], r.Mod)...)
		}
	}
	delete(sdkFiles, "go.sum")
	sdkFiles["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire (\n%s)\n", sdk.Module, ours.Go.Version, direct)
	tree.Add(sdkCopyDir, sdkFiles)
	tree["go.mod"] = fmt.Appendf(nil, starterGoMod, ours.Go.Version, sdk.Module, indirect, sdkCopyDir)
	return tree, nil
}

// goSumLines returns the lines of a go.sum that belong to one version of a module.
func goSumLines(goSum []byte, m module.Version) (lines string) {
	prefix := m.Path + " " + m.Version
	for line := range strings.Lines(string(goSum)) {
		if strings.HasPrefix(line, prefix+" ") || strings.HasPrefix(line, prefix+"/") {
			lines += line
		}
	}
	return lines
}
