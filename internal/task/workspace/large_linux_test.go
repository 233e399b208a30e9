package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// rebuild stores the agent's tree, checks that ordinary tools can read what is stored, and applies it to a fresh copy.
func (f fixture) rebuild(t *testing.T) (Changes, string) {
	t.Helper()
	f.capture(t)
	must(t, filepath.WalkDir(f.out, func(_ string, _ fs.DirEntry, err error) error { return err }))
	c, err := Load(f.out)
	must(t, err)
	must(t, c.CheckFiles())
	rebuilt := f.fresh(t)
	must(t, c.Apply(bg, rebuilt))
	return c, rebuilt
}

// descend goes down a nest of folders of one name, and makes those that are missing.
func descend(t *testing.T, dir, name string, levels int, visit func(level int, folder *os.Root)) {
	t.Helper()
	folder, err := os.OpenRoot(dir)
	must(t, err)
	for level := range levels {
		_ = folder.Mkdir(name, 0o755)
		below, err := folder.OpenRoot(name)
		must(t, errors.Join(err, folder.Close()))
		folder = below
		visit(level, folder)
	}
	must(t, folder.Close())
}

func TestDeepFoldersAndLongPaths(t *testing.T) {
	t.Parallel()
	for name, levels := range map[string]int{"d": 300, strings.Repeat("n", 250): 40} {
		f := usualFixture(t)
		shell(t, f.work, "echo mine > .numbered") // the name under which long paths would be stored
		descend(t, f.work, name, levels, func(level int, folder *os.Root) {
			must(t, folder.WriteFile("z", fmt.Append(nil, level), 0o400))
			must(t, folder.Link("z", "zz"))
			must(t, folder.Symlink("z", "link"))
		})
		c, rebuilt := f.rebuild(t)
		same(t, 0, len(c.Skipped))
		shell(t, rebuilt, `[ $(cat .numbered) = mine ]`)
		descend(t, rebuilt, name, levels, func(level int, folder *os.Root) {
			for _, file := range []string{"zz", "link"} {
				data, err := folder.ReadFile(file)
				must(t, err)
				same(t, fmt.Sprint(level), string(data))
			}
		})
	}
}

func TestARunawayNestIsCutAndTheRestKept(t *testing.T) {
	t.Parallel()
	f := usualFixture(t)
	descend(t, shell(t, f.work, "echo kept > work"), strings.Repeat("n", 255), 100, func(int, *os.Root) {})
	c, rebuilt := f.rebuild(t)
	if len(c.Skipped) != 1 || len(c.Skipped[0]) <= maxPath {
		t.Errorf("%d paths were skipped", len(c.Skipped))
	}
	shell(t, rebuilt, `[ $(cat work) = kept ]`)
}

func TestASparseFileIsStoredAndRebuiltSparse(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{8 << 20, 4 << 40} {
		f := usualFixture(t)
		parts := map[int64]string{3: "first", size/2 - 2: "middle", size - 100_000: "last"}
		file, err := os.Create(filepath.Join(f.work, "disk.img"))
		must(t, err)
		for at, text := range parts {
			_, err := file.WriteAt([]byte(text), at)
			must(t, err)
		}
		must(t, errors.Join(file.Truncate(size), file.Close()))

		c, rebuilt := f.rebuild(t)
		e := c.Entries[1]
		head, err := c.Head(e, 9)
		must(t, err)
		same(t, "\x00\x00\x00first\x00", string(head))
		for _, path := range []string{filepath.Join(c.files, string(e.asStored().Path)), filepath.Join(rebuilt, "disk.img")} {
			var st unix.Stat_t
			must(t, unix.Stat(path, &st))
			if st.Blocks*512 > 1<<20 {
				t.Errorf("%s takes %d blocks", path, st.Blocks)
			}
		}
		file, err = os.Open(filepath.Join(rebuilt, "disk.img"))
		must(t, err)
		defer file.Close()
		info, err := file.Stat()
		must(t, err)
		same(t, size, info.Size())
		for at, text := range parts {
			got := make([]byte, len(text)+2)
			_, err := file.ReadAt(got, at-1)
			must(t, err)
			same(t, "\x00"+text+"\x00", string(got))
		}
	}
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptAtAnyPointStopsTheWorkAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := usualFixture(t)
	shell(t, f.work, `head -c 100000 /dev/urandom > d/large; chmod 0 d/large d`)
	untilDone := func(what string, least int, try func(context.Context) error) {
		for n := 0; ; n++ {
			err := try(&countdown{bg, n})
			if err == nil && n >= least {
				return
			}
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("%s, interrupted at its step %d: got %v", what, n, err)
			}
		}
	}
	var c Changes
	untilDone("Capture", 10, func(ctx context.Context) (err error) {
		c, err = Capture(ctx, f.work, f.base, Options{}, f.out) // this would fail if an interrupted try had left a change set
		info, _ := os.Lstat(filepath.Join(f.work, "d"))
		same(t, fs.ModeDir, info.Mode())
		return err
	})
	untilDone("Copy", 10, func(ctx context.Context) error { return CopyContext(ctx, f.src, tempDir(t), f.base) })
	untilDone("Apply", 10, func(ctx context.Context) error { return c.Apply(ctx, f.fresh(t)) })
	fresh := f.fresh(t)
	untilDone("Verify", 10, func(ctx context.Context) error { return Verify(ctx, fresh, f.base) })
}

func TestAFailedMoveLosesNothing(t *testing.T) {
	f := usualFixture(t)
	shell(t, f.work, `echo new > new`)
	f.capture(t)
	for name, try := range map[string]func() error{
		"the text is too long":        func() error { return Move(f.out, tempDir(t), strings.Repeat("x", maxFinal+1)) },
		"the folder is missing":       func() error { return Move(f.out, tempDir(t)+"/missing", "") },
		"the index cannot be written": func() error { return Move(f.out, shell(t, tempDir(t), "mkdir -p changes.json/x"), "") },
	} {
		if try() == nil {
			t.Fatalf("%s, and yet it moved", name)
		}
		c, err := Load(f.out)
		must(t, err)
		must(t, c.CheckFiles())
	}
}
