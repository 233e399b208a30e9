package oracle

import (
	"context"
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

// This file decides whether tests work when their task has no reference solution, from a run on the untouched workspace. Even working
// tests find things missing there: the program or the server that the agent is meant to make. Only the task's text, which no agent can
// change, tells those apart from what the tests need for themselves.

// maxFileText and maxTotalText bound the bytes that are read from each of a task's files, and from all of them.
const (
	maxFileText  = 256 << 10
	maxTotalText = 4 << 20
)

var (
	downloads = text.LazyRegexp(`://|/dev/tcp/|connect|\b(install|curl|wget|uvx?|npx|npm|apt|cargo|mvn|gradle|clone|go (get|mod|test))\b`)
	servers   = text.LazyRegexp(`\b(serv(e[sdr]?|ers|ing|ices?)|daemons?|listen\w*|ports?|sockets?|endpoints?|localhost|127\.0\.0\.1|` +
		`https?[^:s]|api|web\w*|proxy|tcp|sshd?|nginx|redis|postgres\w*|mysql)\b`)
	localPort = text.LazyRegexp(`(?:localhost|127\.0\.0\.1)[:/](\d{2,5})\b`)
	udp       = text.LazyRegexp(`\b(udp|dns)\b`)
)

// judgeUntouched returns an error if the tests lack something, such as a program or a host, that the agent was not asked to provide.
func (g *Grader) judgeUntouched(job Job, work, untouched Observed) error {
	needs, err := g.ownNeeds(job, work, untouched)
	if err != nil || len(needs) == 0 {
		return err
	}
	kind := needs[0].Kind
	return fmt.Errorf("the oracle is broken: whatever the work, the tests meet %s; %s. "+
		"If that is the agent's job, or the tests can pass in spite of it, add a solution/solve.sh to show so", kind, remedies[kind])
}

var remedies = map[SignKind]string{
	missingProgram: "install it on this machine, or give the task an image that has it",
	refusedLocally: "have the tests start that server, or open the host's with --oracle-allow-host",
	blocked:        "open it with --network tests or --oracle-allow-host",
	secondUser:     "give this user subordinate ids, as `cavesson doctor` says",
	unreachable:    "try again once that host answers",
}

// ownNeeds returns the signs of trouble, from testing the agent's work, that show the tests lack something that the agent was not
// asked for. Each also appeared on the untouched workspace, or is checked against the host, so the work cannot fake one.
func (g *Grader) ownNeeds(job Job, work, untouched Observed) ([]Sign, error) {
	dir, err := g.Scratch.Make()
	if err != nil {
		return nil, err
	}
	defer func() { _ = files.RemoveAll(dir) }()
	if err := job.StageTests(dir); err != nil {
		return nil, err
	}
	tests := readText(dir)
	shown := strings.ToLower(job.Instructions) + "\n" + readText(job.PublicDirs...)
	var needs []Sign
	for _, sign := range work.Signs {
		repeats := slices.Contains(untouched.Signs, sign) && isOwnNeed(sign, untouched, tests, shown, job.TestsRootFS.Image == nil)
		// Also count a tool that test.sh calls and the host lacks, as the untouched run may stop earlier. Online tests may install it.
		if repeats || !work.Online && slices.Contains(work.Absent, sign.Name) && callsTool(dir, sign.Name) {
			needs = append(needs, sign)
		}
	}
	return needs, nil
}

// callsTool reports whether the test.sh in dir runs a tool as a command, without checking for it, defining it or setting PATH.
func callsTool(dir, tool string) bool {
	script := readScript(dir)
	name := regexp.QuoteMeta(tool)
	calls := regexp.MustCompile(`(?m)^(?:[^#\n]*(?:&&|;|\$\(|\bif|\bthen))?\s*` + name + `\s`)
	provides := regexp.MustCompile(`(?m)PATH|(^|[\s;])(source|\.)\s|(-v|which|type|hash|function)\s+` + name + `\b|` + name + `\s*\(\)`)
	return calls.MatchString(script) && !provides.MatchString(script)
}

// isOwnNeed reports whether a sign of trouble is about something that the tests need and the agent was not asked to provide. tests is
// the text of the tests, and shown is all the text that the agent is shown, both in lower case.
func isOwnNeed(sign Sign, untouched Observed, tests, shown string, onHost bool) bool {
	name := strings.ToLower(sign.Name)
	switch sign.Kind {
	case missingProgram:
		asked := hasWord(shown, name) || hasWord(shown, strings.ReplaceAll(name, "_", "-")) // text-utils is imported as text_utils
		return hasWord(tests, name) && (!asked || onHost && slices.Contains(hostTools, name))
	case secondUser:
		return true
	case refusedLocally:
		ports := localPort().FindAllStringSubmatch(tests, -1)
		namesPort := slices.ContainsFunc(ports, func(m []string) bool { return hasWord(shown, m[1]) })
		return !untouched.ServedLocally && !servers().MatchString(shown) && !namesPort
	case blocked, unreachable:
		if host, _, err := net.SplitHostPort(name); err == nil {
			return hasWord(tests, host) || !hasWord(shown, host) && downloads().MatchString(tests)
		}
		return downloads().MatchString(tests) && !udp().MatchString(shown)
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
			if d.Type().IsRegular() && content.Len() < maxTotalText {
				data, _ := text.ReadFile(path, maxFileText) // a file over the limit is taken for data, and skipped
				content.Write(append(data, '\n'))
			}
			return nil
		})
	}
	return strings.ToLower(content.String())
}

