package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

// LayerDigest identifies one of an image's Layers, on any machine.
func LayerDigest(layer string) (string, error) {
	var e entry
	dir := filepath.Dir(layer)
	about, err := os.ReadFile(filepath.Join(dir, cache.AboutFile))
	if err == nil {
		err = json.Unmarshal(about, &e)
	}
	return digest.Of("layer", filepath.Base(dir), e.Digest), err
}

// WriteLayer writes one of an image's Layers as a tar, for another machine's [Store.Layer].
func WriteLayer(w io.Writer, layer string) error {
	archive, firstNames := tar.NewWriter(w), map[uint64]string{}
	err := filepath.WalkDir(layer, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == layer {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path) // most are no links
		h, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		h.Name, h.Uid, h.Gid, h.Uname, h.Gname, h.Format = path[len(layer)+1:], 0, 0, "", "", tar.FormatPAX
		if id, shared := sharedInode(info); shared && firstNames[id] != "" {
			h.Typeflag, h.Linkname, h.Size = tar.TypeLink, firstNames[id], 0
		} else if shared {
			firstNames[id] = h.Name
		}
		if err := archive.WriteHeader(h); err != nil || h.Size == 0 {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, file)
		return errors.Join(err, file.Close())
	})
	return errors.Join(err, archive.Close())
}

// Layer returns the folder of another machine's layer. Unless that is cached, fetch must pass its tar to read.
func (s *Store) Layer(ctx context.Context, id string, fetch func(read func(io.Reader) error) error) (string, error) {
	e, err := s.byContent(ctx, "copy "+id, func(dir string) (*entry, error) {
		t, err := newTree(filepath.Join(dir, rootfs))
		if err != nil {
			return nil, err
		}
		defer t.close()
		if err := fetch(func(r io.Reader) error { return t.apply(ctx, r) }); err != nil {
			return nil, err
		}
		bytes, err := t.finish(t.top)
		return &entry{About: cache.About{Name: "a layer from a coordinator", Bytes: bytes}, Digest: id}, err
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(e.dir, rootfs), nil
}
