package oracle

import (
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// On the untouched workspace, sound tests also miss things: the program or the server that the agent is to make. With no
// reference solution, only the task's text can tell those from what the tests need for themselves. An agent can change
// none of that text.

// These bound the bytes that are read of a task's files.
const (
	perFile   = 256 << 10
	totalText = 4 << 20
)

var (
	downloads = regexp.MustCompile(`://|/dev/tcp/|connect|\b(install|curl|wget|uvx?|npx|npm|apt|cargo|mvn|gradle|clone|go (get|mod|test))\b`)
	servers   = regexp.MustCompile(`\b(serv(e[sdr]?|ers|ing|ices?)|daemons?|listen\w*|ports?|sockets?|endpoints?|localhost|127\.0\.0\.1|` +
		`https?[^:s]|api|web\w*|proxy|tcp|sshd?|nginx|redis|postgres\w*|mysql)\b`)
	localPort = regexp.MustCompile(`(?:localhost|127\.0\.0\.1)[:/](\d{2,5})\b`)
	udp       = regexp.MustCompile(`\b(udp|dns)\b`)
)

// ownNeeds returns the signs in the work's run that no agent was asked to remove. Each is also in the untouched
// workspace's run, or is checked against the host, so the work cannot make one up.
func (g *Grader) ownNeeds(job Job, work, untouched Observed) ([]Sign, error) {
	dir, err := g.Scratch.Make()
	if err != nil {
		return nil, err
	}
	defer func() { _ = files.RemoveAll(dir) }()
	if err := job.StageTests(dir); err != nil {
		return nil, err
	}
	tests, shown := readText(dir), strings.ToLower(job.Instructions)+"\n"+readText(job.PublicDirs...)
	var needs []Sign
	for _, sign := range work.Signs {
		repeats := slices.Contains(untouched.Signs, sign) && isOwnNeed(sign, untouched, tests, shown, job.Site.Image == nil)
		// Tests may stop at the missing work, before they come to a tool. With a network, they may install it.
		if repeats || !work.Online && slices.Contains(work.Absent, sign.Name) && callsTool(dir, sign.Name) {
			needs = append(needs, sign)
		}
	}
	return needs, nil
}

// callsTool reports whether the test.sh in dir has a tool as a command, and does not look for it, define it or set a path to it.
func callsTool(dir, tool string) bool {
	script, _ := text.ReadFile(filepath.Join(dir, "test.sh"), perFile) // a larger one shows nothing
	name := regexp.QuoteMeta(tool)
	calls := regexp.MustCompile(`(?m)^(?:[^#\n]*(?:&&|;|\$\(|\bif|\bthen))?\s*` + name + `\s`)
	provides := regexp.MustCompile(`(?m)PATH|(^|[\s;])(source|\.)\s|(-v|which|type|hash|function)\s+` + name + `\b|` + name + `\s*\(\)`)
	return calls.Match(script) && !provides.Match(script)
}

// isOwnNeed takes the text of the tests, and all that the agent is shown, in lower case.
func isOwnNeed(sign Sign, untouched Observed, tests, shown string, onHost bool) bool {
	name := strings.ToLower(sign.Name)
	switch sign.Kind {
	case missingProgram:
		asked := hasWord(shown, name) || hasWord(shown, strings.ReplaceAll(name, "_", "-")) // text-utils is imported as text_utils
		return hasWord(tests, name) && (!asked || onHost && slices.Contains(hostTools, name))
	case refusedLocally:
		namesPort := slices.ContainsFunc(localPort.FindAllStringSubmatch(tests, -1), func(m []string) bool { return hasWord(shown, m[1]) })
		return !untouched.ServedLocally && !servers.MatchString(shown) && !namesPort
	case blocked, unreachable:
		if host, _, err := net.SplitHostPort(name); err == nil {
			return hasWord(tests, host) || !hasWord(shown, host) && downloads.MatchString(tests)
		}
		return downloads.MatchString(tests) && !udp.MatchString(shown)
	}
	return false
}

// hasWord reports whether text holds word with no letter, digit or underscore beside it.
func hasWord(text, word string) bool {
	quoted, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(word) + `($|\W)`)
	return word != "" && err == nil && strings.Contains(text, word) && quoted.MatchString(text)
}

// readText returns the names and the text of the files in dirs, in lower case, up to a few megabytes.
func readText(dirs ...string) string {
	var content strings.Builder
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() && d.Name() == ".git" {
				return fs.SkipDir
			}
			if path != dir {
				content.WriteString(d.Name() + "\n")
			}
			if d.Type().IsRegular() && content.Len() < totalText {
				data, _ := text.ReadFile(path, perFile) // a larger file is data
				content.Write(append(data, '\n'))
			}
			return nil
		})
	}
	return strings.ToLower(content.String())
}
