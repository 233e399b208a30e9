package task

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// keys are those of one table. Each maps to the keys of a table within, to a listOf, to a refusal, or else to nil.
type keys map[string]any

// listOf is a list whose tables have these keys.
type listOf keys

func (k keys) and(names string) keys {
	for name := range strings.FieldsSeq(names) {
		k[name] = nil
	}
	return k
}

// schema is Harbor's, at its version 1.4.
func schema() keys {
	environment := keys{
		"os":          refusal{"a system other than Linux", "linux"},
		"gpus":        refusal{"GPUs", "0"},
		"tpu":         refusal{feature: "a TPU"},
		"mcp_servers": refusal{feature: "MCP servers"},
		"skills_dir":  refusal{feature: "agent skills"},
		"healthcheck": keys{}.and("command interval_sec timeout_sec start_period_sec start_interval_sec retries"),
	}.and(`docker_image build_timeout_sec workdir env cpus memory_mb storage_mb memory storage gpu_types
		network_mode allowed_hosts allow_internet`)
	agent := keys{}.and("timeout_sec user network_mode allowed_hosts")
	tests := maps.Clone(environment)
	tests["healthcheck"] = refusal{feature: "a health check of the tests' own environment"}
	verifier := keys{"environment": tests, "collect": refusal{feature: "commands that collect artifacts"}}.
		and("timeout_sec user network_mode allowed_hosts env environment_mode")
	artifacts := listOf(keys{"service": refusal{severalContainers, "main"}}.and("source destination exclude"))
	step := keys{"agent": agent, "verifier": verifier, "artifacts": artifacts, "healthcheck": environment["healthcheck"]}.
		and("name min_reward")
	return keys{
		"agent": agent, "verifier": verifier, "environment": environment, "solution": keys{}.and("env"),
		"artifacts": artifacts, "steps": listOf(step), "task": keys{}.and("name version description authors keywords"),
	}.and("schema_version version source metadata multi_step_reward_strategy")
}

// checkKeys refuses the features that we lack. Harbor passes over an unknown key, so that is only noted.
func (d *document) checkKeys(at string, known keys) {
	table := d.root
	if at != "" {
		table = d.table(at)
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := join(at, name)
		within, isKnown := known[name]
		if !isKnown {
			d.noteKey(key, "is unknown and has no effect"+nearKey(name, known))
		}
		switch within := within.(type) {
		case refusal:
			d.refuse(key, within)
		case keys:
			d.checkKeys(key, within)
		case listOf:
			for _, item := range d.items(key, "one with a line [["+shown(key)+"]] before each item") {
				if _, isTable := d.get(item).(map[string]any); isTable {
					d.checkKeys(item, keys(within))
				}
			}
		}
	}
}

// nearKey knows of misspellings, and of keys that belong under another heading.
func nearKey(name string, known keys) string {
	names := slices.Sorted(maps.Keys(known))
	near := text.Nearest(name, names)
	if i := slices.IndexFunc(names, func(k string) bool { return strings.HasPrefix(k, name+"_") }); near == "" && i >= 0 {
		near = names[i]
	}
	if near != "" {
		return fmt.Sprintf("; did you mean %s?", near)
	}
	if _, ok := rootKeys()[name]; ok {
		return "; it belongs above the first [table]"
	}
	var tables []string
	for _, table := range []string{"agent", "verifier", "environment"} {
		within, _ := rootKeys()[table].(keys)
		if _, ok := within[name]; ok {
			tables = append(tables, "["+table+"]")
		}
	}
	if len(tables) == 0 {
		return ""
	}
	return "; it belongs under " + strings.Join(tables, " or ")
}

var rootKeys = sync.OnceValue(schema)

// noteIdleKeys remarks on keys that are known, and that this task gives nothing to do.
func (r *reader) noteIdleKeys() {
	r.note("environment.gpu_types", "has no effect without gpus")
	if r.task.Image == nil {
		r.note("environment.build_timeout_sec", "has no effect without an image")
	}
	if r.task.Steps[0].Name == "" {
		r.note("multi_step_reward_strategy", "has no effect without [[steps]]")
	}
	if !slices.ContainsFunc(r.task.Steps, func(s Step) bool { return s.Verifier.Separate != nil }) {
		r.note("artifacts", onlySeparate)
	}
}

// A task that ran without something it asks for would give scores that mean
// nothing, so each feature that we lack is refused by name.

const lacking = "asks for %s, which %w; remove it if the task works without, or leave the task out"

// ErrUnsupported is wrapped by the error of a task that may be sound, but cannot run here.
var ErrUnsupported = errors.New("cavesson does not support yet")

// A refusal is a key's place in the schema. The harmless value, if there is one, asks for nothing.
type refusal struct{ feature, harmless string }

const severalContainers = "several containers"

func (d *document) refuse(key string, r refusal) {
	if !slices.Contains([]string{"", "[]", r.harmless}, strings.ToLower(fmt.Sprint(d.get(key)))) {
		d.fail(key, lacking, r.feature, ErrUnsupported)
	}
}

func (r *reader) refuseFile(name, feature string) {
	if r.has(name) {
		r.problems = append(r.problems, fmt.Errorf("%s "+lacking, r.path(name), feature, ErrUnsupported))
	}
}

func (r *reader) refuseCompose(dir string) {
	r.refuseFile(dir+"/docker-compose.yaml", severalContainers+" (Docker Compose)")
}

func (r *reader) refuseTrajectory(dir string) {
	r.refuseFile(path.Join(dir, "trajectory.json"), "an earlier conversation to go on from")
}

func (r *reader) refuseFiles() {
	r.refuseTrajectory("")
	r.refuseCompose("environment")
	// Beside an image these are ordinary files to Harbor. Alone, they can only be meant as the environment.
	if r.get("environment.docker_image") == nil && !r.has("environment/Dockerfile") {
		r.refuseFile("environment/docker-compose.yml", severalContainers)
		r.refuseFile("environment/singularity-compose.yaml", severalContainers)
	}
}
