package image

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
)

// A watched registry holds one image. While halt is set, it sends half of the layer and calls that.
type watched struct {
	want            *task.Image
	requests, pulls atomic.Int32
	halt            atomic.Pointer[func()]
}

func watch(t *testing.T) *watched {
	w, registry, img := &watched{}, imagetest.Handler(), sample(t, strings.Repeat("x", 4<<20))
	config, err := img.ConfigFile()
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.requests.Add(1)
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, config.RootFS.DiffIDs[0].Hex) {
			w.pulls.Add(1)
			if w.halt.Load() != nil {
				whole := httptest.NewRecorder()
				registry.ServeHTTP(whole, r)
				_, _ = out.Write(whole.Body.Bytes()[:2<<20])
				(*w.halt.Load())()
				panic(http.ErrAbortHandler)
			}
		}
		registry.ServeHTTP(out, r)
	}))
	t.Cleanup(server.Close)
	w.want = &task.Image{Ref: imagetest.Push(t, server.Listener.Addr().String(), "big", img)}
	return w
}

func TestPulledOnce(t *testing.T) {
	s, w := newStore(t), watch(t)
	var last Progress
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			own := &Store{Dir: s.Dir, Progress: func(p Progress) { last = p }}
			if _, err := own.Get(t.Context(), w.want); errors.Join(err, own.Close()) != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	same(t, w.pulls.Load(), int32(1))
	if !last.Finished || last.Done != last.Total || last.Total < 4<<20 {
		t.Errorf("the last progress is %+v", last)
	}
	before := w.requests.Load()
	_, err := s.Get(t.Context(), w.want)
	must(t, err)
	same(t, w.requests.Load(), before)
}

func TestInterruptedPull(t *testing.T) {
	s, w := newStore(t), watch(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.halt.Store(new(func() { cancel() }))
	if _, err := s.Get(ctx, w.want); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Fatalf("a cancelled pull gave %v", err)
	}
	w.halt.Store(new(func() {}))
	_, err := s.Get(t.Context(), w.want)
	isUnavailable(t, err, "broke off")
	same(t, len(stored(s)), 0)
}

func TestKilledPull(t *testing.T) {
	if dir := os.Getenv("PULL_INTO"); dir != "" {
		_, err := (&Store{Dir: dir}).Get(t.Context(), &task.Image{Ref: os.Getenv("PULL")})
		t.Fatalf("the pull ended: %v", err)
	}
	s, w := newStore(t), watch(t)
	w.halt.Store(new(func() { <-t.Context().Done() }))
	child := exec.Command("/proc/self/exe", "-test.run=^TestKilledPull$")
	child.Env = append(os.Environ(), "PULL_INTO="+s.Dir, "PULL="+w.want.Ref)
	must(t, child.Start())
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for half := []string(nil); len(half) == 0 && len(ended) == 0; time.Sleep(time.Millisecond) {
		half, _ = filepath.Glob(s.path("*", "new", rootfs, "srv", "file"))
	}
	must(t, child.Process.Kill())
	fails(t, <-ended, "killed")

	w.halt.Store(nil)
	img, err := s.Get(t.Context(), w.want)
	must(t, err)
	info, err := img.Stat("/srv/file")
	must(t, err)
	same(t, info.Size(), int64(4<<20))
	same(t, stored(s), []string{filepath.Dir(img.Layers[0])})
}

func TestATagStaysUntilPruned(t *testing.T) {
	s, host := newStore(t), imagetest.Registry(t)
	want := &task.Image{Ref: imagetest.Push(t, host, "moving", sample(t, "old"))}
	expect := func(text string) *Image {
		t.Helper()
		img, err := s.Get(t.Context(), want)
		must(t, err)
		same(t, listing(t, img.Layers[0]), []string{"srv/file=" + text})
		return img
	}
	prune := func(removed, inUse int) {
		t.Helper()
		p, err := cache.Prune(t.Context(), s.Dir, time.Now().Add(time.Hour))
		must(t, err)
		same(t, []int{len(p.Removed), len(p.InUse)}, []int{removed, inUse})
	}
	expect("old")
	imagetest.Push(t, host, "moving", sample(t, "new"))
	prune(0, 1)
	expect("old")
	must(t, s.Close())
	prune(1, 0)
	same(t, listing(t, s.Dir), []string{"images/names/"})
	img := expect("new")

	must(t, errors.Join(s.Close(), os.RemoveAll(img.Layers[0])))
	expect("new")
}
