package trial

import (
	"cmp"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Modes are weaker than the default. Each must be asked for, and is written into every result.
type Modes struct {
	// TaskNetwork gives each fence the public hosts that its task asks for.
	TaskNetwork bool
	// HostEnvironment puts the host's system folders in the place of a task's image.
	HostEnvironment bool
	// GradeInPlace runs the tests in the agent's own fence.
	GradeInPlace bool
}

// Names lists those that are on.
func (m Modes) Names() (names []string) {
	for i, on := range []bool{m.TaskNetwork, m.HostEnvironment, m.GradeInPlace} {
		if on {
			names = append(names, []string{"task_network", "host_environment", "grade_in_place"}[i])
		}
	}
	return names
}

// Within returns the operator's terms, with a task's limits where they set none.
func Within(t sandbox.Config, cpus float64, memory, disk int64) sandbox.Config {
	l := &t.Limits
	l.CPUs, l.MemoryBytes, l.DiskBytes = cmp.Or(l.CPUs, cpus), cmp.Or(l.MemoryBytes, memory), cmp.Or(l.DiskBytes, disk)
	return t
}

func (t *Trial) agentLimits() sandbox.Config {
	return Within(t.Episode.Terms, t.Task.CPUs, t.Task.MemoryBytes, t.Task.DiskBytes)
}

func (t *Trial) agentTerms() sandbox.Config {
	return t.reaching(t.agentLimits(), t.step().AgentNetwork)
}

func (t *Trial) oracleTerms() sandbox.Config {
	side, v := t.OracleTerms, t.step().Verifier
	if own := v.Separate; own != nil {
		side = Within(side, own.CPUs, own.MemoryBytes, own.DiskBytes)
	}
	return t.reaching(Within(side, t.Task.CPUs, t.Task.MemoryBytes, t.Task.DiskBytes), v.Network)
}

func (t *Trial) reaching(side sandbox.Config, asked task.Network) sandbox.Config {
	if t.Modes.TaskNetwork {
		rules, _ := egress.OfTask(asked.Public, asked.Hosts) // the preflight has read them, and none is the safe answer
		side.Hosts = slices.Concat(side.Hosts, rules)
	}
	return side
}
