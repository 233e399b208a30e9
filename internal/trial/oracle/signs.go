package oracle

import (
	"net"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
)

// A Sign suggests that the tests could not get something that they need. The work under test can cause any sign, so a
// sign decides nothing: it calls for a control.
type Sign struct {
	Kind SignKind
	// Name tells signs of one kind apart, and may be empty. It can come from the tests, so it never goes into a reason.
	Name string
}

// A SignKind is worded to follow "because of" or "the tests meet".
type SignKind string

// The kinds of sign.
const (
	missingProgram SignKind = "a missing program or library"
	refusedLocally SignKind = "a refused connection to a local port"
	blocked        SignKind = "a connection that their fence does not allow"
	unreachable    SignKind = "a failed connection to an allowed host"
	failedDownload SignKind = "a failed download"
	outOfMemory    SignKind = "a lack of memory"
)

// maxSigns bounds those of one kind, and maxLine the part of a line of output that is searched for them.
const (
	maxSigns = 30
	maxLine  = 400
)

// Observed is what a run of the tests showed beside its reward.
type Observed struct {
	Signs []Sign
	// Online is true if the tests connected to an allowed host, or tried to. Only then can a fault come and go unseen.
	Online bool
	// ServedLocally is true if something in the fence accepted a connection.
	ServedLocally bool
	// Host identifies the state of the host's programs. It is empty for tests that run in an image.
	Host string
	// Absent lists the missing programs that are among the usual tools, and that the host does not have.
	Absent []string
}

func (o *Observed) add(kind SignKind, name string) {
	sign, sameKind := Sign{kind, name}, 0
	for _, s := range o.Signs {
		if s.Kind == kind {
			sameKind++
		}
	}
	if sameKind < maxSigns && !slices.Contains(o.Signs, sign) {
		o.Signs = append(o.Signs, sign)
	}
}

func (o *Observed) has(kind SignKind) bool {
	return slices.ContainsFunc(o.Signs, func(s Sign) bool { return s.Kind == kind })
}

// readNetwork takes the fence's counters before and after the tests, and the proxy's record of the time between.
func (o *Observed) readNetwork(before, after counters, proxied []egress.Connection) {
	for _, c := range proxied {
		host := net.JoinHostPort(c.Host, strconv.Itoa(c.Port))
		o.Online = o.Online || c.Allowed
		if !c.Allowed {
			o.add(blocked, host)
		} else if c.Error != "" {
			o.add(unreachable, host)
		}
	}
	rose := func(name string) int { return after[name] - before[name] }
	if rose("Ip:OutNoRoutes") > 0 || rose("Ip6OutNoRoutes") > 0 || rose("Udp:NoPorts") > 0 { // the last is a DNS query
		o.add(blocked, "")
	}
	if rose("Tcp:AttemptFails") > 0 {
		o.add(refusedLocally, "")
	}
	o.ServedLocally = rose("Tcp:PassiveOpens") > len(proxied)
}

// counters are the kernel's for a fence's own network, by name.
type counters map[string]int

// readCounters returns those of the network that a process is in, or none if it has ended.
func readCounters(pid int) counters {
	c, dir := counters{}, filepath.Join("/proc", strconv.Itoa(pid), "net")
	data, _ := os.ReadFile(filepath.Join(dir, "snmp"))
	lines := strings.Split(string(data), "\n")
	for i := 0; i+1 < len(lines); i += 2 { // a line of names and a line of values, each after the protocol's name
		names, values := strings.Fields(lines[i]), strings.Fields(lines[i+1])
		for j := 1; j < min(len(names), len(values)); j++ {
			c[names[0]+names[j]], _ = strconv.Atoi(values[j])
		}
	}
	data, _ = os.ReadFile(filepath.Join(dir, "snmp6"))
	for line := range strings.Lines(string(data)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			c[fields[0]], _ = strconv.Atoi(fields[1])
		}
	}
	return c
}

// missingFile lists, in the tests' writable folder, the commands that bash could not find.
const missingFile = ".missing-commands"

