package image

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/cavesson-dev/cavesson/internal/base/cache"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// An openImage is an image whose configuration has been read. The configuration lists the digests of the uncompressed layers,
// so its own digest identifies the image, whatever the source and the compression.
type openImage struct {
	v1.Image
	src    source
	config *v1.ConfigFile
	digest string
}

// flattened returns the named image with all its layers unpacked into one folder. A relative path is resolved against dir.
func (s *Store) flattened(ctx context.Context, image, dir string) (*Image, error) {
	src, err := s.locate(image, dir, true)
	if err != nil {
		return nil, err
	}
	e, err := s.byName(ctx, src.key, func() (*entry, error) { return s.fetch(ctx, src, "flat", s.flatten) })
	if err != nil {
		return nil, err
	}
	return e.imageOver(nil), nil
}

// A storeFunc writes an image into dir, the folder of a new cache entry.
type storeFunc func(ctx context.Context, img *openImage, dir string) (*entry, error)

// fetch opens a source, and calls fill to store its image, unless that is already cached in the same form ("flat" or "archive").
func (s *Store) fetch(ctx context.Context, src source, form string, fill storeFunc) (*entry, error) {
	work, err := files.NewScratchIn(s.path())
	if err != nil {
		return nil, err
	}
	defer work.Close()
	img, err := open(ctx, src, work.Path())
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", src.label, err)
	}
	e, err := s.byContent(ctx, form+" "+img.digest, func(dir string) (*entry, error) { return fill(ctx, img, dir) })
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", src.label, err)
	}
	return e, nil
}

func open(ctx context.Context, src source, work string) (img *openImage, err error) {
	img = &openImage{src: src}
	switch {
	case src.ref != nil:
		img.Image, err = openRegistry(ctx, src)
	case src.layout:
		img.Image, err = openLayout(src)
	default:
		img.Image, err = openArchive(ctx, src, work)
	}
	if err != nil {
		return nil, err
	}
	raw, err := img.RawConfigFile()
	if err != nil {
		return nil, err
	}
	img.digest = digest.Bytes(raw)
	if img.config, err = img.ConfigFile(); err != nil {
		return nil, fmt.Errorf("its configuration does not parse: %w", err)
	}
	if c := img.config; c.OS != "" && c.OS != platform.OS || c.Architecture != "" && c.Architecture != platform.Architecture {
		return nil, unavailable("it is for %s/%s, and this machine is %s", c.OS, c.Architecture, platform)
	}
	return img, nil
}

func (img *openImage) entry(bytes int64) *entry {
	c := img.config.Config
	if _, ok := lookupEnv(c.Env, "PATH"); !ok {
		c.Env = append([]string{defaultPath}, c.Env...)
	}
	return &entry{About: cache.About{Name: img.src.label, Bytes: bytes}, Digest: img.digest, Env: c.Env,
		Workdir: c.WorkingDir, User: c.User, Entrypoint: c.Entrypoint, Triggers: len(c.OnBuild) > 0}
}

func (s *Store) flatten(ctx context.Context, img *openImage, dir string) (*entry, error) {
	size, err := unpackLayers(ctx, filepath.Join(dir, rootfs), func(read func(io.Reader) error) error { return s.eachLayer(ctx, img, read) })
	return img.entry(size), err
}

// eachLayer calls read with each layer's tar, the lowest first, and afterwards checks the tar against its digest.
func (s *Store) eachLayer(ctx context.Context, img *openImage, read func(io.Reader) error) error {
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	ids := img.config.RootFS.DiffIDs
	if len(layers) != len(ids) {
		return errors.New("its manifest and its configuration list different layers; it may not be a container image")
	}
	p := Progress{Name: img.src.label, Verb: "Unpacking"}
	if img.src.ref != nil {
		p.Verb = "Pulling"
		for _, layer := range layers {
			size, _ := layer.Size()
			p.Total += size
		}
	}
	m := s.startMeter(p)
	defer m.finish()
	left := limits.bytes
	for i, layer := range layers {
		var count io.Writer = m
		if img.src.ref != nil { // a pull's progress counts compressed bytes, since only their total is known
			count = io.Discard
			if layer, err = partial.CompressedToLayer(countedLayer{layer, m}); err != nil {
				return err
			}
		}
		body, err := layer.Uncompressed()
		if err == nil {
			err = readChecked(io.TeeReader(limitedReader{body, ctx, &left}, count), ids[i], read)
			_ = body.Close()
		}
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func readChecked(r io.Reader, want v1.Hash, read func(io.Reader) error) error {
	sum := sha256.New()
	r = bufio.NewReaderSize(io.TeeReader(r, sum), 256<<10)
	if err := read(r); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	if digest.Sum(sum) != want.String() {
		return errDamaged(want)
	}
	return nil
}

// limits bound the total that an image's layers write, including files that later layers remove. A sparse file counts in full.
var limits = struct {
	bytes   int64
	entries int
}{64 << 30, 2_000_000}

var errTooLarge = errors.New("it passes the limit of 64 GiB or 2,000,000 entries; use a smaller image")

// A limitedReader fails once its context has ended, or once more than *left bytes have been read. Several may share one limit.
type limitedReader struct {
	io.Reader
	ctx  context.Context
	left *int64
}

func (g limitedReader) Read(p []byte) (int, error) {
	if g.ctx.Err() != nil {
		return 0, context.Cause(g.ctx)
	}
	n, err := g.Reader.Read(p)
	*g.left -= int64(n)
	if *g.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}

// A meter reports the progress of one slow operation.
type meter struct {
	Progress
	report  func(Progress)
	emitted int64 // the value of Done at the last report
}

func (s *Store) startMeter(p Progress) *meter {
	m := &meter{Progress: p, report: s.Progress}
	m.emit()
	return m
}

func (m *meter) emit() {
	m.emitted = m.Done
	if m.report != nil {
		m.report(m.Progress)
	}
}

func (m *meter) finish() {
	m.Finished = true
	m.emit()
}

// Write counts the bytes of p, and reports progress once for each MiB.
func (m *meter) Write(p []byte) (int, error) {
	m.Done += int64(len(p))
	if m.Done-m.emitted >= 1<<20 {
		m.emit()
	}
	return len(p), nil
}

// stepLine matches the line that starts an instruction in the log of buildah, podman, Docker or BuildKit.
var stepLine = text.LazyRegexp(`(?m)^(\[\d+/\d+\] )?(STEP|Step) \d+/|^#\d+ \[[^\]]*\d+/\d+\]`)

// A stepCounter is a writer for a build's log, and reports each instruction that starts.
type stepCounter struct{ *meter }

func (c stepCounter) Write(p []byte) (int, error) {
	if n := len(stepLine().FindAllIndex(p, -1)); n > 0 {
		c.Done = min(c.Done+int64(n), c.Total)
		c.emit()
	}
	return len(p), nil
}

// Progress describes a slow operation. The last report for each Name and Verb has Finished set, even after a failure.
type Progress struct {
	Name string // the image's name, which comes from a task and must be escaped before printing
	Verb string // such as "Pulling", "Unpacking" or "Building"
	// Done and Total count bytes, or a build's instructions if Steps is true. Total is 0 if it is not known.
	Done, Total int64
	Steps       bool
	Finished    bool
}
