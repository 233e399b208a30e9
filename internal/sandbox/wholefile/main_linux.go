package wholefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"syscall"

	"github.com/cavesson-dev/cavesson/internal/base/exit"
)

// init runs the program and exits, if the process was started under [Name]. cmd/cavesson/roles.go lists all such roles.
func init() {
	if len(os.Args) != 4 || os.Args[0] != Name {
		return
	}
	verb, name, option := os.Args[1], os.Args[2], os.Args[3]
	var err error
	if verb == verbWrite {
		err = write(name, option == "true")
	} else {
		limit, _ := strconv.ParseInt(option, 10, 64) // [ReadArgs] wrote it
		err = read(name, limit)
	}
	if err == nil {
		exit.Success()
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err // the caller knows the path
	}
	_, _ = os.Stderr.WriteString(err.Error())
	switch {
	case errors.Is(err, errTooLarge):
		os.Exit(ExitTooLarge)
	case verb == verbRead && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)):
		os.Exit(ExitNotFound)
	}
	os.Exit(ExitRefused)
}

var errTooLarge = errors.New("it is too large")

func read(name string, limit int64) error {
	file, info, err := openRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.Size() > limit {
		return errTooLarge
	}
	// The size is not to be trusted: the file may be growing, and those in /proc claim to be empty.
	n, err := io.Copy(os.Stdout, io.LimitReader(file, limit+1))
	if n > limit {
		return errTooLarge
	}
	return err
}

// write writes in place, as a shell's > does. So it follows links, and a file that exists keeps its owner and its mode.
func write(name string, executable bool) error {
	folder, base := path.Split(name) // not cleaned, since .. after a link is for the kernel to resolve
	if base == "" {
		return errors.New("the path ends in a slash; name a file")
	}
	if folder != "" {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return err
		}
	}
	file, info, err := openRegular(name, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	return errors.Join(fill(file, info.Mode(), executable), file.Close())
}

// fill sets the mode first, so that a file whose mode the user may not change keeps its content.
func fill(file *os.File, mode fs.FileMode, executable bool) error {
	if wanted := mode | mode&0o444>>2 | 0o100; executable && wanted != mode { // whoever may read it may run it
		if err := file.Chmod(wanted); err != nil {
			return err
		}
	}
	if err := file.Truncate(0); err != nil {
		return err
	}
	_, err := io.Copy(file, os.Stdin)
	return err
}

// openRegular opens a regular file, and nothing else. It looks before it opens, since opening a pipe or a device can itself have an
// effect, and again afterwards, since another process may have swapped the file.
func openRegular(name string, flags int) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, nil, notRegular(info.Mode())
	}
	file, err := os.OpenFile(name, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(info.Mode())
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func notRegular(mode fs.FileMode) error {
	kind := "a device"
	switch mode.Type() {
	case fs.ModeDir:
		kind = "a folder"
	case fs.ModeNamedPipe:
		kind = "a pipe"
	case fs.ModeSocket:
		kind = "a socket"
	}
	return errors.New("it is " + kind + "; name a regular file")
}
