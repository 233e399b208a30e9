package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// These are the values of Job.Role.
const (
	Builder = "builder" // the workspace is writable, except for its .git folder
	Reader  = "reader"  // the workspace is read-only
)

// jobDir is the path of a Job's workspace inside the fence.
const jobDir = "/app"

// A Job describes a fence the way `cavesson fence` takes it: as host paths, which appear inside at the same paths.
type Job struct {
	Role      string
	Workspace string   // a host folder, mounted at /app and if possible also at its host path; "" for none
	Inputs    []string // mounted read-only at their host paths, and also within the workspace if they lie in it
}

// place is a host path, both as it was given and with its links resolved.
type place struct {
	given string // the absolute path as the user gave it, which may lead through links
	real  string
}

func locate(path string) (place, error) {
	resolved, err := hostPath(path)
	if err != nil {
		return place{}, err
	}
	given, err := filepath.Abs(path)
	return place{given: given, real: resolved}, err
}

// Spec returns a Spec with the job's mounts and working folder, or an error if its role or one of its paths cannot be used.
func (j Job) Spec() (spec Spec, err error) {
	if j.Role != Builder && j.Role != Reader {
		return spec, fmt.Errorf("unknown role %q; use %s or %s", j.Role, Reader, Builder)
	}
	var w jobWorkspace
	if j.Workspace != "" {
		if w, err = openWorkspace(j.Workspace); err != nil {
			return spec, fmt.Errorf("cannot work in %s: %w", j.Workspace, err)
		}
		spec.Dir, spec.Mounts = jobDir, w.mounts(j.Role == Builder)
	}
	for _, input := range j.Inputs {
		mounts, err := w.input(input)
		if err != nil {
			return spec, fmt.Errorf("cannot show %q: %w", input, err)
		}
		spec.Mounts = append(spec.Mounts, mounts...)
	}
	return spec, nil
}

// jobWorkspace is a Job's workspace on the host, and its mount points inside the fence. The zero value is no workspace.
type jobWorkspace struct {
	place
	names  []string // the paths inside the fence at which the workspace is mounted
	hasGit bool
}

func openWorkspace(path string) (w jobWorkspace, err error) {
	if w.place, err = locate(path); err != nil {
		return w, err
	}
	if info, err := os.Stat(w.real); err != nil || !info.IsDir() {
		return w, errors.New("it is not a folder; name one")
	}
	w.names = []string{jobDir}
	for _, name := range []string{w.real, w.given} {
		if w.free(name) {
			w.names = append(w.names, name)
		}
	}
	w.hasGit, err = checkGit(w.real)
	return w, err
}

// free reports whether the workspace can also be mounted at name, without covering one of the fence's own folders or
// overlapping another mount of the workspace.
func (w jobWorkspace) free(name string) bool {
	holds := func(path string) bool { return within(path, name) }
	return CheckTarget(name) == nil && !w.covers(name) &&
		!slices.ContainsFunc(w.names, holds) && !slices.ContainsFunc([]string{"/tmp", "/var/tmp", Home}, holds)
}

// covers reports whether path lies within one of the workspace's mounts.
func (w jobWorkspace) covers(path string) bool {
	return slices.ContainsFunc(w.names, func(name string) bool { return within(path, name) })
}

// checkGit reports whether dir has a .git folder. It refuses a .git that is a link or a pointer file, because git on the host
// would trust whatever place a command then made it point to.
func checkGit(dir string) (exists bool, err error) {
	info, err := os.Lstat(filepath.Join(dir, ".git"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case info.Mode()&fs.ModeSymlink != 0:
		return false, errors.New("its .git is a link; work in a full clone")
	case !info.IsDir():
		return false, errors.New("its .git is a pointer file, as in a linked work tree or a submodule; work in a full clone")
	}
	return true, nil
}

func (w jobWorkspace) mounts(writable bool) (mounts []Mount) {
	for _, name := range w.names {
		mounts = append(mounts, Mount{Source: w.real, Target: name, Writable: writable})
		if w.hasGit && writable {
			mounts = append(mounts, Mount{Source: filepath.Join(w.real, ".git"), Target: filepath.Join(name, ".git")})
		}
	}
	return mounts
}

// input returns the read-only mounts that show one of the job's inputs.
func (w jobWorkspace) input(path string) (mounts []Mount, err error) {
	p, err := locate(path)
	if err != nil {
		return nil, err
	}
	targets := w.targets(p)
	if len(targets) == 0 {
		return nil, fmt.Errorf("the workspace covers that path inside; move it out of %s, or make it part of the workspace", jobDir)
	}
	for _, target := range targets {
		mounts = append(mounts, Mount{Source: p.real, Target: target})
	}
	return mounts, nil
}

// targets returns the paths inside the fence at which to mount a job's input. It leaves out a host path that lies under one of the
// workspace's mount points, since the workspace covers that path.
func (w jobWorkspace) targets(p place) (targets []string) {
	if w.real != "" && within(p.real, w.real) {
		inside, _ := filepath.Rel(w.real, p.real)
		for _, name := range w.names {
			targets = append(targets, filepath.Join(name, inside))
		}
	}
	for _, name := range slices.Compact([]string{p.real, p.given}) {
		if !w.covers(name) {
			targets = append(targets, name)
		}
	}
	return targets
}
