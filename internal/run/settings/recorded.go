package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

type record = runfolder.Record

// Changes describes each setting that can alter a result, and that differs between a run and its resume.
func Changes(was, now *runfolder.Record) (changes []string) {
	for _, s := range new(Run).List() {
		if s.Recorded == nil {
			continue
		}
		name, a, b := cmp.Or(s.RecordedAs, "--"+s.Name), s.Recorded(was), s.Recorded(now)
		if fmt.Sprint(a) != fmt.Sprint(b) {
			changes = append(changes, fmt.Sprintf("%s was %v, and is now %v", name, a, b))
		}
		if env, ok := a.(recordedEnv); ok && env.digest != b.(recordedEnv).digest {
			changes = append(changes, fmt.Sprintf("a value of %s has changed", name))
		}
	}
	return slices.Compact(changes) // several flags report the same change, since run.json holds the modes as one list
}

// Conditions maps each [Setting.Difference] to a string of the run's values for it, so that two runs can be compared key by key.
func Conditions(r *runfolder.Record) map[string]string {
	conditions := map[string]string{}
	for _, s := range new(Run).List() {
		if s.Difference != "" {
			conditions[s.Difference] += fmt.Sprintf("%q", spellOut(s.Recorded(r)))
		}
	}
	return conditions
}

// spellOut converts a value from run.json to strings that can be compared. It sorts a list, so that the items' order does not matter.
func spellOut(value any) []string {
	if env, ok := value.(recordedEnv); ok {
		return append(spellOut(env.names), env.digest)
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return []string{fmt.Sprintf("%#v", value)}
	}
	var items []string
	for _, item := range list.Seq2() {
		items = append(items, fmt.Sprint(item.Interface()))
	}
	slices.Sort(items)
	return slices.Compact(items)
}

// recordedEnv is all that run.json holds of a fence's variables: their names, and a digest of the values that are no secrets.
type recordedEnv struct {
	names  []string
	digest string
}

func (e recordedEnv) String() string { return fmt.Sprint(e.names) }

// recordedLimit returns a [Setting.Recorded] function that reads one resource limit of the agent's fence and the oracle's.
func recordedLimit(field func(limit.Limits) any) func(*record) any {
	return func(r *record) any { return limitPair{field(r.AgentSandbox.Limits), field(r.OracleSandbox.Limits)} }
}

// A limitPair holds one limit for the agent's fence and for the oracle's. It prints as one value, since one flag sets both.
type limitPair struct{ agent, oracle any }

func (p limitPair) String() string { return fmt.Sprint(p.agent) }
