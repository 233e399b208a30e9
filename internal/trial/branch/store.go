package branch

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A Store is a folder of the episodes that others may follow, on one task and repetition. Several processes can use it at once.
//
// The episodes form a tree. A root's key is made from its harness's [FirstAct], and a child's from its parent and its [Parting]. So a
// candidate finds the one episode that its own decisions lead to. To pick the longest match among several would not be a fair draw: it
// would favour the episodes in which the candidate has no cause to act.
type Store struct{ Dir string }

// A Claim is the sole right to record the episode under a key.
type Claim struct {
	// Dir is where the episode will be once it is published.
	Dir string
	// Release lets those who wait for the key go on. Call it exactly once.
	Release func()
}

// Find returns the folder of the episode under key. If there is none, it returns a claim instead. While another holds the claim, Find
// waits, inside a call of idle, whose error it returns.
func (s Store) Find(ctx context.Context, key string, idle func(wait func() error) error) (dir string, claim *Claim, err error) {
	dir = filepath.Join(s.Dir, strings.TrimPrefix(key, "sha256:"))
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return "", nil, err
	}
	now, cancel := context.WithCancel(ctx)
	cancel()
	release, err := files.WaitForLock(now, dir+".lock") // tries once
	if err != nil {
		err = idle(func() (err error) {
			release, err = files.WaitForLock(ctx, dir+".lock")
			if err == nil && files.Exists(dir) { // so that the others who wait for it need not wait for this one's turn to run
				release()
				release = nil
			}
			return err
		})
	}
	if err == nil && !files.Exists(dir) && release != nil {
		return "", &Claim{Dir: dir, Release: release}, nil
	}
	if release != nil {
		release()
	}
	return dir, nil, err
}