var (
	// hidesErrors matches a script that may redirect the shell's error messages away from its output.
	hidesErrors = text.LazyRegexp(`2>|&>`)
	runsModule  = text.LazyRegexp(`(?m)^[^#\n]*\b(python[\d.]*)\s+(?:-[A-Za-z]\s+)*-m\s+(\w+)`)
	otherShell  = text.LazyRegexp(`^#![^\n]*\b(da|a)?sh\b`)
	// getsTools matches a script that may install its tools, or find them in a place of its own.
	getsTools = text.LazyRegexp(`(?m)PATH|\b(install|venv|activate|uvx?|conda|poetry)\b|(^|[\s;])(source|\.)\s`)
)

// readScript returns the text of test.sh in dir. It returns "" if the script is oversized, or if only the task's image holds it.
func readScript(dir string) string {
	script, _ := text.ReadFile(filepath.Join(dir, "test.sh"), maxFileText)
	return string(script)
}

// toolChecks returns a shell line for each common tool that the test.sh in dir expects to find. The line fails if it is missing.
func toolChecks(dir string) map[string]string {
	script := readScript(dir)
	if getsTools().MatchString(script) {
		return nil
	}
	checks := map[string]string{}
	for _, m := range runsModule().FindAllStringSubmatch(script, -1) {
		if python, module := m[1], m[2]; slices.Contains(hostTools, module) {
			checks[module] = python + ` -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("` + module + `"))'`
		}
	}
	if !otherShell().MatchString(script) { // bash records missing commands itself; see noteMissing
		return checks
	}
	for _, tool := range hostTools {
		if checks[tool] == "" && strings.Contains(script, tool) && callsTool(dir, tool) {
			checks[tool] = "command -v " + tool
		}
	}
	return checks
}

// lookForTools records which common tools are missing, for a test script that hides its error messages. It runs before the tests and
// outside the workspace, so that it cannot start code of the agent's, which could then change the reward.
func (r *testRun) lookForTools(ctx context.Context, f *sandbox.Fence, env []string) {
	for name, check := range toolChecks(r.path("tests")) {
		exit, err := f.Run(ctx, fence.Command{Args: []string{r.job.TestsRootFS.Shell(), "-c", "cd / && " + check}, Env: env})
		if err == nil && exit != 0 { // err can be ignored, since the tests will then fail in the same way
			r.observed.add(missingProgram, name)
		}
	}
}

var programDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// hostTools are common programs and modules that tests use. No agent can install one in the host's system folders.
var hostTools = []string{
	"awk", "bash", "cargo", "cc", "clang", "cmake", "curl", "g++", "gcc", "git", "go", "java", "javac", "jq", "make", "node", "npm", "npx",
	"numpy", "pandas", "perl", "php", "pip", "pip3", "pytest", "python", "python3", "ruby", "rustc", "scipy", "sqlite3", "uv", "uvx", "wget",
}

// absentTools returns the [hostTools] that the tests reported as missing, and that the host indeed does not have.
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
