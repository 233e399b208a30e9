package image

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/task"
)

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
			if err := d.follow(l, want, steps); err != nil {
				return err
			}
		}
		l.Env = slices.DeleteFunc(slices.Clone(l.Env), func(pair string) bool { return pair == defaultPath })
		l.Workdir = path.Join("/", cmp.Or(want.Workdir, l.Workdir))
		if d == nil {
			return l.place(want, l.Workdir)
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
			} else if !slices.Contains(inert, in.verb) {
				ignored = append(ignored, in.Original)
			}
		}
	}
	return steps, ignored
}
