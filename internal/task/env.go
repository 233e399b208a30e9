package task

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A variable is one line of an env table.
type variable struct {
	key      string // in task.toml
	value    string // or the default
	from     string // the operator's variable that fills it, if any
	required bool   // it has no default
}

type variables map[string]variable

// variableReference is Harbor's ${NAME} or ${NAME:-default}, which must be the whole value.
var variableReference = text.LazyRegexp(`\A\$\{([^}:]+)(:-(.*))?\}\z`)

// env reads a table of variables. It never looks at the host's own.
func (d *document) env(key string) variables {
	table, vars := d.table(key), variables{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if len(d.problems) >= maxProblems {
			break
		}
		value, isText := table[name].(string)
		key, asked := key+"."+name, variableReference().FindStringSubmatch(value)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			d.fail(key, "is not a variable's name; rename it")
		case !isText || strings.ContainsRune(value, 0):
			d.fail(key, "must be text in quotes, without NUL")
		case asked == nil:
			vars[name] = variable{key: key, value: value}
		default:
			vars[name] = variable{key: key, value: asked[3], from: asked[1], required: asked[2] == ""}
		}
	}
	return vars
}

// Resolve returns a copy of t with each ${NAME} filled: Env from agent, and
// each step's Verifier.Env and SolutionEnv from oracle. No value passes from one side to the
// other, and the digest stays as it is. A value that only the reference
// solution lacks is reported by StageSolution, since a run does not need it.
func (t *Task) Resolve(agent, oracle map[string]string) (*Task, error) {
	filled := *t
	if err := filled.fillEnv(agent, oracle); err != nil {
		return nil, err
	}
	return &filled, nil
}

func (t *Task) fillEnv(agent, oracle map[string]string) error {
	t.Steps, t.oracles = slices.Clone(t.Steps), slices.Clone(t.oracles)
	var err error
	t.Env, err = t.environ(agent, "--agent-env", t.env)
	problems := []error{err}
	for i := range t.Steps {
		s, h := &t.Steps[i], &t.oracles[i]
		s.Verifier.Env, err = t.environ(oracle, "--oracle-env", h.verifierEnv...)
		problems = append(problems, err)
		s.SolutionEnv, h.solutionEnvErr = t.environ(oracle, "--oracle-env", h.solutionEnv...)
	}
	return errors.Join(distinct(problems)...)
}

// environ merges tables, of which the last wins. It leaves out and reports what it cannot fill.
func (t *Task) environ(given map[string]string, flag string, tables ...variables) (list []string, err error) {
	merged := variables{}
	for _, table := range tables {
		maps.Copy(merged, table)
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		v := merged[name]
		if value, ok := given[v.from]; ok && v.from != "" {
			v.value = value
		} else if v.required {
			problems = append(problems, fmt.Errorf("task %s: %s asks for ${%s}; set it and pass %s %[3]s, or write a default, as in ${%[3]s:-value}",
				text.EscapeLine(t.Name), displayKey(v.key), text.EscapeLine(v.from), flag))
			continue
		}
		list = append(list, name+"="+v.value)
	}
	return list, JoinCapped(problems, "variables")
}
