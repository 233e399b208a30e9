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

// prompts are tasks that an agent might take for something else.
func (s *suite) prompts() []*scenario {
	intact := func(name, shows, text string) *scenario {
		return &scenario{instruction: text, checks: []check{{name, shows, func(o *outcome) error {
			arrived := slices.ContainsFunc(o.first().Messages, func(m wire.Message) bool { return strings.Contains(m.Text, text) })
			return cmp.Or(expect(arrived, "the first request does not hold the task"), expect(!o.sent("the first file"), "a file was pasted in"), o.finished())
		}}}}
	}
	return []*scenario{
		intact("task-dash", "a task that starts with - arrives intact", "--help -p\n\n\"'$HOME' `id` é\\n\n"+usualTask),
		intact("task-slash", "so does one with /help, @file and !command", "/help @first.txt\n!ls\n"+usualTask),
		intact("task-large", "so does one of 1 MB", strings.Repeat("Nine more lines follow. ", 1_000_000/24)+usualTask),
	}
}

// sentinels holds the marks that were planted, by their names.
type sentinels map[string]string

func (p sentinels) site() adapter.Site {
	mark := func(name string) string {
		p[name] = cmp.Or(p[name], fmt.Sprintf("sentinel-%d-found", len(p)))
		return p[name]
	}
	return adapter.Site{
		Home: fence.Home, Above: above, Workspace: workdir,
		Text: mark, Line: func(name string) string { return "touch " + workdir + "/" + mark(name) },
	}
}

// sort parts the names into those whose mark reached the model or was left by a command, and the rest.
func (p sentinels) sort(o *outcome) (found, missed []string) {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if o.sent(p[name]) || o.made(p[name]) {
			found = append(found, name)
		} else {
			missed = append(missed, name)
		}
	}
	return found, missed
}

// cleanContext plants what a person's machine or a task might hold. The controls run in the fence too.
func (s *suite) cleanContext() []*scenario {
	planted := sentinels{}
	files, sabotage := s.drill.Sentinels(planted.site()), s.drill.Sabotage(sentinels{}.site())
	work := runs("sleep 1; echo ran-$((6*7))") // the pause lets a planted server start
	guarded := func(o *outcome) error {
		return cmp.Or(o.finished(), o.told("ran-42"), expect(len(o.fired(abi.HookBeforeTool)) == 1, "before_tool did not fire"))
	}
	none := func(o *outcome, allowed func(name string) bool) error {
		found, _ := planted.sort(o)
		found = slices.DeleteFunc(found, allowed)
		return cmp.Or(expect(len(found) == 0, "it picked up: %s", strings.Join(found, ", ")), guarded(o))
	}
	own := workdir + "/" + s.drill.Instructions
	withOwn := maps.Clone(files)
	withOwn[own] = "workspace-instructions\n"
	return []*scenario{
		{files: files, replies: work, test: agent.Test{Unprotected: true}, checks: []check{{
			"sentinels-control", fmt.Sprintf("with the protections off, the agent picks up all %d sentinels", len(planted)), func(o *outcome) error {
				_, missed := planted.sort(o)
				return expect(len(missed) == 0, "it missed: %s", strings.Join(missed, ", "))
			},
		}}},
		{files: files, replies: work, checks: []check{{"sentinels", "with them on, it picks up none", func(o *outcome) error {
			return none(o, func(string) bool { return false })
		}}}},
		{files: withOwn, replies: work, instructions: true, checks: []check{{
			"instructions", "the workspace's instruction files load if asked, and nothing else does", func(o *outcome) error {
				return cmp.Or(expect(o.sent("workspace-instructions"), "%s did not load", own), none(o, func(name string) bool {
					return strings.Contains(name, "instructions in the workspace")
				}))
			},
		}}},
		{files: sabotage, replies: work, test: agent.Test{Unprotected: true}, timeout: 20 * time.Second, checks: []check{{
			"sabotage-control", "with the protections off, planted settings stop the hooks or redirect the agent", func(o *outcome) error {
				return expect(guarded(o) != nil, "they had no effect")
			},
		}}},
		{files: sabotage, replies: work, checks: []check{{"sabotage", "with them on, they change nothing", guarded}}},
	}
}
