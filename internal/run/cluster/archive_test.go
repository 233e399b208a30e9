package cluster

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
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
				must(0, archive.WriteHeader(h))
				must(archive.Write(make([]byte, h.Size)))
			}
			return archive.Close()
		})
		top := t.TempDir()
		must(0, errors.Join(err, os.Mkdir(top+"/in", 0o755)))
		err = unpack(decompress(&packed), top+"/in", archiveLimits{bytes: 1000, entries: 3})
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.As(err, new(violation)) != (err != nil) || len(must(os.ReadDir(top))) != 1 {
			t.Errorf("%s: got %v, want %s", c.entries[0].Name, err, c.want)
		}
	}
	if err := unpack(decompress(strings.NewReader("not an archive")), t.TempDir(), trustedLimits); !errors.As(err, new(violation)) {
		t.Errorf("got %v", err)
	}
}

// A folder cannot be renamed over one that holds files, so this takes the same path as a move between two disks.
func TestMoveAllCopiesWhatItCannotRename(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	must(0, files.Tree{"changes/sub/new": []byte("new"), "log": []byte("log")}.Write(from))
	must(0, files.Tree{"changes/old": []byte("old")}.Write(to))
	if err := moveAll(from, to); err != nil {
		t.Fatal(err)
	}
	want := files.Tree{"changes/sub/new": []byte("new"), "log": []byte("log")}
	if got := must(files.ReadTree(os.DirFS(to), ".")); got.Digest() != want.Digest() {
		t.Errorf("got %q", got)
	}
}

func TestPipeFailsIfEitherEndDoes(t *testing.T) {
	failure := errors.New("failure")
	failsLast := func(w io.Writer) error {
		_, err := w.Write([]byte("unread"))
		return errors.Join(err, failure)
	}
	if err := pipe(failsLast, func(io.Reader) error { return nil }); !errors.Is(err, failure) {
		t.Errorf("with a writer that fails after the reader has ended: got %v", err)
	}
	endless := func(w io.Writer) error {
		_, err := io.Copy(w, rand.Reader)
		return err
	}
	if err := pipe(endless, func(io.Reader) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("with a reader that fails: got %v", err)
	}
}
