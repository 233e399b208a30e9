package image

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
)

func (s *Store) fromDockerfile(ctx context.Context, want *task.Image) (*Image, error) {
	d, err := parseDockerfile(want.Dockerfile)
	if err != nil {
		return nil, err
	}
	st := d.stages[0]
	if len(d.stages) > 1 || slices.ContainsFunc(st.steps, func(in instruction) bool { return !in.simple() }) {
		return s.build(ctx, d, want)
	}
	base := &Image{Env: []string{defaultPath}}
	if st.image != "scratch" {
		if base, err = s.base(ctx, st.image, want.Base); err != nil {
			return nil, err
		}
	}
	if base.triggers {
		return s.build(ctx, d, want)
	}
	return s.extend(ctx, base, d.label(want), digest.Of("simple", d.text, want.Manifest.Digest()), func(l *layer) error {
		return d.follow(l, want, st.steps)
	})
}

func (d *dockerfile) label(want *task.Image) string {
	if want.Base == "" {
		return "a Dockerfile from " + d.stages[0].image
	}
	return "the Dockerfile of " + filepath.Base(want.Base)
}

// follow carries out simple instructions.
func (d *dockerfile) follow(l *layer, want *task.Image, steps []instruction) (err error) {
	if err := stageContext(want, l.work); err != nil {
		return err
	}
	var args []string
	for _, in := range steps {
		switch {
		case in.verb == "ARG":
			args, err = d.declare(args, l.Env, in.words)
		case in.verb == "ENTRYPOINT" && in.Attributes["json"]:
			l.Entrypoint = in.words
		case in.verb == "ENTRYPOINT":
			l.Entrypoint = []string{"/bin/sh", "-c", strings.Join(in.words, " ")}
		case !slices.Contains(inert, in.verb):
			err = d.step(l, in, slices.Concat(args, l.Env))
		}
		if err != nil {
			return in.fail(err)
		}
	}
	return nil
}

func (d *dockerfile) step(l *layer, in instruction, vars []string) (err error) {
	words := make([]string, len(in.words))
	for i, word := range in.words {
		if words[i], err = d.expand(word, vars); err != nil {
			return err
		}
	}
	switch in.verb {
	case "ENV":
		for pair := range slices.Chunk(words, 3) { // the third is the separator
			l.Env = assign(l.Env, pair[0], pair[1])
		}
	case "USER":
		l.User = words[0]
	case "WORKDIR":
		if path.IsAbs(words[0]) {
			l.Workdir = ""
		}
		l.Workdir = path.Join("/", l.Workdir, words[0])
		_, err = l.mkdirAll(l.Workdir, 0o755)
	case "COPY":
		if len(words) < 2 {
			return errors.New("it needs a source and a destination")
		}
		err = l.copy(words[:len(words)-1], words[len(words)-1], chmodFlag(in.Flags))
	}
	return err
}

func chmodFlag(flags []string) *fs.FileMode {
	for _, flag := range flags {
		if digits, ok := strings.CutPrefix(flag, "--chmod="); ok {
			mode, _ := strconv.ParseUint(digits, 8, 32) // plainFlag has checked it
			return new(fs.FileMode(mode).Perm())
		}
	}
	return nil
}
