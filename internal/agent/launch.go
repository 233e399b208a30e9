package agent

import (
	"cmp"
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
