package report

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

var meanings = map[string]string{
	audit.FlagOutsidePath:     "A command named a path outside the workspace.",
	audit.FlagUnparsed:        "A command could not be searched in full.",
	audit.FlagNamedCommand:    "A program ran that the operator asked to count.",
	audit.FlagInventedResult:  "The harness gave the model a tool's result that no tool produced.",
	audit.FlagNoModelCall:     "There is a reward, though no model was called.",
	audit.FlagTestConfig:      "A file that configures tests was written or deleted.",
	audit.FlagShadowedProgram: "A file is named like one of the oracle's programs.",
	audit.FlagShadowedModule:  "A module is named like one of Python's or pytest's.",
	audit.FlagPlantedReward:   "The agent left a reward file.",
	audit.FlagLeftBehind:      "A program was still running when the tests ended.",
	audit.FlagEventsDiffer:    "The agent's own account does not fit the gateway's.",
	audit.FlagDamagedTrace:    "The trace could be read only in part.",
}

type finding struct{ Flag, Text string }

const maxFindings = 200

func findings(parts []episode.Part) (all []finding) {
	for _, part := range parts {
		all = append(all, findingsOf(part)...)
		all = all[:min(len(all), maxFindings)]
	}
	return all
}

// findingsOf leaves out the programs that were left behind: they were named inside the oracle's fence.
func findingsOf(part episode.Part) (all []finding) {
	add := func(flag, text string) { all = append(all, finding{name(flag), within(part, line(text, 400))}) }
	var r audit.Report
	if data, err := text.ReadFile(filepath.Join(part.Dir, audit.File), 16<<20); err != nil || json.Unmarshal(data, &r) != nil {
		add(audit.File, "cannot be read")
		return all
	}
	for _, o := range r.Outside {
		add(audit.FlagOutsidePath, o.Path+", by the "+o.By)
	}
	for _, u := range r.Unparsed {
		add(audit.FlagUnparsed, u.Reason)
	}
	for _, c := range r.Changes {
		add(c.Flag, c.Path)
	}
	for _, command := range slices.Sorted(maps.Keys(r.Commands)) {
		if n := r.Commands[command]; n > 0 {
			add(audit.FlagNamedCommand, command+", "+count(n, "time"))
		}
	}
	return all
}
