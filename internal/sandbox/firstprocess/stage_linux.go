package firstprocess

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageDir is covered only in the stage's own mount namespace. bubblewrap
// needs nothing from it.
const stageDir = "/sys"

// Stage is how root starts bubblewrap, which takes paths and must not be root:
// in a new mount namespace, the trees get paths that the spare user can reach.
type Stage struct {
	Trees   []int // descriptors of detached trees
	Become  int
	Program string
	Argv    []string
}

// StagedPath is where bubblewrap finds one of Stage.Trees.
func StagedPath(tree int) string { return fmt.Sprint(stageDir, "/", tree) }

// stage returns only if it fails.
func stage(encoded string) error {
	var s Stage
	if err := json.Unmarshal([]byte(encoded), &s); err != nil || s.Become <= 0 || s.Become > math.MaxInt32 {
		return internal(StageName)
	}
	// Only this thread enters the namespace. It is the one that will exec,
	// since init is locked to it.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return deniedError{during("make a mount namespace", err)}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return deniedError{during("make the mounts private", err)}
	}
	unix.Umask(0o022)
	if err := mountMemory(stageDir, frameSize, 0o755); err != nil {
		return deniedError{during("make room for the inputs", err)}
	}
	for _, tree := range s.Trees {
		if err := stageTree(tree); err != nil {
			return during("stage an input", err)
		}
	}
	if err := become(&IDs{s.Become, s.Become}); err != nil {
		return during("give up root", err)
	}
	return during("run bwrap", syscall.Exec(s.Program, s.Argv, os.Environ()))
}

func stageTree(tree int) error {
	if err := restrict(tree, Node{Writable: true}); err != nil { // bubblewrap does the rest
		return err
	}
	if err := makeEmpty(StagedPath(tree), isFolder(tree)); err != nil {
		return err
	}
	return attach(tree, StagedPath(tree))
}
