package replycache

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

func (s *Cache) path(k key) string {
	return filepath.Join(s.dir, fmt.Sprintf("%x", k[:1]), fmt.Sprintf("%x", k[1:]))
}

// read takes a file that is cut or damaged for none.
func (s *Cache) read(k key) *Reply {
	file, err := os.Open(s.path(k))
	if err != nil {
		return nil
	}
	defer file.Close()
	r := new(Reply)
	if packed, err := gzip.NewReader(file); err != nil || gob.NewDecoder(packed).Decode(r) != nil || !ends(packed) {
		return nil
	}
	return r
}

// ends reads on to the checksum.
func ends(packed *gzip.Reader) bool {
	n, err := io.Copy(io.Discard, packed)
	return n == 0 && err == nil
}

func (s *Cache) write(k key, r *Reply) error {
	var data bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(packed).Encode(r), packed.Close()); err != nil {
		return err
	}
	return files.Save(s.path(k), data.Bytes())
}
