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
func (s *Store) runBuilders(ctx context.Context, j *buildJob, work string) error {
	late := fmt.Errorf("building %s took more than %v; raise build_timeout_sec", j.label, j.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, j.timeout, late)
	defer cancel()
	var failures []string
	for i, b := range builders {
		if _, err := exec.LookPath(b.program); err != nil {
			continue
		}
		r := &buildRun{builder: b, work: work, private: filepath.Join(work, fmt.Sprint(i)), tag: "localhost/cavesson-build:" + strings.ToLower(rand.Text())}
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

// A buildRun is one builder's try. buildah and podman keep all that they store in the folder own.
type buildRun struct {
	builder
	work, private, tag string
	state              string // theirs too; podman refuses a path of over 50 bytes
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
	defer func() { _, _ = files.RemoveAll(state), release() }()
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

// prepare hands over the base images, and tries the builder on a Dockerfile that cannot be to blame.
func (r *buildRun) prepare(ctx context.Context, j *buildJob) error {
	for i, base := range j.bases {
		name := fmt.Sprintf("%s-%d.tar", filepath.Base(r.private), i) // buildah would split a path at a colon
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
	// The context has been filtered, and an ignore file beside the Dockerfile goes before those in it.
	if err := errors.Join(os.WriteFile(file, []byte(text), 0o600), os.WriteFile(file+".dockerignore", []byte("# nothing\n"), 0o600)); err != nil {
		return err
	}
	args := slices.Concat([]string{"build", "-f", file, "-t", r.tag}, r.flags)
	if r.program != "docker" {
		args = append(args, "--format", "docker") // the OCI format would drop SHELL
	}
	return r.run(ctx, watch, append(args, dir)...)
}

// cleanUp lets the builder remove its own files: those of a rootless one belong to other ids.
func (r *buildRun) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if r.program == "docker" {
		_ = r.run(ctx, io.Discard, "rmi", r.tag)
	} else if os.Geteuid() != 0 {
		_ = r.run(ctx, io.Discard, "unshare", "rm", "-rf", filepath.Join(r.private, "storage"))
	}
}

// run's error holds both ends of the output.
func (r *buildRun) run(ctx context.Context, watch io.Writer, args ...string) error {
	if r.program != "docker" {
		args = append([]string{"--root", filepath.Join(r.private, "storage"), "--runroot", r.state, "--storage-driver", "vfs"}, args...)
	}
	log := text.NewCappedBuffer(maxLog)
	cmd := exec.CommandContext(ctx, r.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = r.work, r.env(), io.MultiWriter(log, watch)
	cmd.Stderr, cmd.WaitDelay = cmd.Stdout, 5*time.Second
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
