// Package imagetest makes images for tests, and serves them from a registry on loopback.
package imagetest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Handler is an empty registry.
func Handler() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

// Registry serves an empty registry until the test ends. Whoever pulls from it reads Docker's credentials, so give
// that process a scratch HOME and DOCKER_CONFIG; see Anonymous.
func Registry(t testing.TB) (host string) {
	server := httptest.NewServer(Handler())
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

// Anonymous keeps this process's pulls from the user's credentials, and returns its new DOCKER_CONFIG. It sets
// variables, so the test cannot be parallel. HOME stays, as Go's caches are there; the file here goes before it.
func Anonymous(t testing.TB) (dir string) {
	dir = t.TempDir()
	check(t, os.WriteFile(dir+"/config.json", []byte(`{"auths": {"none.invalid": {}}}`), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	return dir
}

// New returns an image for this machine. Its layers are tars, the lowest first, and stay uncompressed.
func New(t testing.TB, config v1.Config, layers ...[]byte) v1.Image {
	t.Helper()
	img, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	for _, layer := range layers {
		img, err = mutate.AppendLayers(img, static.NewLayer(layer, types.OCIUncompressedLayer))
		check(t, err)
	}
	return img
}

// Push stores an image as HOST/NAME, which it returns. The name may have a tag.
func Push(t testing.TB, host, image string, img v1.Image) (ref string) {
	t.Helper()
	parsed, err := name.ParseReference(host + "/" + image)
	check(t, err)
	check(t, remote.Write(parsed, img))
	return host + "/" + image
}

// PushTar pushes an image whose one layer is the tar at tarPath, and names it by digest: a later registry may get the
// same port, and a cache that tests share would take a tag there for the image that it had before.
func PushTar(t testing.TB, host, name, tarPath string, config v1.Config) (ref string) {
	t.Helper()
	layer, err := os.ReadFile(tarPath)
	check(t, err)
	img := New(t, config, layer)
	digest, err := img.Digest()
	check(t, err)
	return Push(t, host, name, img) + "@" + digest.String()
}

// Debian returns the tar of a minimal Debian with bash, apt and dpkg, and no package sources.
func Debian(t testing.TB) (tarPath string) {
	t.Helper()
	tarPath = os.Getenv("CAVESSON_TEST_BASE")
	if _, err := os.Stat(tarPath); err != nil {
		t.Fatalf("CAVESSON_TEST_BASE names no base image (%v); run make test-all, which builds it", err)
	}
	return tarPath
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
