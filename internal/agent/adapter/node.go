package adapter

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	nodeDir = InstallDir + "/node"
	// NodeProgram is the path of the node program inside the fence, given the mounts from [Node].
	NodeProgram = nodeDir + "/bin/node"
)

// Node returns the mounts for the first usable Node in pathList, a list like PATH, with the program's mount first. A Node is
// usable if it can run in the fence and is not known to be older than the major version oldest. No program is run.
func Node(pathList string, oldest int) ([]fence.Mount, error) {
	var problem error
	for _, dir := range filepath.SplitList(pathList) {
		file := filepath.Join(dir, "node")
		if info, err := os.Stat(file); err != nil || !filepath.IsAbs(dir) || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		mounts, err := nodeAt(file, oldest)
		if err == nil {
			return mounts, nil
		}
		if problem == nil {
			problem = err
		}
	}
	if problem == nil {
		problem = errors.New("node is not on PATH")
	}
	return nil, fmt.Errorf("%w; put the bin folder of Node %d or newer, from nodejs.org or conda-forge, on PATH", problem, oldest)
}

func nodeAt(file string, oldest int) ([]fence.Mount, error) {
	program := realNode(file)
	if program == "" {
		program = nodeBehindShim(file)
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

// realNode returns the Node binary that file is or links to, or "" if file leads to a script or a version manager's shim.
func realNode(file string) string {
	program, err := filepath.EvalSymlinks(file)
	if err != nil || !strings.HasPrefix(filepath.Base(program), "node") || !IsNative(program) {
		return ""
	}
	return program
}

// nodeBehindShim returns the newest Node that mise, asdf, nodenv or Volta keeps beside its folder of shims.
func nodeBehindShim(shim string) (program string) {
	root, newest := filepath.Dir(filepath.Dir(shim)), -1
	for _, installs := range []string{"installs/node", "installs/nodejs", "versions", "tools/image/node"} {
		versions, _ := os.ReadDir(filepath.Join(root, installs)) // a missing folder is normal: each version manager has only one of them
		for _, v := range versions {
			if found := realNode(filepath.Join(root, installs, v.Name(), "bin/node")); found != "" && nodeMajor(found) >= newest {
				program, newest = found, nodeMajor(found)
			}
		}
	}
	return program
}

var majorInHeader = text.LazyRegexp(`#define NODE_MAJOR_VERSION (\d+)`)

// nodeMajor returns a Node binary's major version, read from the C headers installed with it, or 0 if there are none.
func nodeMajor(program string) (major int) {
	header, _ := text.ReadFile(filepath.Join(program, "../../include/node/node_version.h"), 1<<20)
	if m := majorInHeader().FindSubmatch(header); m != nil {
		major, _ = strconv.Atoi(string(m[1]))
	}
	return major
}

// NodeArch is npm's name for this machine's processor.
var NodeArch = map[string]string{"amd64": "x64", "arm64": "arm64"}[runtime.GOARCH]

// A Package is an installed npm package.
type Package struct{ Dir, Name, Version string }

// PackageOf returns the npm package that holds a file, or nil.
func PackageOf(path string) *Package {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p := packageAt(dir); p != nil {
			return p
		}
	}
	return nil
}

// Dependency returns the package that p would get if it required name, or nil.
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

// IsNative reports whether path is a Linux program, and not a script that starts one.
func IsNative(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	magic, _ := io.ReadAll(io.LimitReader(f, int64(len(elf.ELFMAG))))
	return string(magic) == elf.ELFMAG
}

// Loader returns the path of a program's dynamic loader, or "" if it needs none.
func Loader(f *elf.File) string {
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(p.Open(), 4096))
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// A searchDir is one folder of an ELF file's library search path (RPATH or RUNPATH), as a path on the host and inside the fence.
type searchDir struct{ host, inside string }

// addLibraries adds a mount for each shared library that file loads through its RPATH or RUNPATH, directly or not. Each is placed
// where the same search path finds it inside the fence. Libraries in the system's folders need no mount.
func addLibraries(mounts *[]fence.Mount, file fence.Mount, inherited []searchDir) error {
	needs, dirs, passedOn, err := readELF(file, inherited)
	if err != nil {
		return err
	}
	for _, name := range needs {
		for _, dir := range dirs {
			source, err := filepath.EvalSymlinks(filepath.Join(dir.host, name))
			if err != nil {
				continue
			}
			library := fence.Mount{Source: source, Target: path.Join(dir.inside, name)}
			if inSystem(library.Target) || slices.Contains(*mounts, library) {
				break
			}
			if !strings.HasPrefix(library.Target, nodeDir+"/") {
				return fmt.Errorf("it loads %s from a fixed place outside the system's folders", source)
			}
			*mounts = append(*mounts, library)
			if err := addLibraries(mounts, library, passedOn); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

// readELF returns the shared libraries that file needs, the folders to search for them, and the search folders that they inherit.
func readELF(file fence.Mount, inherited []searchDir) (needs []string, dirs, passedOn []searchDir, err error) {
	f, err := elf.Open(file.Source)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("%s is damaged (%w)", file.Source, err)
	}
	defer f.Close()
	if loader := Loader(f); file.Target == NodeProgram && loader != "" && !inSystem(loader) {
		return nil, nil, nil, fmt.Errorf("its loader %q lies outside the system's folders", loader)
	}
	needs, err = f.ImportedLibraries()
	if dirs = runPath(f, elf.DT_RUNPATH, file); dirs != nil { // libraries inherit DT_RPATH, but not DT_RUNPATH
		return needs, dirs, inherited, err
	}
	dirs = append(runPath(f, elf.DT_RPATH, file), inherited...)
	return needs, dirs, dirs, err
}

func runPath(f *elf.File, tag elf.DynTag, file fence.Mount) (dirs []searchDir) {
	lists, _ := f.DynString(tag) // if the dynamic section is damaged, readELF's call to ImportedLibraries reports it
	for _, entry := range filepath.SplitList(strings.Join(lists, ":")) {
		if rest, ok := strings.CutPrefix(strings.Replace(entry, "${ORIGIN}", "$ORIGIN", 1), "$ORIGIN"); ok {
			dirs = append(dirs, searchDir{filepath.Dir(file.Source) + rest, path.Dir(file.Target) + rest})
		} else if path.IsAbs(entry) {
			dirs = append(dirs, searchDir{entry, entry})
		}
	}
	return dirs
}

func inSystem(file string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	return slices.Contains([]string{"usr", "lib", "lib32", "lib64"}, top)
}
