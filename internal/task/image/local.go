package image

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

const maxNesting = 4

func openLayout(src source) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(src.path)
	for tag, depth := src.tag, 0; err == nil && depth < maxNesting; tag, depth = "", depth+1 {
		var found v1.Descriptor
		if found, err = choose(index, tag); err != nil {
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

// choose returns an index's one entry for a tag and this machine.
func choose(index v1.ImageIndex, tag string) (v1.Descriptor, error) {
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
		return damaged(want)
	}
	return err
}

func damaged(part v1.Hash) error {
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
		if err := save(path, guarded{unzipped, ctx, &left}); err != nil {
			return nil, err
		}
	}
	img, err := tarball.ImageFromPath(path, tag)
	if err != nil {
		return nil, fmt.Errorf("%w; name what docker save wrote, as docker-archive:FILE:NAME:TAG if it holds several images", err)
	}
	return img, nil
}

func save(path string, r io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	return errors.Join(err, f.Close())
}
