package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

func openRegistry(ctx context.Context, src source) (v1.Image, error) {
	client := remote.DefaultTransport.(*http.Transport).Clone()
	client.ResponseHeaderTimeout = time.Minute
	img, err := remote.Image(src.ref, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithTransport(client),
		remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err == nil {
		_, err = img.RawConfigFile()
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return nil, unavailable("the registry refuses it: %w; check the name, and log in with docker login if it is private", err)
	} else if err != nil {
		return nil, unavailable("cannot pull it: %w", err)
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		if len(layer.URLs) > 0 {
			return nil, unavailable("layer %s is kept outside its registry, and is not fetched from there", layer.Digest)
		}
	}
	return img, nil
}

// A download is a registry's layer whose bytes are counted as they arrive.
type download struct {
	partial.CompressedLayer
	count io.Writer
}

func (d download) Compressed() (io.ReadCloser, error) {
	body, err := d.CompressedLayer.Compressed()
	if err != nil {
		return nil, unavailable("cannot pull it: %w", err)
	}
	return downloading{body, d.count}, nil
}

type downloading struct {
	io.ReadCloser
	count io.Writer
}

func (d downloading) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	_, _ = d.count.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		err = unavailable("the pull broke off: %w", err)
	}
	return n, err
}
