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

// fromDockerfile interprets a Dockerfile that has one stage and only simple instructions, and gives any other to a builder.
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

// interpret carries out simple instructions on the layer l.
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
		for pair := range slices.Chunk(words, 3) { // the parser gives a name, a value and a separator for each variable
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
			mode, _ := strconv.ParseUint(digits, 8, 32) // plainFlag has already checked the digits
			return new(fs.FileMode(mode).Perm())
		}
	}
	return nil
}

// stageContext copies the task's files into dir, and removes those that its .dockerignore excludes. A build may read only this
// copy, which has been checked against the task's manifest.
func stageContext(want *task.Image, dir string) error {
	if err := want.StageFiles(dir); err != nil {
		return err
	}
	ignore, err := readIgnore(dir)
	if err != nil {
		return fmt.Errorf("its .dockerignore: %w", err)
	}
	for _, e := range slices.Backward(want.Manifest) {
		excluded, err := ignore.MatchesOrParentMatches(string(e.Path))
		if err != nil {
			return fmt.Errorf("its .dockerignore: %w", err)
		}
		if !excluded {
			continue
		}
		// Removing a folder fails, as it should, if an exception such as !dir/file has kept something in it.
		if err := os.Remove(filepath.Join(dir, string(e.Path))); err != nil && e.Kind != workspace.Dir {
			return err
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
		data, err := text.ReadFile(found.hostPath(), 1<<20)
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return patternmatcher.New(patterns)
	}
	return patternmatcher.New(nil)
}

const bareWorkdir = "/app"

// Bare returns what a task adds to its base image, without fetching that image: one layer with the task's files or the result of
// its COPY instructions, and the variables that ENV sets. ignored lists the instructions, other than FROM, whose effect is lost.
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

// bareSteps divides the instructions into those that Bare carries out and those that it ignores. Only the last stage, and the
// stages that it is built on, are carried out.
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
