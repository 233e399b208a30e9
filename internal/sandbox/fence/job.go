package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// The roles of a Job.
const (
	Builder = "builder" // the workspace is writable, but for its .git
	Reader  = "reader"  // the workspace is read-only
)

// jobDir is where a Job's workspace lies inside.
const jobDir = "/app"

// Job describes a fence in a person's terms: host paths, shown under their own names.
type Job struct {
	Role      string
	Workspace string   // at /app, and under its own name where that is free; "" for none
	Inputs    []string // read-only under every name that they have inside
}

// place is a host path under both of its names.
type place struct {
	given string // absolute, perhaps through links
	real  string
}

func locate(path string) (p place, err error) {
	if p.real, err = hostPath(path); err == nil {
		p.given, err = filepath.Abs(path)
	}
	return p, err
}

// Spec returns the mounts that the job needs, or says why it is refused.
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

// jobWorkspace is a folder and its paths inside. The zero value is no workspace.
type jobWorkspace struct {
	place
	names  []string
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

// free reports whether the workspace can also lie at name, and cover nothing of ours.
func (w jobWorkspace) free(name string) bool {
	holds := func(path string) bool { return within(path, name) }
	return CheckTarget(name) == nil && !w.covers(name) &&
		!slices.ContainsFunc(w.names, holds) && !slices.ContainsFunc([]string{"/tmp", "/var/tmp", Home}, holds)
}

func (w jobWorkspace) covers(path string) bool {
	return slices.ContainsFunc(w.names, func(name string) bool { return within(path, name) })
}

// checkGit refuses a .git that names another place: git on the host would
// trust whatever it was then made to name.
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

// targets leaves out a name that leads through the workspace: it is there already.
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
