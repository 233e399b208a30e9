package task

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultWorkdir         = "/app"
	defaultAgentTimeout    = 30 * time.Minute
	defaultVerifierTimeout = 600 * time.Second
	maxTimeout             = 365 * 24 * time.Hour
	maxProblems            = 10
)

// configure sets what task.toml says. As in Harbor, unknown keys are ignored.
func (t *Task) configure(file, text string) error {
	d, err := parseTOML(file, text)
	if err != nil {
		return err
	}
	for _, key := range []string{"agent", "verifier", "environment", "solution"} {
		d.table(key)
	}
	d.refuseUnsupported()
	t.Workdir = d.workdir("environment.workdir")
	t.AgentTimeout = d.timeout("agent.timeout_sec", defaultAgentTimeout)
	t.VerifierTimeout = d.timeout("verifier.timeout_sec", defaultVerifierTimeout)
	shared := d.env("environment.env")
	t.Env = environ(shared)
	t.VerifierEnv = environ(shared, d.env("verifier.env"))
	t.SolutionEnv = environ(shared, d.env("solution.env"))
	return errors.Join(d.problems...)
}

func (d *document) timeout(key string, fallback time.Duration) time.Duration {
	value := d.get(key)
	if value == nil {
		return fallback
	}
	// Through text, because Harbor takes 60, 60.0 and "60" alike.
	seconds, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	if inRange := seconds >= 0.001 && seconds <= maxTimeout.Seconds(); err != nil || !inRange {
		d.fail(key, "must be a number of seconds above 0 and up to a year, such as 600")
		return fallback
	}
	return time.Duration(seconds * float64(time.Second))
}

// reserved are the folders that a workspace would hide, or be hidden by.
var reserved = []string{
	"/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/logs", "/proc", "/run", "/sbin", "/solution", "/sys", "/tests", "/usr",
}

// aboveScratch are or hold the fence's own writable folders. A workspace may lie beneath them.
var aboveScratch = []string{"/", "/home", "/home/agent", "/tmp", "/var", "/var/tmp"}

func (d *document) workdir(key string) string {
	if d.get(key) == nil {
		return defaultWorkdir
	}
	dir, _ := d.get(key).(string)
	if !path.IsAbs(dir) || strings.ContainsRune(dir, 0) {
		d.fail(key, "must be an absolute path, such as %q", defaultWorkdir)
		return defaultWorkdir
	}
	dir = path.Clean(dir)
	inside := func(top string) bool { return strings.HasPrefix(dir+"/", top+"/") }
	if slices.Contains(aboveScratch, dir) || slices.ContainsFunc(reserved, inside) {
		d.fail(key, "cannot be %q, which the fence needs for itself; use a folder such as %q", dir, defaultWorkdir)
	}
	return dir
}

// hostValue is Harbor's ${NAME} or ${NAME:-default}, which must be the whole value.
var hostValue = regexp.MustCompile(`\A\$\{[^}:]+(:-(.*))?\}\z`)

// env reads a table of variables. It never looks at the host's own.
func (d *document) env(key string) map[string]string {
	table, vars := d.table(key), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if len(d.problems) >= maxProblems {
			break
		}
		value, isText := table[name].(string)
		fromHost := hostValue.FindStringSubmatch(value)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			d.fail(key+"."+name, "is not a variable's name; rename it")
		case !isText || strings.ContainsRune(value, 0):
			d.fail(key+"."+name, "must be text in quotes, without NUL")
		case fromHost == nil:
			vars[name] = value
		case fromHost[1] == "":
			d.fail(key+"."+name, "asks for the host's %q, and tasks get no host variables; write a value, or a default as in ${NAME:-value}", value)
		default:
			vars[name] = fromHost[2]
		}
	}
	return vars
}

// environ merges layers of variables, of which the last wins.
func environ(layers ...map[string]string) []string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		list = append(list, name+"="+merged[name])
	}
	return list
}
