package firstprocess

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageDir is where a Stage mounts the inputs. It is covered only in the stage's own mount namespace, and bubblewrap needs
// nothing from it.
const stageDir = "/sys"

// A Stage is the step between root and bubblewrap, which must not run as root and takes its inputs as paths. In a new mount
// namespace it mounts the inputs where the spare user can reach them, becomes that user, and runs bubblewrap.
type Stage struct {
	Trees   []int // descriptors of detached trees
	Become  int   // the spare user's id, also used for the group
	Program string
	Argv    []string
}

// StagedPath is where bubblewrap finds one of Stage.Trees.
func StagedPath(tree int) string { return fmt.Sprint(stageDir, "/", tree) }

// stage carries out the Stage whose JSON is given. It returns only if it fails.
func stage(encoded string) error {
	var s Stage
	if err := json.Unmarshal([]byte(encoded), &s); err != nil || s.Become <= 0 || s.Become > math.MaxInt32 {
		return notForUsers(StageName)
	}
	// Only this thread enters the new namespace. It is also the one that calls exec, because init runs locked to its thread.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return deniedError{during("make a mount namespace", err)}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return deniedError{during("make the mounts private", err)}
	}
	unix.Umask(0o022)
	if err := mountMemory(stageDir, scaffoldSize); err != nil {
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
	if err := restrict(tree, Node{Writable: true}); err != nil { // bubblewrap makes it read-only if need be.
		return err
	}
	if err := makeEmpty(StagedPath(tree), isFolder(tree)); err != nil {
		return err
	}
	return attach(tree, StagedPath(tree))
}
