package oracle

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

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
