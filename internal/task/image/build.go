package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A buildJob is a Dockerfile for an external builder. It names only base images that cavesson supplies, so the builder pulls nothing.
type buildJob struct {
	label   string
	text    string
	bases   []*entry
	steps   int64
	timeout time.Duration
	// probe is a trivial Dockerfile. If it fails to build, the builder is broken and the task's Dockerfile is not to blame.
	probe string
}

// build builds a Dockerfile with buildah, podman or docker, unless the result is cached.
func (s *Store) build(ctx context.Context, d *dockerfile, want *task.Image) (*Image, error) {
	j, err := s.plan(ctx, d, want)
	if err != nil {
		return nil, err
	}
	e, err := s.byName(ctx, digest.Of("built", j.text, want.Manifest.Digest()), func() (*entry, error) {
		work, err := files.NewScratchIn(s.path())
		if err != nil {
			return nil, err
		}
		defer work.Close()
		if err := stageContext(want, filepath.Join(work.Path(), "context")); err != nil {
			return nil, err
		}
		if err := s.runBuilders(ctx, j, work.Path()); err != nil {
			return nil, err
		}
		return s.fetch(ctx, source{label: j.label, path: filepath.Join(work.Path(), archiveFile)}, "flat", s.flatten)
	})
	if err != nil {
		return nil, err
	}
	return e.imageOver(nil), nil
}

// plan fetches the images that d names, and replaces their names with tags made from their digests. It keeps the line numbers,
// so that the builder's errors still point to the right line of the task's Dockerfile.
func (s *Store) plan(ctx context.Context, d *dockerfile, want *task.Image) (*buildJob, error) {
	j := &buildJob{label: d.label(want), timeout: cmp.Or(want.BuildTimeout, buildTimeout), probe: "FROM scratch\nLABEL probe=1\n"}
	lines := strings.Split(d.text, "\n")
	rename := func(image string, wildcard bool) (string, error) {
		src, err := s.locate(image, want.Base, wildcard)
		if err != nil {
			return "", err
		}
		e, err := s.byName(ctx, "archive "+src.key, func() (*entry, error) { return s.fetch(ctx, src, "archive", s.archive) })
		if err != nil {
			return "", err
		}
		if !slices.Contains(j.bases, e) {
			j.bases = append(j.bases, e)
		}
		return baseTag(e.Digest), nil
	}
	for _, st := range d.stages {
		j.steps += int64(len(st.steps)) + 1
		if st.parent == nil && st.image != "scratch" {
			tag, err := rename(st.image, true)
			if err != nil {
				return nil, err
			}
			clear(lines[st.from.StartLine-1 : st.from.EndLine])
			lines[st.from.StartLine-1] = strings.Join(append([]string{"FROM", tag}, st.from.words[1:]...), " ")
			if slices.ContainsFunc(st.steps, func(in instruction) bool { return in.verb == "RUN" }) {
				j.probe = "FROM " + tag + "\nRUN exit 0\n"
			}
		}
		for _, in := range st.steps {
			image := d.copiedImage(in)
			if image == "" {
				continue
			}
			tag, err := rename(image, false)
			if err != nil {
				return nil, err
			}
			for i := in.StartLine - 1; i < in.EndLine; i++ {
				lines[i] = strings.Replace(lines[i], "--from="+image, "--from="+tag, 1)
			}
		}
	}
	j.text = strings.Join(lines, "\n")
	return j, nil
}

// copiedImage returns the image in COPY --from=IMAGE, or "".
func (d *dockerfile) copiedImage(in instruction) string {
	for _, flag := range in.Flags {
		if from, ok := strings.CutPrefix(flag, "--from="); ok && d.stage(from) == nil && !strings.Contains(from, "$") {
			if _, err := strconv.Atoi(from); err != nil {
				return from
			}
		}
	}
	return ""
}

const archiveFile = "image.tar"

func baseTag(id string) string { return "localhost/cavesson-base:" + strings.TrimPrefix(id, "sha256:") }

// archive stores an image in the format of docker save, as a base for builds. An unpacked image will not do: it has no file owners.
func (s *Store) archive(ctx context.Context, img *openImage, dir string) (*entry, error) {
	img.src.label += " as a base for builds" // distinguishes this progress report from the one for unpacking the same image
	out, err := os.Create(filepath.Join(dir, archiveFile))
	if err != nil {
		return nil, err
	}
	defer out.Close()
	w, total := tar.NewWriter(out), int64(0)
	add := func(name string, content io.Reader) error {
		spool, err := os.Create(filepath.Join(dir, "spool")) // a tar header needs the size before the content
		if err != nil {
			return err
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
		size, err := io.Copy(spool, content)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
			return err
		}
		_, err = io.Copy(w, io.NewSectionReader(spool, 0, size))
		total += size
		return err
	}
	about := tarball.Descriptor{Config: strings.TrimPrefix(img.digest, "sha256:") + ".json", RepoTags: []string{baseTag(img.digest)}}
	if err := s.eachLayer(ctx, img, func(r io.Reader) error {
		about.Layers = append(about.Layers, fmt.Sprintf("%d.tar", len(about.Layers)))
		return add(about.Layers[len(about.Layers)-1], r)
	}); err != nil {
		return nil, err
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(tarball.Manifest{about})
	if err != nil {
		return nil, err
	}
	if err := add(about.Config, bytes.NewReader(config)); err != nil {
		return nil, err
	}
	if err := add("manifest.json", bytes.NewReader(manifest)); err != nil {
		return nil, err
	}
	return img.entry(total), errors.Join(w.Close(), out.Close())
}
