package cluster

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestUnpackRefusesAllButPlainFilesWithinBounds(t *testing.T) {
	file := func(name string, size int64) *tar.Header { return &tar.Header{Name: name, Size: size} }
	for _, c := range []struct {
		want    string
		entries []*tar.Header
	}{
		{"<nil>", []*tar.Header{{Name: "d", Typeflag: tar.TypeDir}, file("d/a", 600), file("b", 400)}},
		{"too large", []*tar.Header{file("a", 600), file("b", 401)}},
		{"too large", []*tar.Header{file("a", 0), file("b", 0), file("c", 0), file("d", 0)}},
		{`holds "../a"`, []*tar.Header{file("../a", 1)}},
		{`holds "/a"`, []*tar.Header{file("/a", 1)}},
		{`holds "d/../a"`, []*tar.Header{file("d/../a", 1)}},
		{"neither a file nor a folder", []*tar.Header{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."}}},
		{"neither a file nor a folder", []*tar.Header{file("a", 1), {Name: "b", Typeflag: tar.TypeLink, Linkname: "a"}}},
		{"neither a file nor a folder", []*tar.Header{{Name: "a", Typeflag: tar.TypeFifo}}},
		{"cannot be unpacked", []*tar.Header{file("a", 1), file("a", 1)}},
	} {
		var packed bytes.Buffer
		err := compress(&packed, func(w io.Writer) error {
			archive := tar.NewWriter(w)
			for _, h := range c.entries {
				sure(0, archive.WriteHeader(h))
				sure(archive.Write(make([]byte, h.Size)))
			}
			return archive.Close()
		})
		top := t.TempDir()
		sure(0, errors.Join(err, os.Mkdir(top+"/in", 0o755)))
		err = unpack(&packed, top+"/in", bounds{bytes: 1000, entries: 3})
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.As(err, new(breach)) != (err != nil) || len(sure(os.ReadDir(top))) != 1 {
			t.Errorf("%s: got %v, want %s", c.entries[0].Name, err, c.want)
		}
	}
	if err := unpack(strings.NewReader("not an archive"), t.TempDir(), trusted); !errors.As(err, new(breach)) {
		t.Errorf("got %v", err)
	}
}
