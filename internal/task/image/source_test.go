package image

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
)

func sample(t testing.TB, text string) v1.Image {
	return imagetest.New(t, v1.Config{Env: []string{"A=1"}, WorkingDir: "/srv", User: "7", Entrypoint: []string{"/init"}}, tarOf(t, "srv/file="+text))
}

func isUnavailable(t *testing.T, err error, text string) {
	t.Helper()
	fails(t, err, text)
	fails(t, err, "--host-environment")
	if !errors.Is(err, ErrUnavailable) {
		t.Fatalf("%v is not ErrUnavailable", err)
	}
}

func TestEverySourceGivesTheSameImage(t *testing.T) {
	base, img := t.TempDir(), sample(t, "one")
	dir, err := layout.Write(base+"/layout", empty.Index)
	must(t, err)
	for tag, img := range map[string]v1.Image{"v1": img, "v2": sample(t, "two")} {
		must(t, dir.AppendImage(img, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	}
	nested, err := layout.Write(base+"/nested", empty.Index)
	must(t, err)
	must(t, nested.AppendIndex(mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: sample(t, "other"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "mips"}}},
		mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &platform}})))
	var saved, zipped bytes.Buffer
	must(t, tarball.Write(name.MustParseReference("a:b"), img, &saved))
	w := gzip.NewWriter(&zipped)
	_, err = w.Write(saved.Bytes())
	must(t, errors.Join(err, w.Close(), os.WriteFile(base+"/é 1.tar", saved.Bytes(), 0o644), os.WriteFile(base+"/a.tgz", zipped.Bytes(), 0o644)))

	var digests []string
	for _, ref := range []string{imagetest.Push(t, imagetest.Registry(t), "a:b", img), "oci:layout:v1", "nested", base + "/nested",
		"docker-archive:é 1.tar", "docker-archive:é 1.tar:a:b", "./a.tgz"} {
		got, err := newStore(t).Get(t.Context(), &task.Image{Ref: ref, Base: base})
		must(t, err)
		same(t, listing(t, got.Layers[0]), []string{"srv/file=one"})
		same(t, []any{got.Env, got.Workdir, got.User, got.Entrypoint}, []any{[]string{defaultPath, "A=1"}, "/srv", "7", []string{"/init"}})
		digests = append(digests, got.Digest)
		same(t, got.Digest, digests[0])
	}
	must(t, os.WriteFile(base+"/junk.tar", []byte("junk"), 0o644))
	for ref, text := range map[string]string{"oci:layout": "several images", "oci:layout:v3": "its tags are", "Upper Case": "is not an image",
		"missing.tar": "no such file", "junk.tar": "docker save"} {
		_, err := newStore(t).Get(t.Context(), &task.Image{Ref: ref, Base: base})
		fails(t, err, text)
	}
}

func TestReplace(t *testing.T) {
	s := newStore(t)
	s.Replace = map[string]string{"docker.io/library/ubuntu": layoutOf(t, sample(t, "named")), "*": layoutOf(t, sample(t, "any"))}
	for ref, want := range map[string]string{"ubuntu": "named", "ubuntu:latest": "named", "index.docker.io/library/ubuntu": "named", "ubuntu:24.04": "any"} {
		for _, spec := range []task.Image{{Ref: ref}, {Dockerfile: "FROM " + ref}} {
			img, err := s.Get(t.Context(), &spec)
			must(t, err)
			same(t, listing(t, img.Layers[len(img.Layers)-1]), []string{"srv/file=" + want})
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	for _, change := range [][2]string{{"genuine", "swapped"}, {"A=1", "A=2"}, {`"schemaVersion":2`, `"schemaVersion":3`}} {
		dir := layoutOf(t, sample(t, "genuine"))
		blobs, _ := filepath.Glob(dir + "/blobs/*/*")
		for _, blob := range blobs {
			data, err := os.ReadFile(blob)
			must(t, errors.Join(err, os.WriteFile(blob, bytes.ReplaceAll(data, []byte(change[0]), []byte(change[1])), 0o644)))
		}
		s := newStore(t)
		_, err := s.Get(t.Context(), &task.Image{Ref: dir})
		fails(t, err, "does not match")
		same(t, len(stored(s)), 0)
	}
}

func TestUnavailable(t *testing.T) {
	s, host := newStore(t), imagetest.Registry(t)
	foreign, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "windows", Architecture: "amd64"})
	must(t, err)
	layers, _ := sample(t, "x").Layers()
	elsewhere, err := mutate.Append(imagetest.New(t, v1.Config{}), mutate.Addendum{Layer: layers[0], URLs: []string{"http://" + host + "/x"}})
	must(t, err)
	for text, want := range map[string]task.Image{
		"cannot pull":          {Ref: host + "/missing"},
		"windows/amd64":        {Ref: imagetest.Push(t, host, "foreign", foreign)},
		"outside its registry": {Ref: imagetest.Push(t, host, "elsewhere", elsewhere)},
		"none of buildah":      {Dockerfile: "FROM scratch\nRUN true"},
	} {
		_, err := s.Get(t.Context(), &want)
		isUnavailable(t, err, text)
	}
}

func TestCredentials(t *testing.T) {
	registry := imagetest.Handler()
	open := httptest.NewServer(registry)
	defer open.Close()
	imagetest.Push(t, open.Listener.Addr().String(), "private", sample(t, "x"))
	closed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "made-up" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, r)
	}))
	defer closed.Close()
	s, host := newStore(t), strings.TrimPrefix(closed.URL, "http://")
	_, err := s.Get(t.Context(), &task.Image{Ref: host + "/private"})
	isUnavailable(t, err, "docker login")
	must(t, os.WriteFile(imagetest.Anonymous(t)+"/config.json", []byte(`{"auths": {"`+host+`": {"username": "ada", "password": "made-up"}}}`), 0o600))
	_, err = s.Get(t.Context(), &task.Image{Ref: host + "/private"})
	must(t, err)
}
