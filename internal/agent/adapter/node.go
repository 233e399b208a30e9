package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	nodeDir = InstallDir + "/node"
	// NodeProgram is where the mounts of [Node] put the program.
	NodeProgram = nodeDir + "/bin/node"
)

// Node returns the mounts for the first Node in a list like PATH that can run in the fence and is not known to be
// older than the major version oldest. The program comes first. It runs nothing.
func Node(pathList string, oldest int) ([]fence.Mount, error) {
	var first error
	for _, dir := range filepath.SplitList(pathList) {
		file := filepath.Join(dir, "node")
		if info, err := os.Stat(file); err != nil || !filepath.IsAbs(dir) || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		mounts, err := nodeAt(file, oldest)
		if err == nil {
			return mounts, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("%w; put the bin folder of Node %d or newer, from nodejs.org or conda-forge, on PATH",
		cmp.Or(first, errNoNode), oldest)
}

var errNoNode = errors.New("node is not on PATH")

func nodeAt(file string, oldest int) ([]fence.Mount, error) {
	program := realNode(file)
	if program == "" {
		program = behindShim(file)
	}
	if program == "" {
		return nil, fmt.Errorf("%s only starts Node, and does not say which", file)
	}
	mounts := []fence.Mount{{Source: program, Target: NodeProgram}}
	if err := addLibraries(&mounts, mounts[0], nil); err != nil {
		return nil, fmt.Errorf("%s cannot run in the fence: %w", program, err)
	}
	if major := nodeMajor(program); major != 0 && major < oldest {
		return nil, fmt.Errorf("%s is Node %d, which is too old", file, major)
	}
	return mounts, nil
}

// realNode returns the program that file links to, or "" for a script or a version manager's own program.
func realNode(file string) string {
	program, err := filepath.EvalSymlinks(file)
	if err != nil || !strings.HasPrefix(filepath.Base(program), "node") || !IsNative(program) {
		return ""
	}
	return program
}

// behindShim returns the newest Node that mise, asdf, nodenv or Volta keeps beside its folder of shims.
func behindShim(shim string) (program string) {
	root, newest := filepath.Dir(filepath.Dir(shim)), -1
	for _, kept := range []string{"installs/node", "installs/nodejs", "versions", "tools/image/node"} {
		versions, _ := os.ReadDir(filepath.Join(root, kept)) // most are not there
		for _, v := range versions {
			if found := realNode(filepath.Join(root, kept, v.Name(), "bin/node")); found != "" && nodeMajor(found) >= newest {
				program, newest = found, nodeMajor(found)
			}
		}
	}
	return program
}

var majorInHeader = text.LazyRegexp(`#define NODE_MAJOR_VERSION (\d+)`)

// nodeMajor reads the version from the headers that are installed with a program. It is 0 if there are none.
func nodeMajor(program string) (major int) {
	header, _ := text.ReadFile(filepath.Join(program, "../../include/node/node_version.h"), 1<<20)
	if m := majorInHeader().FindSubmatch(header); m != nil {
		major, _ = strconv.Atoi(string(m[1]))
	}
	return major
}

// NodeArch is npm's word for this machine's processor.
var NodeArch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

// A Package is an installed npm package.
type Package struct{ Dir, Name, Version string }

// Owner returns the package that holds a file, or nil.
func Owner(path string) *Package {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p := packageAt(dir); p != nil {
			return p
		}
	}
	return nil
}

// Dependency finds another package from p as Node would, or returns nil.
func (p *Package) Dependency(name string) *Package {
	for dir := p.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if found, err := filepath.EvalSymlinks(filepath.Join(dir, "node_modules", name)); err == nil {
			return packageAt(found)
		}
	}
	return nil
}

func packageAt(dir string) *Package {
	data, _ := text.ReadFile(filepath.Join(dir, "package.json"), 1<<20)
	if name := gjson.GetBytes(data, "name").Str; name != "" {
		return &Package{dir, name, gjson.GetBytes(data, "version").Str}
	}
	return nil
}
