package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symbolic links one path may lead through, as in Linux.
const maxLinks = 40

// Resolve returns the absolute path, free of symbolic links, that name will lead to once its missing folders are made.
// Unlike [filepath.EvalSymlinks], it accepts a path that does not exist or cannot be read, and follows a dangling link.
func Resolve(name string) (string, error) {
	rest, err := Abs(name)
	if err != nil {
		return "", err
	}
	var resolved, part string
	for links := 0; rest != ""; {
		if filepath.IsAbs(rest) {
			volume := filepath.VolumeName(rest)
			resolved = volume + string(filepath.Separator)
			rest = rest[len(volume):]
		}
		part, rest, _ = strings.Cut(filepath.ToSlash(rest), "/")
		rest = strings.TrimLeft(rest, "/")
		next := filepath.Join(resolved, part)
		target, err := os.Readlink(next)
		if isNoLink(err) {
			resolved = next
			continue
		}
		if err != nil {
			return "", err
		}
		links++
		if links > maxLinks {
			return "", errors.New("its links go round in a circle")
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

// isNoLink reports whether an error of [os.Readlink] says that the file is missing, out of our reach or of another kind.
func isNoLink(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EINVAL)
}

// Abs is [filepath.Abs] without the cleaning, which would cancel "link/.." although the system follows the link first.
func Abs(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	cwd, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return cwd + string(filepath.Separator) + name, nil
}

// Same reports whether both paths exist and lead to the same file or folder.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Exists reports whether anything has this name, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
