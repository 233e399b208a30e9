package image

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	buildTimeout = 2 * time.Hour
	maxLog       = 8 << 10
	statePrefix  = "cavesson-builder-"
)

// A builder is an external program that builds Dockerfiles, with one choice of options.
type builder struct {
	name, program string
	flags         []string // extra flags for its build command
}

// builders are tried in this order.
var builders = []builder{
	{"buildah", "buildah", nil},
	{"buildah (chroot isolation)", "buildah", []string{"--isolation", "chroot"}},
	{"podman", "podman", []string{"--layers=false"}},
	{"docker", "docker", []string{"--force-rm"}},
}

// errBuilder marks a failure that is the builder's fault and not the Dockerfile's, so the next builder should be tried.
var errBuilder = errors.New("does not work here")

// runBuilders builds work/context into work/image.tar with the first builder that works.
func (s *Store) runBuilders(ctx context.Context, j *buildJob, work string) error {
	late := fmt.Errorf("building %s took more than %v; raise build_timeout_sec", j.label, j.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout, late)
	defer cancel()
	var failures []string
	for i, b := range builders {
		if _, err := exec.LookPath(b.program); err != nil {
			continue
		}
		tag := "localhost/cavesson-build:" + strings.ToLower(rand.Text())
		r := &buildRun{builder: b, work: work, private: filepath.Join(work, fmt.Sprint(i)), tag: tag}
		err := r.attempt(ctx, s, j)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !errors.Is(err, errBuilder) {
			return err
		}
		failures = append(failures, err.Error())
	}
	if failures == nil {
		return unavailable("%s needs a builder, and none of buildah, podman and docker is on PATH; install one", j.label)
	}
	return unavailable("%s needs a builder:\n%s\nrepair one of them", j.label, strings.Join(failures, "\n"))
}

// A buildRun is one builder's attempt at a job.
type buildRun struct {
	builder
	work    string // holds the build context and the result, and is shared by all attempts
	private string // the home folder and image storage of buildah or podman
	state   string // the --runroot of buildah or podman; under /tmp, since podman refuses a path longer than 50 bytes
	tag     string
}

func (r *buildRun) attempt(ctx context.Context, s *Store, j *buildJob) error {
	if err := os.MkdirAll(filepath.Join(r.private, "empty"), 0o700); err != nil {
		return err
	}
	files.SweepDirs("/tmp", statePrefix, files.RemoveAll)
	state, release, err := files.ClaimDir("/tmp", statePrefix)
	if err != nil {
		return err
	}
	defer func() { _ = errors.Join(files.RemoveAll(state), release()) }()
	r.state = state
	defer r.cleanUp(ctx)
	if err := r.prepare(ctx, j); err != nil {
		return fmt.Errorf("%s %w: %v", r.name, errBuilder, err)
	}
	m := s.startMeter(Progress{Name: j.label + " with " + r.name, Verb: "Building", Total: j.steps, Steps: true})
	defer m.finish()
	if err := r.build(ctx, j.text, filepath.Join(r.work, "context"), stepCounter{m}); err != nil {
		return fmt.Errorf("%s does not build with %s: %w\nmend it, or if this machine lacks the network that it needs, %s", j.label, r.name, err, unavailableAdvice)
	}
	m.Done = m.Total
	if r.program == "buildah" {
		return r.run(ctx, io.Discard, "push", "--quiet", r.tag, "docker-archive:"+archiveFile)
	}
	return r.run(ctx, io.Discard, "save", "-o", filepath.Join(r.work, archiveFile), r.tag)
}

// prepare loads the base images into the builder, and checks that the builder works by building a trivial Dockerfile, j.probe.
func (r *buildRun) prepare(ctx context.Context, j *buildJob) error {
	for i, base := range j.bases {
		name := fmt.Sprintf("%s-%d.tar", filepath.Base(r.private), i) // a bare name, since buildah splits a path at a colon
		if err := os.Link(filepath.Join(base.dir, archiveFile), filepath.Join(r.work, name)); err != nil {
			return err
		}
		args := []string{"load", "-i", name}
		if r.program == "buildah" {
			args = []string{"pull", "--quiet", "docker-archive:" + name}
		}
		if err := r.run(ctx, io.Discard, args...); err != nil {
			return err
		}
	}
	return r.build(ctx, j.probe, filepath.Join(r.private, "empty"), io.Discard)
}

func (r *buildRun) build(ctx context.Context, text, dir string, watch io.Writer) error {
	file := filepath.Join(r.private, "Dockerfile")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	// Write an empty Dockerfile.dockerignore, which overrides the context's .dockerignore. stageContext has already applied that file.
	if err := os.WriteFile(file+".dockerignore", []byte("# nothing\n"), 0o600); err != nil {
		return err
	}
	args := slices.Concat([]string{"build", "-f", file, "-t", r.tag}, r.flags)
	if r.program != "docker" {
		args = append(args, "--format", "docker") // the OCI format would drop the SHELL instruction
	}
	return r.run(ctx, watch, append(args, dir)...)
}

// cleanUp has the builder delete its own files, since those of a rootless builder belong to user IDs that we cannot act as.
func (r *buildRun) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if r.program == "docker" {
		_ = r.run(ctx, io.Discard, "rmi", r.tag)
	} else if os.Geteuid() != 0 {
		_ = r.run(ctx, io.Discard, "unshare", "rm", "-rf", filepath.Join(r.private, "storage"))
	}
}

// run runs the builder with args, and copies its output to watch. An error includes the start and the end of that output.
func (r *buildRun) run(ctx context.Context, watch io.Writer, args ...string) error {
	if r.program != "docker" {
		args = append([]string{"--root", filepath.Join(r.private, "storage"), "--runroot", r.state, "--storage-driver", "vfs"}, args...)
	}
	log := text.NewCappedBuffer(maxLog)
	cmd := exec.CommandContext(ctx, r.program, args...)
	cmd.Dir = r.work
	cmd.Env = r.env()
	cmd.Stdout = io.MultiWriter(log, watch)
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = 5 * time.Second
	if err := runGroup(cmd); err != nil {
		return fmt.Errorf("%w:\n%s", err, strings.TrimSpace(log.String()))
	}
	return nil
}

func (r *buildRun) env() []string {
	names := strings.Fields("PATH XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS BUILDAH_ISOLATION http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY")
	env := []string{"HOME=" + r.private, "TMPDIR=" + r.private}
	if r.program == "docker" {
		names = strings.Fields("PATH HOME XDG_RUNTIME_DIR DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY")
		env = []string{"BUILDKIT_PROGRESS=plain"}
	}
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