// noteMissing is a variable that makes every bash in the fence write missingFile, wherever a script sends its errors.
// The message and the exit status are bash's usual ones.
const noteMissing = `BASH_FUNC_command_not_found_handle%%=() { ` +
	`{ printf '%s\n' "$1" >>` + verifierDir + "/" + missingFile + `; } 2>/dev/null || :; ` +
	`printf '%s: line %s: %s: command not found\n' "${BASH_SOURCE[1]:-$0}" "${BASH_LINENO[0]}" "$1" >&2; return 127; }`

var redirectsErrors = regexp.MustCompile(`2>|&>`)

// hidesErrors reports whether the test.sh in dir may keep a shell's complaints out of its output.
func hidesErrors(dir string) bool {
	script, _ := text.ReadFile(filepath.Join(dir, "test.sh"), perFile) // an image may hold the only one
	return redirectsErrors.Match(script)
}

// readMissing reads missingFile in dir, once the fence has ended.
func (o *Observed) readMissing(dir string) {
	file := filepath.Join(dir, missingFile)
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return
	}
	data, _ := text.ReadFile(file, 1<<20) // what is too long shows nothing
	for name := range strings.FieldsSeq(string(data)) {
		o.add(missingProgram, name[:min(len(name), maxLine)])
	}
}

// maxLogs bounds the files of the tests' writable folder that are searched for signs.
const maxLogs = 16

// readLogs returns the text of the files in dir, where many scripts send their test runner's output. The fence has ended.
func readLogs(dir string) string {
	folder, err := os.Open(dir)
	if err != nil {
		return ""
	}
	defer func() { _ = folder.Close() }()
	entries, _ := folder.ReadDir(maxLogs) // what cannot be read shows nothing
	var content strings.Builder
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			data, _ := text.ReadFile(filepath.Join(dir, entry.Name()), perFile)
			content.Write(append(data, '\n'))
		}
	}
	return content.String()
}

// missingPatterns are how shells, loaders and interpreters name what they cannot find. One group matches the name.
var missingPatterns = regexp.MustCompile(strings.Join([]string{
	`(?:\d|sh): ([^\s:/]+): (?:command )?not found`,
	`(?:\d|sh): ((?:/usr|/usr/local)?/s?bin/[^\s:]+): (?:not found|No such file|cannot execute)`,
	`(?:env:|make:|xargs:|failed to run command) ['‘]?([\w.+-]+)['’]?: No such file`,
	`FileNotFoundError: .*No such file or directory: '([\w+-]+)'`,
	`exec: "([\w.+-]+)": executable file not found`,
	`No module named '?(\w+)`,
	`Cannot find (?:module|package) '([@\w][^']*)'`,
	`while loading shared libraries: ([^\s:]+)`,
}, "|"))

var (
	missingHints = []string{"not found", "no such file", "cannot execute", "no module named", "cannot find", "shared libraries"}
	// The proxy cannot see what goes wrong inside a TLS connection. These are what the usual clients print then.
	downloadHints = []string{
		"curl: (", "failed to fetch", "failed to download", "failed to connect", "unable to access", "connection reset", "timed out",
		"max retries", "retrying", "bad gateway", "service unavailable", "too many requests", "internal server error", "http error",
		"no matching distribution", "econnreset", "etimedout", "npm error network", "certificate verify failed",
	}
	digits = regexp.MustCompile(`\d+`)
)

// readOutput comes after readNetwork.
func (o *Observed) readOutput(output string, exit int) {
	for line := range strings.Lines(output) {
		line = line[:min(len(line), maxLine)]
		lower := strings.ToLower(line)
		holds := func(hint string) bool { return strings.Contains(lower, hint) }
		if slices.ContainsFunc(missingHints, holds) {
			if groups := missingPatterns.FindStringSubmatch(line); groups != nil {
				o.add(missingProgram, path.Base(strings.Join(groups[1:], "")))
			}
		}
		if o.Online && slices.ContainsFunc(downloadHints, holds) {
			o.add(failedDownload, digest.Of(digits.ReplaceAllString(line, "")))
		}
	}
	if (exit == 126 || exit == 127) && !o.has(missingProgram) { // a shell's statuses for a command that it cannot run
		o.add(missingProgram, "")
	}
}
