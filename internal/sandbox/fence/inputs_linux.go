package fence

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// openInputs opens, as root, what the spare user could not.
func (n *launch) openInputs(u user, nodes []firstprocess.Node) error {
	for i := range nodes {
		if nodes[i].Kind == firstprocess.Bind {
			if err := n.openInput(u, &nodes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *launch) openInput(u user, node *firstprocess.Node) error {
	var st unix.Stat_t
	if err := unix.Stat(node.Source, &st); err != nil {
		return fmt.Errorf("cannot show %s: %w", node.Source, err)
	}
	given := int(st.Uid) == u.uid
	// If this fails, as it does for root without CAP_SYS_ADMIN, the first
	// process tries the path for itself.
	tree, err := firstprocess.OpenTree(node.Source)
	if err == nil {
		node.Tree = n.give(os.NewFile(uintptr(tree), node.Source))
		if !given {
			err = u.lend(tree, owner{int(st.Uid), int(st.Gid)})
		}
	}
	switch {
	case node.Writable && !given && err != nil:
		return fmt.Errorf("cannot lend %s to the fence's user through an idmapped mount: %w; run as its owner if that is not root, use a folder on ext4, xfs or btrfs, or chown -R %d:%d it", node.Source, err, u.uid, u.gid)
	case node.Writable && !given:
		n.lent = true
		return refuseSetID(node.Source)
	case node.Path == Self && err != nil && (!selfIsPublic() || !reachable(node.Source)):
		*node = firstprocess.Node{Kind: firstprocess.Program, Path: Self}
	case node.Tree == 0 && !reachable(node.Source):
		return fmt.Errorf("cannot open %s for the fence's user: %w; run as an ordinary user, or give root CAP_SYS_ADMIN (in Docker, --cap-add SYS_ADMIN)", node.Source, err)
	}
	return nil
}

// refuseSetID guards a folder that is lent for writing. The filter stops new
// setuid files, but a write through mmap would keep an old one's bits.
func refuseSetID(path string) error {
	err := walk(path, func(_ int, name string, st *unix.Stat_t) error {
		if isSetID(st) {
			return fmt.Errorf("it holds the setuid or setgid file %q; move that out or chmod ug-s it", name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot make %s writable: %w", path, err)
	}
	return nil
}
