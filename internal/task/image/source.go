package image

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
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

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

func openRegistry(ctx context.Context, src source) (v1.Image, error) {
	client := remote.DefaultTransport.(*http.Transport).Clone()
	client.ResponseHeaderTimeout = time.Minute
	img, err := remote.Image(src.ref, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithTransport(client),
		remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err == nil {
		_, err = img.RawConfigFile()
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return nil, unavailable("the registry refuses it: %w; check the name, and log in with docker login if it is private", err)
	} else if err != nil {
		return nil, unavailable("cannot pull it: %w", err)
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		if len(layer.URLs) > 0 {
			return nil, unavailable("layer %s is kept outside its registry, and is not fetched from there", layer.Digest)
		}
	}
	return img, nil
}

// A countedLayer is a registry's layer whose bytes are counted as they arrive.
type countedLayer struct {
	partial.CompressedLayer
	count io.Writer
}

func (d countedLayer) Compressed() (io.ReadCloser, error) {
	body, err := d.CompressedLayer.Compressed()
	if err != nil {
		return nil, unavailable("cannot pull it: %w", err)
	}
	return downloadBody{body, d.count}, nil
}

type downloadBody struct {
	io.ReadCloser
	count io.Writer
}

func (d downloadBody) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	_, _ = d.count.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		err = unavailable("the pull broke off: %w", err)
	}
	return n, err
}

const maxNesting = 4

func openLayout(src source) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(src.path)
	for tag, depth := src.tag, 0; err == nil && depth < maxNesting; tag, depth = "", depth+1 {
		var found v1.Descriptor
		if found, err = chooseManifest(index, tag); err != nil {
			break
		}
		if !found.MediaType.IsIndex() {
			return checkedImage(index, found.Digest)
		}
		if index, err = index.ImageIndex(found.Digest); err == nil {
			err = verify(index.RawManifest, found.Digest)
		}
	}
	if err == nil {
		err = errors.New("its indexes nest too deeply")
	}
	return nil, err
}

// chooseManifest returns an index's one entry for a tag and this machine.
func chooseManifest(index v1.ImageIndex, tag string) (v1.Descriptor, error) {
	list, err := index.IndexManifest()
	if err != nil {
		return v1.Descriptor{}, err
	}
	var tags []string
	var tagged []v1.Descriptor
	for _, d := range list.Manifests {
		own := d.Annotations["org.opencontainers.image.ref.name"]
		if own != "" {
			tags = append(tags, own)
		}
		if tag == "" || sameName(tag, own) || sameName(tag, d.Annotations["io.containerd.image.name"]) {
			tagged = append(tagged, d)
		}
	}
	fit := slices.DeleteFunc(slices.Clone(tagged), func(d v1.Descriptor) bool { return d.Platform != nil && !d.Platform.Satisfies(platform) })
	switch {
	case len(tagged) == 0:
		return v1.Descriptor{}, fmt.Errorf("the layout has no such image; its tags are %q", tags)
	case len(fit) == 0:
		return v1.Descriptor{}, unavailable("the layout has no image for %s", platform)
	case slices.ContainsFunc(fit, func(d v1.Descriptor) bool { return d.Digest != fit[0].Digest }):
		return v1.Descriptor{}, fmt.Errorf("the layout has several images; write oci:FOLDER:TAG with one of %q", tags)
	}
	return fit[0], nil
}

func checkedImage(index v1.ImageIndex, id v1.Hash) (v1.Image, error) {
	img, err := index.Image(id)
	if err != nil {
		return nil, err
	}
	if err := verify(img.RawManifest, id); err != nil {
		return nil, err
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	return img, verify(img.RawConfigFile, manifest.Config.Digest)
}

func verify(read func() ([]byte, error), want v1.Hash) error {
	data, err := read()
	if err == nil && digest.Bytes(data) != want.String() {
		return errDamaged(want)
	}
	return err
}

func errDamaged(part v1.Hash) error {
	return fmt.Errorf("its part %s does not match that digest; copy or push the image again", part)
}

// openArchive reads the output of docker save. Each layer is sought from the start, so a gzipped one goes to work first.
func openArchive(ctx context.Context, src source, work string) (v1.Image, error) {
	var tag *name.Tag
	if src.tag != "" {
		parsed, err := name.NewTag(src.tag)
		if err != nil {
			return nil, err
		}
		tag = &parsed
	}
	f, err := os.Open(src.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	path, left := src.path, limits.bytes
	if unzipped, err := gzip.NewReader(f); err == nil {
		path = filepath.Join(work, "archive.tar")
		if err := writeFrom(path, limitedReader{unzipped, ctx, &left}); err != nil {
			return nil, err
		}
	}
	img, err := tarball.ImageFromPath(path, tag)
	if err != nil {
		return nil, fmt.Errorf("%w; name what docker save wrote, as docker-archive:FILE:NAME:TAG if it holds several images", err)
	}
	return img, nil
}

func writeFrom(path string, r io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	return errors.Join(err, f.Close())
}
