package workspace

import (
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

const formatVersion = 1

// index is the form of changes.json.
type index struct {
	Version int      `json:"version"`
	Layer   bool     `json:"layer,omitempty"`
	Final   Text     `json:"final"`
	Entries []Change `json:"entries"`
	Deleted []Text   `json:"deleted,omitempty"`
	Skipped []Text   `json:"skipped,omitempty"`
}

func (c Changes) marshal() ([]byte, error) {
	data, err := encode(index{formatVersion, c.Layer, Text(c.Final), c.Entries, c.Deleted, c.Skipped})
	if len(data) > maxIndex {
		return nil, errIndexTooLarge
	}
	return data, err
}

func readIndex(out string) ([]byte, error) {
	root, err := os.OpenRoot(out)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	f, err := openRegular(root, IndexName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > maxIndex {
		return nil, errIndexTooLarge
	}
	return io.ReadAll(io.LimitReader(f, maxIndex))
}

// storeIndex comes last and is all or nothing, so that it marks a whole change set.
func (c *Changes) storeIndex(name string) error {
	data, err := c.marshal()
	if err != nil {
		return err
	}
	return files.Save(name, data)
}
