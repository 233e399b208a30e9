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
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// LayerDigest returns an identity for one of an image's Layers that is the same on every machine.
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
	archive, firstNames := tar.NewWriter(w), map[workspace.Inode]string{}
	err := filepath.WalkDir(layer, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == layer {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path) // target is empty for anything but a link
		h, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		h.Name, h.Format = path[len(layer)+1:], tar.FormatPAX
		h.Uid, h.Gid, h.Uname, h.Gname = 0, 0, "", ""
		if id, shared := workspace.SharedInode(info); shared && info.Mode().IsRegular() {
			if firstNames[id] == "" {
				firstNames[id] = h.Name
			} else {
				h.Typeflag, h.Linkname, h.Size = tar.TypeLink, firstNames[id], 0
			}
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

// Layer returns the local folder for another machine's layer with this LayerDigest. Unless the layer is cached, it calls fetch,
// which must pass the layer's tar to read.
func (s *Store) Layer(ctx context.Context, id string, fetch func(read func(io.Reader) error) error) (string, error) {
	e, err := s.byContent(ctx, "copy "+id, func(dir string) (*entry, error) {
		size, err := unpackLayers(ctx, filepath.Join(dir, rootfs), fetch)
		return &entry{About: cache.About{Name: "a layer from a coordinator", Bytes: size}, Digest: id}, err
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(e.dir, rootfs), nil
}
