package image

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// A job is a Dockerfile for a builder. It names only images that we hand over, so that the builder pulls nothing.
type job struct {
	label   string
	text    string
	bases   []*entry
	steps   int64
	timeout time.Duration
	// probe is a Dockerfile that any working builder builds.
	probe string
}

// build has another program build a Dockerfile, once.
func (s *Store) build(ctx context.Context, d *dockerfile, want *task.Image) (*Image, error) {
	j, err := s.plan(ctx, d, want)
	if err != nil {
		return nil, err
	}
	e, err := s.named(ctx, digest.Of("built", j.text, want.Manifest.Digest()), func() (*entry, error) {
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
	return e.over(nil), nil
}

// plan gets the images that d names, and renames them after their digests. Lines keep their numbers.
func (s *Store) plan(ctx context.Context, d *dockerfile, want *task.Image) (*job, error) {
	j := &job{label: d.label(want), timeout: cmp.Or(want.BuildTimeout, buildTimeout), probe: "FROM scratch\nLABEL probe=1\n"}
	lines := strings.Split(d.text, "\n")
	rename := func(image string, wildcard bool) (string, error) {
		src, err := s.locate(image, want.Base, wildcard)
		if err != nil {
			return "", err
		}
		e, err := s.named(ctx, "archive "+src.key, func() (*entry, error) { return s.fetch(ctx, src, "archive", s.archive) })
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
