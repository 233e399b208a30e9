package checkpoint

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const testSecret = "made-up-secret-value"

// backends are those that the tests use for a workspace.
var backends = []string{fence.Native}

// tools do in a fence what a shell cannot. A script calls one as `tool NAME ARGUMENT...`.
var tools = map[string]func(args []string){
	"dump":    dump,
	"socket":  func(args []string) { check(unix.Mknod(args[0], unix.S_IFSOCK|0o750, 0)) },
	"xattr":   func(args []string) { check(unix.Setxattr(args[0], args[1], []byte(args[2]), 0)) },
	"unxattr": func(args []string) { check(unix.Removexattr(args[0], args[1])) },
	"reserve": func(args []string) { check(unix.Fallocate(must(unix.Open(args[0], unix.O_RDWR, 0)), 0, 0, 8<<20)) },
	"shm":     func([]string) { must(unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)) },
	"lookup":  func(args []string) { fmt.Println(net.LookupHost(args[0])) },
	"map": func(args []string) { // This reads first, after which tmpfs does not notice the write.
		page := must(unix.Mmap(must(unix.Open(args[0], unix.O_RDWR, 0)), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
		fmt.Println(page[0])
		page[0]++
	},
}

func TestMain(m *testing.M) {
	if os.Args[0] == fence.Self {
		tools[os.Args[1]](os.Args[2:])
		return
	}
	hostid.Enter()
	top := must(files.NewScratch())
	testImage.store.Dir = must(top.Make())
	m.Run()
	check(errors.Join(testImage.store.Close(), top.Close()))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// dump prints all that a program can learn of some trees, except what a checkpoint does not promise.
func dump(tops []string) {
	firstNames := map[[2]uint64]string{}
	var visit func(top, path string)
	visit = func(top, path string) {
		var st unix.Stat_t
		check(unix.Lstat(path, &st))
		fmt.Printf("%q %o %d:%d %v", path, st.Mode, st.Uid, st.Gid, st.Mtim)
		buffer := make([]byte, 4096)
		names := strings.Fields(strings.ReplaceAll(string(buffer[:must(unix.Llistxattr(path, buffer))]), "\x00", " "))
		for _, name := range slices.Sorted(slices.Values(names)) {
			fmt.Printf(" %s=%q", name, buffer[:must(unix.Lgetxattr(path, name, buffer))])
		}
		var disk unix.Statfs_t
		check(unix.Statfs(top, &disk))
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			id := [2]uint64{st.Dev, st.Ino}
			// Overlay may give each name of a file its own number. There, only a change set shows which names belong together.
			if firstNames[id] == "" && disk.Type != unix.OVERLAYFS_SUPER_MAGIC {
				firstNames[id] = path
			}
			target, _ := os.Readlink(path)
			var data []byte
			if st.Mode&unix.S_IFMT == unix.S_IFREG {
				data = must(os.ReadFile(path))
			}
			fmt.Printf(" %d names, first %q, %d MiB used, %q %x\n", st.Nlink, firstNames[id], st.Blocks>>11, target, sha256.Sum256(data))
			return
		}
		fmt.Println()
		names = must(must(os.Open(path)).Readdirnames(-1))
		if disk.Type != unix.TMPFS_MAGIC || strings.HasPrefix(path, "/app") {
			slices.Sort(names)
		}
		for _, name := range names {
			visit(top, path+"/"+name)
		}
	}
	for _, top := range tops {
		visit(top, top)
	}
}

// taskFiles are in /app at the start.
var taskFiles = []string{"keep", "edit", "gone", "dir/a", "dir/b", "dir/sub/c", "old/d", "swap/e"}

func onHost(t testing.TB, names ...string) *rootfs.RootFS {
	dir := t.TempDir()
	for _, name := range names {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	return &rootfs.RootFS{Workdir: "/app", Files: dir, Manifest: must(workspace.Scan(dir))}
}

// testImage is made by the first test that needs it, in a store that TestMain removes.
var testImage struct {
	once  sync.Once
	store image.Store
	image *image.Image
}

func inImage(t testing.TB) *rootfs.RootFS {
	testImage.once.Do(func() { testImage.image = newImage(t) })
	return &rootfs.RootFS{Workdir: "/app", Image: testImage.image}
}

func newImage(t testing.TB) *image.Image {
	var app bytes.Buffer
	w := tar.NewWriter(&app)
	for _, dir := range []string{"", "dir", "dir/sub", "old", "swap"} {
		check(w.WriteHeader(&tar.Header{Name: "app/" + dir, Typeflag: tar.TypeDir, Mode: 0o755}))
	}
	for _, name := range taskFiles {
		check(w.WriteHeader(&tar.Header{Name: "app/" + name, Mode: 0o644, Size: int64(len(name))}))
		must(w.Write([]byte(name)))
	}
	check(w.Close())
	dir := t.TempDir()
	check(must(layout.Write(dir, empty.Index)).AppendImage(imagetest.New(t, v1.Config{}, must(os.ReadFile(imagetest.Tiny(t))), app.Bytes())))
	return must(testImage.store.Get(t.Context(), &task.Image{Ref: "oci:" + dir}))
}

// scratch is like t.TempDir, for files of any mode.
func scratch(t testing.TB) string {
	top := must(files.NewScratch())
	t.Cleanup(func() { check(top.Close()) })
	return must(top.Make())
}

// A setting is what the fences of one test have in common.
type setting struct {
	root    *rootfs.RootFS
	config  sandbox.Config
	earlier workspace.Changes
	mounts  []fence.Mount
}

// everywhere runs a test on each back end and in an image.
func everywhere(t *testing.T, test func(*testing.T, setting)) {
	t.Parallel()
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			test(t, setting{root: onHost(t, taskFiles...), config: sandbox.Config{Backend: backend}})
		})
	}
	t.Run("image", func(t *testing.T) { test(t, setting{root: inImage(t)}) })
}

