package task

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// A Step is one instruction and its grading. A task without [[steps]] has one, with no name. What a step leaves out
// is filled in from the task, but for the tests' time limit, which Harbor does not pass on.
type Step struct {
	Name         string
	Instruction  string
	AgentTimeout time.Duration
	// AgentUser is a name or a number, or empty for the image's own user.
	AgentUser    string
	AgentNetwork Network
	// Files is a host folder, listed in Manifest, that goes into the working folder first. Setup says that it holds a
	// setup.sh, to be run there by bash before the agent, as AgentUser. Copy it with StageFiles.
	Files    string
	Manifest workspace.Manifest
	Setup    bool
	// EnvironmentHealth is checked before Files are put in, and Health after. Either may be nil.
	EnvironmentHealth, Health *HealthCheck

	Verifier Verifier
	// SolutionEnv is [environment].env with [solution].env over it.
	SolutionEnv []string
	// MinReward holds the least of each named reward with which the task goes on. A lone number is for "reward".
	MinReward map[string]float64
}

// A Verifier is how a step's tests run.
type Verifier struct {
	Timeout time.Duration
	// Env is that of the environment in which the tests run, with the task's [verifier].env and the step's over it.
	Env     []string
	User    string
	Network Network
	// Separate is nil if the tests run on all that the agent left. Otherwise they get only Artifacts.
	Separate *Separate
}

const maxSteps = 1000

// stepKeys returns the key of each step's table. A task without steps has one whose key is "": the root.
func (d *document) stepKeys() []string {
	steps := d.items("steps", "one with a line [[steps]] before each item")
	if len(steps) > maxSteps {
		d.fail("steps", "has %d items, and the limit is %d; split the task", len(steps), maxSteps)
	}
	if len(steps) == 0 || len(steps) > maxSteps {
		return []string{""}
	}
	return steps
}

func (r *reader) configureSteps() {
	t, taken, solution := r.task, map[string]bool{}, r.env("solution.env")
	for _, key := range r.stepKeys() {
		s := r.agentSide(key)
		if key != "" {
			s.Name, s.MinReward = r.stepName(key, taken), r.minReward(key+".min_reward")
			s.Health = r.healthCheck(key)
		}
		h := hidden{solutionEnv: []variables{t.env, solution}}
		s.Verifier, h.verifierEnv = r.verifier(key)
		t.Steps, t.hidden = append(t.Steps, s), append(t.hidden, h)
	}
}

// layers names the task's table and then the step's, whose values win.
func layers(step, table string) []string { return slices.Compact([]string{table, join(step, table)}) }

func (r *reader) agentSide(step string) Step {
	baseline := r.baseline("environment")
	s := Step{AgentTimeout: defaultAgentTimeout, AgentNetwork: baseline, EnvironmentHealth: r.healthCheck("environment")}
	for _, table := range layers(step, "agent") {
		s.AgentTimeout = r.timeout(table+".timeout_sec", s.AgentTimeout)
		s.AgentUser = cmp.Or(r.user(table+".user"), s.AgentUser)
		s.AgentNetwork = r.network(table, s.AgentNetwork)
		if r.task.Image == nil {
			r.note(table+".user", noUsers)
		}
	}
	return s
}

const noUsers = "has no effect without an image: the fence has one user, who is not root"

func (r *reader) verifier(step string) (v Verifier, env []variables) {
	environment, tables := "environment", layers(step, "verifier")
	if r.isSeparate(tables) {
		environment, v.Separate = r.testsEnvironment(step), r.separate(step)
	} else if step != "" {
		r.note(step+".artifacts", onlySeparate)
	}
	v.Network, env = r.baseline(environment), []variables{r.env(environment + ".env")}
	for _, table := range tables {
		v.Timeout = r.timeout(table+".timeout_sec", defaultVerifierTimeout)
		v.User = cmp.Or(r.user(table+".user"), v.User)
		v.Network = r.network(table, v.Network)
		env = append(env, r.env(table+".env"))
	}
	if step != "" && r.get(step+".verifier.timeout_sec") == nil && r.timeout("verifier.timeout_sec", v.Timeout) != v.Timeout {
		r.note("verifier.timeout_sec", "does not pass on to steps, as in Harbor: each has 600 seconds unless it says otherwise")
	}
	return v, env
}

// stepName takes what is one folder's name on every system, as Harbor does.
func (d *document) stepName(step string, taken map[string]bool) string {
	key := step + ".name"
	name := d.word(key)
	folded := strings.ToLower(norm.NFC.String(name))
	switch {
	case name == "" || len(name) > 255 || strings.TrimRight(name, ". ") != name || strings.ContainsAny(name, `<>:"/\|?*`):
		d.fail(key, `must name a folder under steps/, without any of <>:"/\|?* and without a dot or space at its end`)
	case taken[folded]:
		d.fail(key, "%q is that of an earlier step; rename one of them", name)
	}
	taken[folded] = true
	return name
}

func (d *document) minReward(key string) map[string]float64 {
	if d.get(key) == nil {
		return nil
	}
	table, named := d.get(key).(map[string]any)
	if !named {
		table = map[string]any{"reward": d.get(key)}
	}
	least := map[string]float64{}
	for name, value := range table {
		if least[name] = number(value); math.IsNaN(least[name]) || math.IsInf(least[name], 0) {
			d.fail(key, "must be a finite number, or names with such numbers, as in { style = 0.5 }")
		}
	}
	return least
}
