package python

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

func TestTheWheelIsCheckedAndDownloadedOnce(t *testing.T) {
	content, requests := bytes.Repeat([]byte("wheel"), 200_000), 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		body, ok := map[string][]byte{"/right": content, "/short": content[:1000], "/other": bytes.ToUpper(content)}[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}))
	defer server.Close()
	pinned := cpython
	defer func() { cpython = pinned }()
	cpython = Pin{server.URL + "/right", digest.Bytes(content), int64(len(content))}

	var shown []int64
	cache := Cache{Dir: t.TempDir(), Progress: func(_ string, done, _ int64, _ bool) { shown = append(shown, done) }}
	for place, want := range map[string]string{
		server.URL + "/short": "broke off", server.URL + "/other": "damaged, or another one", server.URL + "/gone": "status 404",
		filepath.Join(t.TempDir(), "missing.whl"): "no such file",
	} {
		t.Setenv(WheelVariable, place)
		_, _, err := cache.Interpreter(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "To work offline") {
			t.Errorf("%s: got %v, want %q", place, err, want)
		}
	}

	t.Setenv(WheelVariable, "")
	requests, shown = 0, nil
	get := func(wantRequests int) {
		t.Helper()
		if got, err := cache.Wheel(t.Context()); err != nil || !bytes.Equal(got, content) || requests != wantRequests {
			t.Errorf("got %d bytes after %d requests: %v", len(got), requests, err)
		}
	}
	get(1)
	get(1)
	if len(shown) < 3 || shown[0] != 0 || shown[len(shown)-1] != cpython.Bytes {
		t.Errorf("the progress was %v", shown)
	}
	if err := os.Truncate(filepath.Join(cache.Dir, strings.TrimPrefix(cpython.Digest, "sha256:")), 9); err != nil {
		t.Fatal(err)
	}
	get(2)
}
