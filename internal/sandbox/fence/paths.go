package fence

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// systemFolders are shown from the host, where they exist.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// CheckTarget says why target cannot be a workspace inside, or returns nil.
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

// checkPath says why nothing at all can be put at target.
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
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path // Join would cancel "link/.."
	}
	return filepath.EvalSymlinks(path)
}
