package fence

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// systemFolders are the host's folders that a fence shows read-only, if they exist.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// CheckTarget returns an error if a workspace cannot be mounted at target, because the fence needs that path itself.
func CheckTarget(target string) error {
	if err := checkPath(target); err != nil {
		return err
	}
	target = path.Clean(target)
	for _, own := range []string{"/etc", path.Dir(Self)} {
		if within(target, own) || within(own, target) {
			return reserved(target, own)
		}
	}
	if target == path.Dir(Home) {
		return reserved(target, Home)
	}
	if slices.Contains(systemFolders, target) || slices.Contains(systemFolders, strings.TrimPrefix(target, "/usr")) {
		return reserved(target, target)
	}
	return nil
}

// checkPath returns an error if nothing at all may be mounted or created at target.
func checkPath(target string) error {
	if !path.IsAbs(target) || strings.ContainsRune(target, 0) {
		return fmt.Errorf("%q is not an absolute path; use one such as /app", target)
	}
	target = path.Clean(target)
	if target == "/" {
		return reserved(target, "root")
	}
	for _, own := range []string{"/proc", "/dev", "/sys"} {
		if within(target, own) {
			return reserved(target, own)
		}
	}
	return nil
}

func reserved(target, own string) error {
	return fmt.Errorf("%s clashes with the fence's own %s; use a path such as /app", target, own)
}

// within reports whether the clean path p is dir or lies below it.
func within(p, dir string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

// hostPath returns the absolute path, free of links, of something that exists.
func hostPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	path, err := files.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
