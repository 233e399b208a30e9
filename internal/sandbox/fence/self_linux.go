package fence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

const selfExe = "/proc/self/exe"

// selfNode mounts the running binary, or copies it if its file has since been
// replaced or removed, as a rebuild during a long run does.
func selfNode() firstprocess.Node {
	if path, err := os.Executable(); err == nil && sameFile(path, selfExe) {
		return firstprocess.Node{Kind: firstprocess.Bind, Path: Self, Source: path}
	}
	return firstprocess.Node{Kind: firstprocess.Program, Path: Self}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// selfIsPublic reports whether every user may read and run the binary.
func selfIsPublic() bool {
	info, err := os.Stat(selfExe)
	return err == nil && info.Mode()&0o005 == 0o005
}

// publicSelf returns a sealed copy of the binary that every user may run. It
// stays open for the life of the process.
var publicSelf = sync.OnceValues(func() (*os.File, error) {
	binary, err := os.Open(selfExe)
	if err != nil {
		return nil, err
	}
	defer release(binary)
	fd, err := unix.MemfdCreate("cavesson", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	memory := os.NewFile(uintptr(fd), "cavesson")
	defer release(memory)
	_, copyErr := io.Copy(memory, binary)
	_, sealErr := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	if err := errors.Join(copyErr, sealErr); err != nil {
		return nil, err
	}
	return os.Open(descriptorPath(fd)) // a file that is open for writing cannot be run
})

func descriptorPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
