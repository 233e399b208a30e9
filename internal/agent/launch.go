package agent

import (
	"cmp"
	"debug/elf"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/builtin"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// InstructionFile is the path, inside the fence, at which every agent finds its task.
const InstructionFile = "/run/cavesson/instruction.md"

// Launch returns the command that runs the agent, and the files to write first, by their paths inside the fence.
// The caller fills in only the setup's Task, Token, Workdir and HarnessTools.
func (a Agent) Launch(m *model.Model, s adapter.Setup) (fence.Command, map[string]string) {
	test := cmp.Or(a.Test, new(Test))
	s.Model = m.Name
	s.Settings, s.Instructions = a.Settings, a.Instructions
	s.Unprotected = test.Unprotected
	command, config := a.kind().launch(a, m, s)

	files := map[string]string{InstructionFile: s.Task}
	for path, text := range test.Planted {
		if inHome(path) {
			files[path] = text
		}
	}
	for path, text := range config {
		if test.DisconnectHooks {
			text = strings.ReplaceAll(text, adapter.HookCommand, "/bin/true")
		}
		files[path] = text
	}
	return command, files
}

// taskEnv returns the variables that tell an agent where its task is, and which model to ask for.
func taskEnv(m *model.Model) []string {
	return []string{builtin.EnvInstructionFile + "=" + InstructionFile, builtin.EnvModel + "=" + m.Name}
}

// Planted returns the files of [Test.Planted] that the fence must hold from its start. Launch returns those in the home.
func (a Agent) Planted() (files []fence.File) {
	for path, text := range cmp.Or(a.Test, new(Test)).Planted {
		if !inHome(path) {
			files = append(files, fence.File{Path: path, Data: []byte(text)})
		}
	}
	return files
}

func inHome(path string) bool { return strings.HasPrefix(path, fence.Home+"/") }

// Mounts returns the host's files that the agent needs inside the fence, besides cavesson itself.
func (a Agent) Mounts() []fence.Mount {
	if a.Install == nil {
		return nil
	}
	return slices.Clone(a.Install.Mounts)
}

// ConfigDirs returns the read-only folders, inside the fence, in which the files from Launch may lie.
func (a Agent) ConfigDirs() []string { return a.traits().ConfigDirs }

// Fits returns an error if an image lacks a file that the agent needs to start. stat looks up a path in the image.
func (a Agent) Fits(stat func(path string) (fs.FileInfo, error)) error {
	if _, err := stat("/bin/bash"); err != nil && a.traits().NeedsBash {
		return fmt.Errorf("its image has no /bin/bash, in which the agent %s runs commands; add bash to the image, or choose another agent", a.Name)
	}
	for _, m := range a.Mounts() {
		if loader := loaderOf(m.Source); loader != "" {
			if _, err := stat(loader); err != nil {
				return fmt.Errorf("its image has no %s, so it has another C library than the agent %s was built for; "+
					"install a build for that library (musl, on Alpine), or choose another agent", loader, a.Name)
			}
		}
	}
	return nil
}

// NeedsLibraries reports whether the agent runs cavesson inside the fence, and this build of cavesson needs shared libraries.
func (a Agent) NeedsLibraries() bool {
	return a.traits().runsCavesson && loaderOf("/proc/self/exe") != ""
}

// loaderOf returns the path of a program's dynamic loader, or "" if the file is not a dynamically linked program.
func loaderOf(path string) string {
	f, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	return adapter.Loader(f)
}
