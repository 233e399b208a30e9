package oracle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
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

var (
	runsModule = regexp.MustCompile(`(?m)^[^#\n]*\b(python[\d.]*)\s+(?:-[A-Za-z]\s+)*-m\s+(\w+)`)
	otherShell = regexp.MustCompile(`^#![^\n]*\b(da|a)?sh\b`)
	// getsTools matches a script that may install its tools, or take them from a place of its own.
	getsTools = regexp.MustCompile(`(?m)PATH|\b(install|venv|activate|uvx?|conda|poetry)\b|(^|[\s;])(source|\.)\s`)
)

// toolChecks returns, by name, a shell line for each usual tool that the test.sh in dir counts on finding. The line
// fails if the tool is not there.
func toolChecks(dir string) map[string]string {
	script, _ := text.ReadFile(filepath.Join(dir, "test.sh"), perFile) // a larger one shows nothing
	if getsTools.Match(script) {
		return nil
	}
	checks := map[string]string{}
	for _, m := range runsModule.FindAllStringSubmatch(string(script), -1) {
		if python, module := m[1], m[2]; slices.Contains(hostTools, module) {
			checks[module] = python + ` -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("` + module + `"))'`
		}
	}
	if !otherShell.Match(script) { // bash notes a missing command itself, and only if the script gets that far
		return checks
	}
	for _, tool := range hostTools {
		if checks[tool] == "" && strings.Contains(string(script), tool) && callsTool(dir, tool) {
			checks[tool] = "command -v " + tool
		}
	}
	return checks
}

// lookForTools notes the usual tools that are missing, for tests that would hide it. It runs before the tests and outside
// the workspace, so that it starts no code of the agent's that could then change the reward.
func (b *Bench) lookForTools(ctx context.Context, f *sandbox.Fence, env []string) {
	for name, check := range toolChecks(b.path("tests")) {
		exit, err := f.Run(ctx, fence.Command{Args: []string{b.job.Site.Shell(), "-c", "cd / && " + check}, Env: env})
		if err == nil && exit != 0 { // an error will meet the tests too
			b.observed.add(missingProgram, name)
		}
	}
}

var programDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// hostPatterns match the host's programs, and the folders that change when a library is installed or removed.
var hostPatterns = []string{
	"/usr/bin/*", "/usr/sbin/*", "/usr/local/bin/*", "/usr/local/sbin/*", "/usr/lib/*", "/usr/local/lib/*",
	"/usr/lib/python*/*-packages", "/usr/local/lib/python*/*-packages", "/etc/ld.so.cache", "/bin/", "/lib/",
}

// hostTools are the usual programs and modules that tests use. No agent can install one in the host's system folders.
var hostTools = strings.Fields(`awk bash cargo cc clang cmake curl g++ gcc git go java javac jq make node npm npx numpy pandas perl php
	pip pip3 pytest python python3 ruby rustc scipy sqlite3 uv uvx wget`)

// absentTools checks what the tests report missing against the host's folders.
func absentTools(signs []Sign) (absent []string) {
	for _, sign := range signs {
		found := func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, sign.Name))
			return err == nil
		}
		if sign.Kind == missingProgram && slices.Contains(hostTools, sign.Name) && !slices.ContainsFunc(programDirs, found) {
			absent = append(absent, sign.Name)
		}
	}
	return absent
}

// hostState returns a digest that changes when a file that matches does. Machines made from one image give the same.
func hostState(patterns []string) string {
	sum := sha256.New()
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern) // the pattern is valid
		for _, name := range names {
			if info, err := os.Stat(name); err == nil {
				fmt.Fprintln(sum, name, info.Size(), uint32(info.Mode()), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
