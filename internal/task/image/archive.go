package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const archiveFile = "image.tar"

func baseTag(id string) string { return "localhost/cavesson-base:" + strings.TrimPrefix(id, "sha256:") }

// archive stores an image as docker save would. A flattened one would not do for a build: it has lost its owners.
func (s *Store) archive(ctx context.Context, img *opened, dir string) (*entry, error) {
	img.src.label += " as a base for builds" // the same image may be fetched flattened too
	out, err := os.Create(filepath.Join(dir, archiveFile))
	if err != nil {
		return nil, err
	}
	defer out.Close()
	w, total := tar.NewWriter(out), int64(0)
	add := func(name string, content io.Reader) error {
		spool, err := os.Create(filepath.Join(dir, "spool")) // a tar needs the size first
		if err != nil {
			return err
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
		size, err := io.Copy(spool, content)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
			return err
		}
		_, err = io.Copy(w, io.NewSectionReader(spool, 0, size))
		total += size
		return err
	}
	about := tarball.Descriptor{Config: strings.TrimPrefix(img.digest, "sha256:") + ".json", RepoTags: []string{baseTag(img.digest)}}
	if err := s.eachLayer(ctx, img, func(r io.Reader) error {
		about.Layers = append(about.Layers, fmt.Sprintf("%d.tar", len(about.Layers)))
		return add(about.Layers[len(about.Layers)-1], r)
	}); err != nil {
		return nil, err
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(tarball.Manifest{about})
	if err != nil {
		return nil, err
	}
	if err := add(about.Config, bytes.NewReader(config)); err != nil {
		return nil, err
	}
	if err := add("manifest.json", bytes.NewReader(manifest)); err != nil {
		return nil, err
	}
	return img.entry(total), errors.Join(w.Close(), out.Close())
}
