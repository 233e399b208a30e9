package fence

import (
	"errors"
	"os"
	"path/filepath"
)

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
