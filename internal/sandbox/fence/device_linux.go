package fence

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// devices are taken from the host's /dev, by both back ends.
var devices = []struct {
	name         string
	major, minor uint32
}{{"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}}

// checkDevices refuses a damaged /dev. A plain file in the place of null, say,
// would show every fence what the host and other fences have thrown away.
func checkDevices(dir string) error {
	for _, d := range devices {
		var st unix.Stat_t
		path := filepath.Join(dir, d.name)
		if unix.Stat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFCHR || st.Rdev != unix.Mkdev(d.major, d.minor) {
			return fmt.Errorf("%s is not the character device %d:%d; as root, remove it and run `mknod -m 666 %[1]s c %[2]d %[3]d`", path, d.major, d.minor)
		}
	}
	return nil
}
