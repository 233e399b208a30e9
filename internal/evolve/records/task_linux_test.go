package records

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// load adds these files to a small task in dir, and returns its public side.
func load(t *testing.T, dir string, tree files.Tree) *Task {
	must(0, files.Tree{"task.toml": nil, "instruction.md": []byte("Do it."), "tests/test.sh": []byte("true")}.Write(dir))
	must(0, tree.Write(dir))
	loaded, store := must(task.Load(dir)), &image.Store{Dir: t.TempDir()}
	t.Cleanup(func() {
		must(0, store.Close())
		must(0, files.RemoveAll(store.Dir))
	})
	return NewTask(loaded, must(rootfs.Finder{Store: store}.Find(t.Context(), loaded)).Agent)
}

func copied(t *Task, maxBytes int64, words ...string) string {
	names := slices.Sorted(maps.Keys(t.publicFiles(maxBytes, words)))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "files/") }), " ")
}

func TestAWorkspaceIsCopiedWithinItsLimitAndWithoutLinks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(0, os.Mkdir(dir+"/environment", 0o755))
	must(0, os.Symlink("a", dir+"/environment/link"))
	public := load(t, dir, files.Tree{
		"environment/a/deep.txt": []byte("12345"), "environment/top.txt": []byte("12345"), "environment/binary": {0, 1},
	})
	if all, some := copied(public, 100), copied(public, 7); all != "files/a/deep.txt files/top.txt" || some != "files/top.txt" {
		t.Errorf("got %q, and %q", all, some)
	}
	if got := copied(public, 7, "cat", "../../"+dir+"/tests/test.sh", "./a/deep.txt"); got != "files/a/deep.txt" {
		t.Errorf("with a file that the agent named: got %q", got)
	}
	expect(t, string(public.publicFiles(7, nil)["files.txt"]), `"link": a link`, `"a/deep.txt": 5 bytes, not copied`)
	if public.find("/app/link/deep.txt").Exists || public.find("/usr/bin/env").Exists {
		t.Error("it follows a link, or leaves the workspace")
	}
}

func TestOnlyWhatTheAgentCanReadOfAnImageIsCopied(t *testing.T) {
	imagetest.Anonymous(t)
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for name, mode := range map[string]int64{"bin/sh": 0o755, "app/open": 0o644, "app/roots": 0o600, "app/closed/inner": 0o644} {
		must(0, w.WriteHeader(&tar.Header{Name: name, Mode: mode}))
	}
	must(0, w.WriteHeader(&tar.Header{Name: "app/closed/", Mode: 0o700, Typeflag: tar.TypeDir}))
	must(0, w.WriteHeader(&tar.Header{Name: "app/to-the-host", Linkname: "/etc/passwd", Typeflag: tar.TypeSymlink}))
	must(0, w.Close())
	registry := imagetest.Registry(t)
	for i, c := range []struct {
		config v1.Config
		want   string
	}{
		{v1.Config{WorkingDir: "/app"}, "files/closed/inner files/given files/open files/roots"},
		{v1.Config{WorkingDir: "/app", User: "1000"}, "files/given files/open"},
		{v1.Config{WorkingDir: "/app", Entrypoint: []string{"/bin/sh"}}, ""}, // It could remove any file before the agent starts.
	} {
		base := imagetest.Push(t, registry, fmt.Sprint("base", i), imagetest.New(t, c.config, layer.Bytes()))
		public := load(t, t.TempDir(), files.Tree{
			"environment/Dockerfile": []byte("FROM " + base + "\nCOPY given /app/\n"), "environment/given": nil, "environment/only-in-the-context": nil,
		})
		if got := copied(public, 100, "roots", "closed/inner", "to-the-host"); got != c.want {
			t.Errorf("%+v: got %q", c.config, got)
		}
	}
}

func TestWhatAnEpisodeChanged(t *testing.T) {
	t.Parallel()
	dir, work, out := t.TempDir(), t.TempDir(), t.TempDir()
	public := load(t, dir, files.Tree{"environment/main.py": []byte("one\ntwo\n"), "environment/old": nil})
	must(0, files.Tree{
		"main.py": []byte("one\n[deleted \"x\"]\n"), "long\n[forged]": bytes.Repeat([]byte("line\n"), 1<<19), "__pycache__/a": nil, "closed/log": []byte("private"),
	}.Write(work))
	must(0, os.Symlink(filepath.Join(dir, "tests/test.sh"), work+"/link"))
	must(0, os.Chmod(work+"/closed", 0o700))
	must(workspace.Capture(t.Context(), work, public.root.Manifest, workspace.Options{}, out))
	got := public.changesText(out)
	expect(t, got, "|  one\n| -two\n| +[deleted \"x\"]\n", `[deleted "/app/old"]`, `[wrote "/app/long\n[forged]"`, `[made "/app/link", a link to`, "| private")
	if !strings.HasPrefix(got, `[changed "/app/main.py"`) || len(got) > 2*maxFileDiffBytes || strings.Contains(got, "pycache") || strings.Contains(got, "| true") {
		t.Errorf("got %s", got)
	}
	public.uids = []int{12345} // Now the closed folder is another user's, as if a service had made it.
	if got := public.changesText(out); strings.Contains(got, "closed") {
		t.Errorf("got %s", got)
	}
}
