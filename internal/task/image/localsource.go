package image

import (
	"path/filepath"
	"strings"
)

// LocalSource reports whether an image's source is a file or a folder, when its paths count from dir. If so, it splits
// the source into any scheme, such as "oci:", and the rest, which starts with the path.
func LocalSource(source, dir string) (scheme, rest string, local bool) {
	for _, scheme := range []string{"oci:", "docker-archive:"} {
		if rest, ok := strings.CutPrefix(source, scheme); ok {
			return scheme, rest, true
		}
	}
	return "", source, isPath(source, filepath.Join(dir, source))
}
