package task

import (
	"errors"
	"path"
	"slices"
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
	t.CPUs = d.cpus("environment.cpus")
	t.MemoryBytes, t.DiskBytes = d.size("environment.memory"), d.size("environment.storage")
	t.allow = d.allowances()
	t.env = envTables{d.env("environment.env"), d.env("verifier.env"), d.env("solution.env")}
	_ = t.fill(nil, nil) // what has no default waits for Resolve
	return errors.Join(d.problems...)
}

func (d *document) timeout(key string, fallback time.Duration) time.Duration {
	value := d.get(key)
	if value == nil {
		return fallback
	}
	seconds := number(value)
	if inRange := seconds >= 0.001 && seconds <= maxTimeout.Seconds(); !inRange {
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
