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

// InstructionFile is where every agent finds its task.
const InstructionFile = "/run/cavesson/instruction.md"

// A Test changes how an agent is set up, to show what its protections do.
type Test struct {
	// Unprotected is [adapter.Setup.Unprotected].
	Unprotected bool
	// Deaf gives the agent hooks that tell nobody.
	Deaf bool
	// Planted holds texts by their paths inside the fence, none of them in the workspace.
	Planted map[string]string
}

func inHome(path string) bool { return strings.HasPrefix(path, fence.Home+"/") }

// Mounts returns what the fence needs of the host for this agent, besides [fence.Spec.Self].
func (a Agent) Mounts() []fence.Mount {
	if a.Install == nil {
		return nil
	}
	return slices.Clone(a.Install.Mounts)
}

// ConfigDirs returns the read-only folders that Launch's files may lie in.
func (a Agent) ConfigDirs() []string {
	if ad := a.Adapter(); ad != nil {
		return ad.Facts().ConfigDirs
	}
	return nil
}

// Planted returns the files that a test wants in the fence from its start.
func (a Agent) Planted() (files []fence.File) {
	if a.Test == nil {
		return nil
	}
	for path, text := range a.Test.Planted {
		if !inHome(path) {
			files = append(files, fence.File{Path: path, Data: []byte(text)})
		}
	}
	return files
}

// Launch returns the command that runs the agent, and the files that it needs by their paths inside the fence. The
// setup needs only what the episode knows: its task, its token, its folder and the harness's tools.
func (a Agent) Launch(m *model.Model, s adapter.Setup) (fence.Command, map[string]string) {
	s.Model, s.Settings, s.Instructions = m.Name, a.Settings, a.Instructions
	files := map[string]string{InstructionFile: s.Task}
	if a.Test != nil {
		s.Unprotected = a.Test.Unprotected
		for path, text := range a.Test.Planted {
			if inHome(path) {
				files[path] = text
			}
		}
	}
	env := []string{builtin.EnvInstructionFile + "=" + InstructionFile, builtin.EnvModel + "=" + m.Name}
	var l adapter.Launch
	switch ad := a.Adapter(); {
	case a.isBuiltin():
		env = append(env, builtin.Env(m)...)
		env = append(env, builtin.EnvGateway+"="+adapter.GatewayURL, builtin.EnvToken+"="+s.Token)
		return fence.Command{Args: []string{fence.Self}, Name: builtin.Name, Env: env}, files
	case ad != nil:
		if m.Scripted {
			s.Model = ad.Facts().StandIn
		}
		l, env = ad.Launch(s), []string{adapter.EnvToken + "=" + s.Token}
	case a.Recipe != nil:
		l, env = a.Recipe.launch(s), append(env, m.AgentEnv(adapter.GatewayURL, s.Token)...)
	default:
		return fence.Command{Args: []string{"/bin/sh", "-c", a.Line}, Env: append(m.AgentEnv(adapter.GatewayURL, s.Token), env...)}, files
	}
	for path, text := range l.Files {
		if a.Test != nil && a.Test.Deaf {
			text = strings.ReplaceAll(text, adapter.HookCommand, "/bin/true")
		}
		files[path] = text
	}
	return fence.Command{
		Args: slices.Concat(a.Install.Program, l.Args), Env: slices.Concat(env, a.Install.Env, l.Env), Stdin: strings.NewReader(cmp.Or(l.Input, s.Task)),
	}, files
}

// Fits says why the agent cannot start among the files that stat looks at, which are an image's, or returns nil.
func (a Agent) Fits(stat func(path string) (fs.FileInfo, error)) error {
	if _, err := stat("/bin/bash"); err != nil && (a.isBuiltin() || a.Adapter() != nil && a.Adapter().Facts().NeedsBash) {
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

// NeedsLibraries reports whether the agent runs cavesson itself, and that is not a static build.
func (a Agent) NeedsLibraries() bool {
	return (a.isBuiltin() || a.Adapter() != nil) && loaderOf("/proc/self/exe") != ""
}

// loaderOf is empty for anything but a program that is linked dynamically.
func loaderOf(path string) string {
	f, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	return adapter.Loader(f)
}
