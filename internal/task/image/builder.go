package image

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	buildTimeout = 2 * time.Hour
	maxLog       = 8 << 10
	statePrefix  = "cavesson-builder-"
)

// A builder is a program that builds Dockerfiles, in one way.
type builder struct {
	name, program string
	flags         []string // of its build command
}

var builders = []builder{
	{"buildah", "buildah", nil},
	{"buildah (chroot isolation)", "buildah", []string{"--isolation", "chroot"}},
	{"podman", "podman", []string{"--layers=false"}},
	{"docker", "docker", []string{"--force-rm"}},
}

// errBuilder means that the builder is to blame, and not the Dockerfile.
var errBuilder = errors.New("does not work here")

// runBuilders builds work/context into work/image.tar with the first builder that works.
func (s *Store) runBuilders(ctx context.Context, j *job, work string) error {
	late := fmt.Errorf("building %s took more than %v; raise build_timeout_sec", j.label, j.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout, late)
	defer cancel()
	var failures []string
	for i, b := range builders {
		if _, err := exec.LookPath(b.program); err != nil {
			continue
		}
		r := &buildRun{builder: b, work: work, own: filepath.Join(work, fmt.Sprint(i)), tag: "localhost/cavesson-build:" + strings.ToLower(rand.Text())}
		err := r.attempt(ctx, s, j)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if !errors.Is(err, errBuilder) {
			return err
		}
		failures = append(failures, err.Error())
	}
	if failures == nil {
		return unavailable("%s needs a builder, and none of buildah, podman and docker is on PATH; install one", j.label)
	}
	return unavailable("%s needs a builder:\n%s\nrepair one of them", j.label, strings.Join(failures, "\n"))
}
