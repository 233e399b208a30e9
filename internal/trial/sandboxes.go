package trial

import (
	"cmp"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/task"
)

// Sandboxes is what the operator allows a trial's two fences.
type Sandboxes struct {
	// Backend and Hide are for both fences, and take the place of those in Agent and Oracle.
	Backend string
	Hide    []string
	// In Agent and Oracle, a limit that is zero is the task's, or else the default.
	Agent, Oracle sandbox.Config
	Modes         Modes
}

// Modes are weaker than the default. Each must be asked for, and is written into every result.
type Modes struct {
	// TaskNetwork gives each fence the public hosts that its task asks for.
	TaskNetwork bool
	// HostEnvironment puts the host's system folders in the place of a task's image.
	HostEnvironment bool
	// GradeInPlace runs the tests in the agent's own fence.
	GradeInPlace bool
}

// Names lists the modes that are on.
func (m Modes) Names() (names []string) {
	if m.TaskNetwork {
		names = append(names, "task_network")
	}
	if m.HostEnvironment {
		names = append(names, "host_environment")
	}
	if m.GradeInPlace {
		names = append(names, "grade_in_place")
	}
	return names
}

// WithTaskLimits returns the operator's config, with a task's limits where the operator set none.
func WithTaskLimits(c sandbox.Config, cpus float64, memory, disk int64) sandbox.Config {
	c.Limits.CPUs = cmp.Or(c.Limits.CPUs, cpus)
	c.Limits.MemoryBytes = cmp.Or(c.Limits.MemoryBytes, memory)
	c.Limits.DiskBytes = cmp.Or(c.Limits.DiskBytes, disk)
	return c
}

func (t *Trial) agentSandbox(step *task.Step) sandbox.Config {
	return t.completeSandbox(t.Sandboxes.Agent, step.AgentNetwork)
}

func (t *Trial) oracleSandbox() sandbox.Config {
	c, verifier := t.Sandboxes.Oracle, t.step().Verifier
	if own := verifier.Separate; own != nil {
		c = WithTaskLimits(c, own.CPUs, own.MemoryBytes, own.DiskBytes)
	}
	return t.completeSandbox(c, verifier.Network)
}

// completeSandbox adds what both fences share, the task's limits and, if that mode is on, the hosts that it asks for.
func (t *Trial) completeSandbox(c sandbox.Config, asked task.Network) sandbox.Config {
	c.Backend, c.Hide = t.Sandboxes.Backend, t.Sandboxes.Hide
	if t.Sandboxes.Modes.TaskNetwork {
		rules, _ := egress.OfTask(asked.Public, asked.Hosts) // the preflight has checked them, and no rules is the safe answer
		c.Hosts = slices.Concat(c.Hosts, rules)
	}
	return WithTaskLimits(c, t.Task.CPUs, t.Task.MemoryBytes, t.Task.DiskBytes)
}
