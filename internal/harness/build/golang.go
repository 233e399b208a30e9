package build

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
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/sdk"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// oldestGo is the first release that can export a function from WebAssembly.
const oldestGo = "go1.24"

// With no build ID, sources that differ only in ways that the compiler drops give the same module.
const goBuild = `go build -trimpath -buildmode=c-shared -buildvcs=false -pgo=off -ldflags='-s -w -buildid=' -o /tmp/harness.wasm "$@" >&2`

var goEnv = []string{
	"PATH=/toolchain/bin:/usr/bin:/bin", "GOROOT=/toolchain", "GOCACHE=/prebuilt", "GOOS=wasip1", "GOARCH=wasm",
	"CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOPROXY=off", "GOWORK=off", "GOENV=off",
	"GODEBUG=goindex=0", // the index would be written to the cache, which is read-only
}

// prebuiltPackages are compiled once for all harnesses. Any other is compiled again in each build that imports it.
var prebuiltPackages = strings.Fields(`bufio bytes cmp container/heap container/list context crypto/sha256 embed
	encoding/base64 encoding/csv encoding/hex encoding/json errors fmt hash/fnv io log maps math math/rand math/rand/v2
	os path path/filepath regexp slices sort strconv strings sync text/template time unicode unicode/utf8`)

func (b *Builder) goRecipe(ctx context.Context, src source) (*recipe, error) {
	root, release, err := findGo(ctx)
	if err != nil {
		return nil, err
	}
	sdkFiles, err := files.ReadTree(sdk.Source, "abi", "guest-sdk/harness")
	if err != nil {
		return nil, err
	}
	language := strings.TrimPrefix(version.Lang(release), "go")
	r := &recipe{
		files: files.Tree{"sdk/go.mod": fmt.Appendf(nil, "module %s\n\ngo %s\n", sdk.Module, language)},
		dir:   "/src/harness", line: goBuild + " && cat /tmp/harness.wasm", args: []string{"."}, env: goEnv,
		mounts: []fence.Mount{{Source: root, Target: "/toolchain"}}, hint: goHint,
	}
	r.files.Add("sdk", sdkFiles)
	programs, err := b.goPrograms(root)
	if err != nil {
		return nil, err
	}
	r.key = r.files.Digest(release, programs, goBuild, strings.Join(prebuiltPackages, " "))
	warm := *r
	warm.files = files.Tree{"harness/go.mod": goMod("harness", language), "harness/main.go": importsAll()}
	warm.files.Add("", r.files)
	r.prepare = func(ctx context.Context, r *recipe) error {
		// Go trims its cache daily, and before 1.26 fails if it cannot.
		r.extras = []fence.File{{Path: "/prebuilt/trim.txt", Data: fmt.Append(nil, time.Now().Unix())}}
		return b.mountPrebuilt(ctx, r, &warm, "Go's libraries for WebAssembly")
	}

	for name := range src.files {
		if strings.HasPrefix(name, "go.mod/") {
			return nil, refuse(src.name, "its go.mod is a folder; remove it")
		}
	}
	if src.single != "" {
		r.args = []string{"./" + src.single}
	}
	r.files["harness/go.mod"] = goMod(modulePath(src.files["go.mod"]), language)
	return r, addGoSource(r, src)
}

// goPrograms identifies the compiler and the linker, since a patched toolchain has its release's name.
func (b *Builder) goPrograms(root string) (digests string, err error) {
	for _, name := range []string{"compile", "link"} {
		d, err := b.programDigest(filepath.Join(root, "pkg", "tool", runtime.GOOS+"_"+runtime.GOARCH, name), time.Now())
		if err != nil {
			return "", fmt.Errorf("%w; check that your Go installation is whole", err)
		}
		digests += d
	}
	return digests, nil
}

func addGoSource(r *recipe, src source) error {
	found := false
	for name, data := range src.files {
		if base := path.Base(name); base != "go.mod" && base != "go.sum" && base != "go.work" {
			r.files["harness/"+name] = data
		}
		found = found || path.Dir(name) == "." && path.Ext(name) == ".go"
	}
	if !found {
		return refuse(src.name, "its folder holds no source; `cavesson new NAME` writes a harness to start from")
	}
	return nil
}

// modulePath is all that we take from an author's go.mod, so that imports of the harness's own folders work.
func modulePath(goMod []byte) string {
	if p := modfile.ModulePath(goMod); module.CheckImportPath(p) == nil && p != sdk.Module && p != "std" && p != "cmd" {
		return p
	}
	return "harness"
}

func goMod(path, language string) []byte {
	return fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s v0.0.0\n\nreplace %[3]s => ../sdk\n", path, language, sdk.Module)
}

func importsAll() []byte {
	main := []byte("package main\n")
	for _, p := range append(prebuiltPackages, sdk.Module+"/guest-sdk/harness") {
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

func findGo(ctx context.Context) (root, release string, err error) {
	// It runs outside every module, so that no go.mod can make it fetch another toolchain.
	cmd := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOVERSION")
	cmd.Dir, cmd.Env = string(filepath.Separator), append(os.Environ(), "GOTOOLCHAIN=local", "GOWORK=off", "GOFLAGS=")
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", "", errors.New("building a Go harness needs the go command on PATH; install Go from go.dev/dl, or pass a .wasm file")
	} else if err != nil {
		return "", "", fmt.Errorf("`go env` failed: %w; check that your Go installation works", err)
	}
	root, release, _ = strings.Cut(strings.TrimSpace(string(out)), "\n")
	if release, _, _ = strings.Cut(release, " "); version.Compare(release, oldestGo) < 0 {
		return "", "", fmt.Errorf("building a Go harness needs %s or later, and the one on PATH is %s; upgrade it", oldestGo, release)
	}
	return root, release, nil
}
