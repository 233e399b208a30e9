package agent

import (
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// Solution returns the agent that runs a task's reference solution, which lies in dir on the host.
func Solution(dir string) Agent {
	const line = `[ -x /bin/bash ] && exec /bin/bash -c /solution/solve.sh; /solution/solve.sh` // for a script that names no shell
	return Agent{Name: "solution", Line: line, Install: &adapter.Install{Mounts: []fence.Mount{{Source: dir, Target: "/solution"}}}}
}

// SolutionDir returns that folder, or "" for any other agent.
func (a Agent) SolutionDir() string {
	if a.Name != "solution" || a.Install == nil || a.Recipe != nil {
		return ""
	}
	return a.Install.Mounts[0].Source
}
