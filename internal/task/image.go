package task

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// An Image is the container image that a task asks for. It has a Ref or a Dockerfile, never both.
type Image struct {
	// Ref is docker_image, as written.
	Ref string
	// Dockerfile is that file's text.
	Dockerfile string
	// Files is the host's folder that Manifest lists: a Dockerfile's context, or else what goes into the working folder.
	// It is empty if there is none.
	Files    string
	Manifest workspace.Manifest
	// Workdir is empty unless task.toml sets one, which then goes before the image's own.
	Workdir string
	// Base is the folder from which a path in Ref counts.
	Base string
	// BuildTimeout is build_timeout_sec, or 0 if the task does not say.
	BuildTimeout time.Duration
	// ForTests says that Files is a tests/ folder, whose shell scripts StageFiles mends.
	ForTests bool
}

// image returns what an environment's table and its folder ask for, as yet without files, or nil.
func (r *reader) image(table, dir string) *Image {
	ref := strings.TrimSpace(r.word(table + ".docker_image"))
	if ref == "" && !r.has(dir+"/Dockerfile") {
		return nil
	}
	return r.placed(Image{Ref: ref, Base: r.task.Dir}, table)
}

// placed returns a copy of image with the settings of an environment's table.
func (r *reader) placed(image Image, table string) *Image {
	image.Workdir = r.workdir(table + ".workdir")
	image.BuildTimeout = r.timeout(table+".build_timeout_sec", 0)
	return &image
}

// readEnvironment reads environment/, which is the workspace, a build context, or files for an image's working folder.
func (r *reader) readEnvironment() (files tree, err error) {
	t := r.task
	if t.Image != nil && t.Image.Ref != "" && r.has("environment/Dockerfile") {
		r.noteFile("environment/", "is not used: docker_image goes before its Dockerfile, as in Harbor")
		return tree{}, nil
	}
	if files, err = r.tree("environment", workspace.ScanPublic); err != nil {
		return files, err
	}
	if t.Image == nil {
		t.Files, t.Manifest = files.dir(t.Dir), files.manifest
		return files, nil
	}
	r.noteRepositories(files)
	return files, r.giveFiles(t.Image, files)
}

func (r *reader) giveFiles(image *Image, files tree) (err error) {
	image.Files, image.Manifest = files.dir(r.task.Dir), files.manifest
	if image.Ref != "" {
		return nil
	}
	name := files.name + "/Dockerfile"
	const remedy = "start it with a line such as FROM debian:13, or remove it"
	if image.Dockerfile, err = r.text(name, remedy); err == nil && strings.TrimSpace(image.Dockerfile) == "" {
		return fmt.Errorf("%s is empty; %s", r.path(name), remedy)
	}
	return err
}

// noteRepositories is for tasks that were written for Harbor, which hands over the whole history.
func (r *reader) noteRepositories(files tree) {
	for _, e := range files.manifest {
		if e.Kind == workspace.Dir && path.Base(string(e.Path)) == ".git" {
			r.noteFile(files.name+"/"+string(e.Path), "is cut down to its HEAD commit")
		}
	}
}