// A world is a fence that is being recorded.
type world struct {
	setting
	t        testing.TB
	copy     *rootfs.Copy
	fence    *sandbox.Fence
	recorder *Recorder
	dir      string
	opening  time.Duration // how long NewRecorder took
}

// start starts a world, from a checkpoint unless that is nil.
func (s setting) start(t testing.TB, from *Checkpoint) *world {
	w := &world{setting: s, t: t, dir: t.TempDir() + "/checkpoints"}
	w.copy = must(s.root.NewCopy(t.Context(), scratch(t), "", s.earlier))
	if from != nil {
		check(from.RestoreBeforeStart(t.Context(), w.copy))
	}
	spec := w.copy.Spec
	spec.Self, spec.Mounts = true, append(spec.Mounts, s.mounts...)
	w.fence = must(s.config.Start(t.Context(), spec))
	t.Cleanup(func() { w.fence.Close() })
	began := time.Now()
	w.recorder = NewRecorder(w.dir, w.copy, w.fence, secret.Set{}.With(testSecret))
	w.opening = time.Since(began)
	t.Cleanup(w.recorder.Close)
	if from != nil {
		check(from.RestoreInFence(t.Context(), w.fence))
	}
	return w
}

func (w *world) run(script string) string {
	w.t.Helper()
	var out bytes.Buffer
	args := []string{"bash", "-ec", `tool() { ` + fence.Self + ` "$@"; }; ` + script}
	command := fence.Command{Args: args, Env: []string{"GORACE=atexit_sleep_ms=0"}, Stdout: &out, Stderr: &out}
	if exit, err := w.fence.Run(w.t.Context(), command); exit != 0 {
		w.t.Fatalf("%s\nended with %d, %v: %s", script, exit, err, &out)
	}
	return out.String()
}

func (w *world) take() *Checkpoint {
	w.t.Helper()
	name, err := w.recorder.Take(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	return must(Open(w.dir, name))
}

func (w *world) dump() string {
	if w.root.Image != nil {
		return w.run("tool dump /app /tmp /root /dev/shm " + fence.State)
	}
	return w.run("tool dump /app /tmp /var/tmp ~ /dev/shm " + fence.State)
}

// branch takes a checkpoint, and returns a world that is restored from it. It checks that commands cannot tell the two apart.
func (w *world) branch() *world {
	w.t.Helper()
	restored := w.start(w.t, w.take())
	expectSame(w.t, restored.dump(), w.dump())
	return restored
}

func expectSame(t testing.TB, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("the restored world has\n%s\nin place of\n%s", gotLines[i], wantLines[i])
		}
	}
}

// capture ends the world, and returns its stored change set.
func (w *world) capture() (dir string) {
	w.fence.Close()
	dir = w.t.TempDir()
	check(w.copy.Capture(w.t.Context(), workspace.Options{}, dir))
	return dir
}

// stored returns all that is in a folder of checkpoints.
func stored(dir string) (contents []string) {
	entries, _ := fs.ReadDir(os.DirFS(dir), ".")
	for _, e := range entries {
		contents = append(contents, string(must(os.ReadFile(filepath.Join(dir, e.Name())))))
	}
	return contents
}
