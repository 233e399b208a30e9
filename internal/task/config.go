package task

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	defaultWorkdir         = "/app"
	defaultAgentTimeout    = 30 * time.Minute
	defaultVerifierTimeout = 600 * time.Second
	maxTimeout             = 365 * 24 * time.Hour
	maxProblems            = 10
)

// configure sets what task.toml says of the task as a whole, and of each step.
func (r *reader) configure() {
	t := r.task
	r.checkKeys("", rootKeys())
	r.refuseFiles()
	if t.Image = r.image("environment", "environment"); t.Image != nil {
		t.Workdir = t.Image.Workdir
	} else {
		t.Workdir = r.hostWorkdir("environment.workdir")
	}
	t.CPUs, t.MemoryBytes, t.DiskBytes = r.limits("environment")
	t.FinalStepOnly = r.choice("multi_step_reward_strategy", "mean", "final") == "final"
	t.Reward, t.allow = r.word(ourTable+".reward"), r.allowances()
	t.env = r.env("environment.env")
	r.configureSteps()
}

func (d *document) limits(environment string) (cpus float64, memory, disk int64) {
	return d.cpus(environment + ".cpus"), d.size(environment + ".memory"), d.size(environment + ".storage")
}

// user is a name or a number, either of which may have a group after a colon.
func (d *document) user(key string) string {
	if id, ok := d.get(key).(int64); ok && id >= 0 && id < math.MaxUint32 {
		return strconv.FormatInt(id, 10)
	}
	name, isText := d.get(key).(string)
	if d.get(key) != nil && (!isText || !userName().MatchString(name)) {
		d.fail(key, `must be a user's name or number, such as "root" or 1000`)
	}
	return name
}

var userName = text.LazyRegexp(`\A([^\s:\pC-][^\s:\pC]*(:[^\s:\pC]+)?)?\z`)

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
		return ""
	}
	dir, _ := d.get(key).(string)
	if !path.IsAbs(dir) || strings.ContainsRune(dir, 0) {
		d.fail(key, "must be an absolute path, such as %q", defaultWorkdir)
		return ""
	}
	return path.Clean(dir)
}

func (d *document) hostWorkdir(key string) string {
	dir := cmp.Or(d.workdir(key), defaultWorkdir)
	inside := func(top string) bool { return strings.HasPrefix(dir+"/", top+"/") }
	if slices.Contains(aboveScratch, dir) || slices.ContainsFunc(reserved, inside) {
		d.fail(key, "cannot be %q, which the fence needs for itself; use a folder such as %q", dir, defaultWorkdir)
	}
	return dir
}
