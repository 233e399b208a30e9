package fence

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
)

// spareIDs are the host ids that root's fences may run as, in order of choice.
// The first lies above the ranges that accounts, subuids and systemd's
// containers use. The second is for containers that have only 65,536.
var spareIDs = []int{2_000_007_411, 65533}

// user is who the fence's processes are to the host.
type user struct {
	uid, gid int
	spare    bool // not our own ids, because we are root
}

var hostUser = sync.OnceValues(func() (user, error) {
	if os.Geteuid() != 0 {
		return user{uid: os.Geteuid(), gid: os.Getegid()}, nil
	}
	uids, uidErr := os.ReadFile("/proc/self/uid_map")
	gids, gidErr := os.ReadFile("/proc/self/gid_map")
	if err := errors.Join(uidErr, gidErr); err != nil {
		return user{}, fmt.Errorf("%w; the fence needs /proc, and a kernel with user namespaces", err)
	}
	return spareUser(string(uids), string(gids))
})

// spareUser never settles for root: even without capabilities it owns the
// host's files.
func spareUser(uidMap, gidMap string) (user, error) {
	for _, id := range spareIDs {
		if covers(uidMap, id) && covers(gidMap, id) {
			return user{uid: id, gid: id, spare: true}, nil
		}
	}
	return user{}, errors.New("root has no spare user id here; run as an ordinary user, or give this container 65,536 ids")
}

func covers(idMap string, id int) bool {
	for line := range strings.Lines(idMap) {
		var inside, outside, count int64
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil && inside <= int64(id) && int64(id) < inside+count {
			return true
		}
	}
	return false
}
