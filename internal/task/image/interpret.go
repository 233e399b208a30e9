package image

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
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
		if base, err = s.flattened(ctx, st.image, want.Base); err != nil {
			return nil, err
		}
	}
	if base.hasOnBuild {
		return s.build(ctx, d, want)
	}
	return s.extend(ctx, base, d.label(want), digest.Of("simple", d.text, want.Manifest.Digest()), func(l *layer) error {
		return d.interpret(l, want, st.steps)
	})
}

func (d *dockerfile) label(want *task.Image) string {
	if want.Base == "" {
		return "a Dockerfile from " + d.stages[0].image
	}
	return "the Dockerfile of " + filepath.Base(want.Base)
}

// interpret carries out simple instructions.
func (d *dockerfile) interpret(l *layer, want *task.Image, steps []instruction) (err error) {
	if err := stageContext(want, l.work); err != nil {
		return err
	}
	var args []string
	for _, in := range steps {
		switch {
		case in.verb == "ARG":
			args, err = d.declareArgs(args, l.Env, in.words)
		case in.verb == "ENTRYPOINT" && in.Attributes["json"]:
			l.Entrypoint = in.words
		case in.verb == "ENTRYPOINT":
			l.Entrypoint = []string{"/bin/sh", "-c", strings.Join(in.words, " ")}
		case !slices.Contains(metadataOnly, in.verb):
			err = d.interpretStep(l, in, slices.Concat(args, l.Env))
		}
		if err != nil {
			return in.fail(err)
		}
	}
	return nil
}

func (d *dockerfile) interpretStep(l *layer, in instruction, vars []string) (err error) {
	words := make([]string, len(in.words))
	for i, word := range in.words {
		if words[i], err = d.expand(word, vars); err != nil {
			return err
		}
	}
	switch in.verb {
	case "ENV":
		for pair := range slices.Chunk(words, 3) { // the third is the separator
			l.Env = setEnv(l.Env, pair[0], pair[1])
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

// stage makes a checked copy of a task's files, which are the only ones that a layer may take.
func stage(want *task.Image, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil || len(want.Manifest) == 0 {
		return err
	}
	return workspace.Copy(want.Files, dir, want.Manifest)
}

// stageContext is stage without what the context's ignore file excludes.
func stageContext(want *task.Image, dir string) error {
	if err := stage(want, dir); err != nil {
		return err
	}
	ignore, err := readIgnore(dir)
	if err != nil {
		return fmt.Errorf("its .dockerignore: %w", err)
	}
	for _, e := range slices.Backward(want.Manifest) {
		if excluded, err := ignore.MatchesOrParentMatches(string(e.Path)); err != nil {
			return fmt.Errorf("its .dockerignore: %w", err)
		} else if excluded {
			// A folder stays if an exception kept something in it.
			if err := os.Remove(filepath.Join(dir, string(e.Path))); err != nil && e.Kind != workspace.Dir {
				return err
			}
		}
	}
	return nil
}

func readIgnore(dir string) (*patternmatcher.PatternMatcher, error) {
	for _, name := range []string{"Dockerfile.dockerignore", ".dockerignore"} {
		found, err := findExisting([]string{dir}, name)
		if err != nil {
			continue
		}
		text, err := text.ReadFile(found.hostPath(), 1<<20)
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		return patternmatcher.New(patterns)
	}
	return patternmatcher.New(nil)
}

const bareWorkdir = "/app"

// Bare returns what a task adds to its image, without the image: one layer, with what COPY or the task's files put
// there, and the variables that ENV set. ignored has the instructions that would have had an effect, but for FROM.
func (s *Store) Bare(ctx context.Context, want *task.Image) (img *Image, ignored []string, err error) {
	var d *dockerfile
	var steps []instruction
	label := "the files for " + want.Ref
	if want.Dockerfile != "" {
		if d, err = parseDockerfile(want.Dockerfile); err != nil {
			return nil, nil, err
		}
		steps, ignored = d.bareSteps()
		label = d.label(want)
	}
	key := digest.Of("bare", want.Dockerfile, want.Manifest.Digest(), want.Workdir)
	img, err = s.extend(ctx, &Image{Env: []string{defaultPath}}, label+", without its base", key, func(l *layer) error {
		if !slices.ContainsFunc(steps, func(in instruction) bool { return in.verb == "WORKDIR" }) {
			l.Workdir = bareWorkdir
		}
		if d != nil {
			if err := d.interpret(l, want, steps); err != nil {
				return err
			}
		}
		l.Env = slices.DeleteFunc(slices.Clone(l.Env), func(pair string) bool { return pair == defaultPath })
		l.Workdir = path.Join("/", cmp.Or(want.Workdir, l.Workdir))
		if d == nil {
			return l.copyTaskFiles(want, l.Workdir)
		}
		_, err := l.mkdirAll(l.Workdir, 0o755)
		return err
	})
	return img, ignored, err
}

// bareSteps divides the instructions. Only the last stage counts, with those that it starts from.
func (d *dockerfile) bareSteps() (steps []instruction, ignored []string) {
	counts := map[*buildStage]bool{}
	for st := d.stages[len(d.stages)-1]; st != nil; st = st.parent {
		counts[st] = true
	}
	for _, st := range d.stages {
		for _, in := range st.steps {
			if counts[st] && in.simple() && in.verb != "USER" && in.verb != "ENTRYPOINT" {
				steps = append(steps, in)
			} else if !slices.Contains(metadataOnly, in.verb) {
				ignored = append(ignored, in.Original)
			}
		}
	}
	return steps, ignored
}
