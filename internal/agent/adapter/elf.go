package adapter

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// IsNative reports whether path is a Linux program, and not a script that starts one.
func IsNative(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	magic, _ := io.ReadAll(io.LimitReader(f, 4))
	return bytes.Equal(magic, []byte("\x7fELF"))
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

// A searchDir is an entry of a run path, on the host and inside the fence.
type searchDir struct{ host, inside string }

// addLibraries adds what the loader would find for file on its run path, each where the same run path finds it inside.
// The rest are the system's.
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

// readELF returns the libraries that file needs, where it looks for them, and where those look in turn.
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
	if dirs = runPath(f, elf.DT_RUNPATH, file); dirs != nil { // which, unlike the older kind, is not passed on
		return needs, dirs, inherited, err
	}
	dirs = append(runPath(f, elf.DT_RPATH, file), inherited...)
	return needs, dirs, dirs, err
}

func runPath(f *elf.File, tag elf.DynTag, file fence.Mount) (dirs []searchDir) {
	lists, _ := f.DynString(tag) // the same section's damage shows in its list of libraries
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
