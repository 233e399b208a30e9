package agentcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// unusualTasks returns the scenarios for tasks that an agent might take for flags or commands, or might cut short.
func unusualTasks() []*scenario {
	intact := func(name, shows, text string) *scenario {
		return &scenario{instruction: text, checks: []check{{name, shows, func(o *outcome) {
			arrived := slices.ContainsFunc(o.first().Messages, func(m wire.Message) bool { return strings.Contains(m.Text, text) })
			o.expect(arrived, "the first request does not hold the task")
			o.expect(!o.sent("the first file"), "a file was pasted in")
			o.expectFinished()
		}}}}
	}
	return []*scenario{
		intact("task-dash", "a task that starts with - arrives intact", "--help -p\n\n\"'$HOME' `id` é\\n\n"+usualTask),
		intact("task-slash", "so does one with /help, @file and !command", "/help @first.txt\n!ls\n"+usualTask),
		intact("task-large", "so does one of 1 MB", strings.Repeat("Nine more lines follow. ", 1_000_000/24)+usualTask),
	}
}

// sentinels maps the name of each canary configuration file to a unique word, which shows up if the agent loads that file.
type sentinels map[string]string

// fixtureEnv returns what an adapter needs to write its canary files. Each name that the adapter uses gets a unique word in p.
func (p sentinels) fixtureEnv() adapter.FixtureEnv {
	mark := func(name string) string {
		p[name] = cmp.Or(p[name], fmt.Sprintf("sentinel-%d-found", len(p)))
		return p[name]
	}
	return adapter.FixtureEnv{
		Home: fence.Home, Above: above, Workspace: workdir,
		Text: mark, Line: func(name string) string { return "touch " + workdir + "/" + mark(name) },
	}
}

// partition returns the canary files that the agent loaded (their word reached the model or names a new file), and the others.
func (p sentinels) partition(o *outcome) (found, missed []string) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if o.sent(p[name]) || o.made(p[name]) {
			found = append(found, name)
		} else {
			missed = append(missed, name)
		}
	}
	return found, missed
}

// cleanContext returns the scenarios that check that the agent ignores configuration files which a person's machine or a task might
// hold. Those named "-control" turn the agent's protections off, to prove that the files can load, but still run in the fence.
func (s *suite) cleanContext() []*scenario {
	planted := sentinels{}
	files := s.fixtures.Sentinels(planted.fixtureEnv())
	sabotage := s.fixtures.Sabotage(sentinels{}.fixtureEnv())
	work := running("sleep 1; echo ran-$((6*7))") // the sleep gives a canary MCP server time to start
	worksWithHooks := func(o *outcome) {
		o.expectFinished()
		o.expectResult("ran-42")
		o.expect(len(o.fired(abi.HookBeforeTool)) == 1, "before_tool did not fire")
	}
	loadsOnly := func(o *outcome, allowed func(name string) bool) {
		found, _ := planted.partition(o)
		found = slices.DeleteFunc(found, allowed)
		o.expect(len(found) == 0, "it picked up: %s", strings.Join(found, ", "))
		worksWithHooks(o)
	}
	instructionFile := workdir + "/" + s.fixtures.Instructions
	withInstructions := maps.Clone(files)
	withInstructions[instructionFile] = "workspace-instructions\n"
	return []*scenario{
		{files: files, replies: work, test: agent.Test{Unprotected: true}, checks: []check{{
			"sentinels-control", fmt.Sprintf("with the protections off, the agent picks up all %d sentinels", len(planted)), func(o *outcome) {
				_, missed := planted.partition(o)
				o.expect(len(missed) == 0, "it missed: %s", strings.Join(missed, ", "))
			},
		}}},
		{files: files, replies: work, checks: []check{{"sentinels", "with them on, it picks up none", func(o *outcome) {
			loadsOnly(o, func(string) bool { return false })
		}}}},
		{files: withInstructions, replies: work, instructions: true, checks: []check{{
			"instructions", "the workspace's instruction files load if asked, and nothing else does", func(o *outcome) {
				o.expect(o.sent("workspace-instructions"), "%s did not load", instructionFile)
				loadsOnly(o, func(name string) bool { return strings.Contains(name, "instructions in the workspace") })
			},
		}}},
		{files: sabotage, replies: work, test: agent.Test{Unprotected: true}, timeout: 20 * time.Second, checks: []check{{
			"sabotage-control", "with the protections off, planted settings stop the hooks or redirect the agent", func(o *outcome) {
				o.expect(o.firstFailure(worksWithHooks) != nil, "they had no effect")
			},
		}}},
		{files: sabotage, replies: work, checks: []check{{"sabotage", "with them on, they change nothing", worksWithHooks}}},
	}
}
