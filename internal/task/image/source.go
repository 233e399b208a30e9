package image

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// A source is where an image comes from: a registry, or else a layout or an archive.
type source struct {
	label  string // as it was written
	ref    name.Reference
	path   string
	layout bool
	tag    string
	// key stays the same for as long as the source need not be read again.
	key string
}

// locate finds the source of an image's name. A path counts from base.
func (s *Store) locate(image, base string, wildcard bool) (source, error) {
	names := slices.Sorted(maps.Keys(s.Replace))
	if i := slices.IndexFunc(names, func(n string) bool { return sameName(n, image) }); i >= 0 {
		s.used.Store(names[i], true)
		return parseSource(s.Replace[names[i]], "")
	}
	if other, ok := s.Replace["*"]; ok && wildcard {
		s.used.Store("*", true)
		return parseSource(other, "")
	}
	return parseSource(image, base)
}

// Unused returns the names in Replace that no image so far has had.
func (s *Store) Unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Replace)), func(n string) bool { _, used := s.used.Load(n); return used })
}

func sameName(a, b string) bool {
	x, errA := name.ParseReference(a)
	y, errB := name.ParseReference(b)
	return a == b || errA == nil && errB == nil && x.Name() == y.Name()
}

func parseSource(text, base string) (source, error) {
	at := func(path string) string {
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
		if abs, err := filepath.Abs(path); err == nil {
			return abs
		}
		return path
	}
	rest, layout := strings.CutPrefix(text, "oci:")
	rest, archive := strings.CutPrefix(rest, "docker-archive:")
	if !layout && !archive && !isPath(text, at(text)) {
		ref, err := name.ParseReference(strings.TrimPrefix(text, "docker://"))
		if err != nil {
			return source{}, fmt.Errorf("%q is not an image; write NAME[:TAG] in lower case, oci:FOLDER[:TAG] or docker-archive:FILE", text)
		}
		return source{label: text, ref: ref, key: "registry " + ref.Name()}, nil
	}
	src := source{label: text, path: at(rest)}
	if _, err := os.Stat(src.path); err != nil {
		rest, src.tag, _ = strings.Cut(rest, ":")
		src.path = at(rest)
	}
	info, err := os.Stat(src.path)
	if src.layout = err == nil && info.IsDir(); src.layout {
		info, err = os.Stat(filepath.Join(src.path, "index.json"))
	}
	if err != nil {
		return source{}, unavailable("image %s: %w", text, err)
	} else if !info.Mode().IsRegular() {
		return source{}, fmt.Errorf("image %s is not a regular file; name an OCI layout or the output of docker save", text)
	}
	src.key = fmt.Sprintf("file %q %q %d %d", src.path, src.tag, info.Size(), info.ModTime().UnixNano())
	return src, nil
}

func isPath(text, path string) bool {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return true
	}
	if _, err := os.Stat(filepath.Join(path, "index.json")); err == nil {
		return true
	}
	return filepath.IsAbs(text) || strings.HasPrefix(text, ".") ||
		!strings.Contains(text, ":") && slices.Contains([]string{".tar", ".gz", ".tgz"}, filepath.Ext(text))
}
