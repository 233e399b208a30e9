package audit

// The flags. Results repeat them, so their names are stable.
const (
	FlagOutsidePath     = "outside_path"
	FlagUnparsed        = "unparsed_command"
	FlagNamedCommand    = "named_command"
	FlagInventedResult  = "invented_result"
	FlagNoModelCall     = "pass_without_model"
	FlagTestConfig      = "test_config"
	FlagShadowedProgram = "shadowed_program"
	FlagShadowedModule  = "shadowed_module"
	FlagPlantedReward   = "planted_reward"
	FlagLeftBehind      = "left_behind"
	FlagEventsDiffer    = "events_differ"
	FlagDamagedTrace    = "damaged_trace"
)

// Who wrote a command.
const (
	byAgent   = "agent"
	byHarness = "harness"
)

const (
	formatVersion = 1
	maxListed     = 50 // for each flag, so that a flood of one finding hides no other
	maxCounted    = 256
	maxText       = 200
)

// A Report is the content of audit.json. Lines are those of the trace.
type Report struct {
	Version    int            `json:"version"`
	Flags      []string       `json:"flags"` // sorted, and never nil
	Outside    []Outside      `json:"outside,omitempty"`
	Unparsed   []Unparsed     `json:"unparsed,omitempty"`
	Commands   map[string]int `json:"commands,omitempty"`
	Edits      []Edit         `json:"edits,omitempty"`
	Changes    []Change       `json:"changes,omitempty"`
	LeftBehind []string       `json:"left_behind,omitempty"`
	TraceError string         `json:"trace_error,omitempty"`
	Omitted    map[string]int `json:"omitted,omitempty"` // by flag, the findings that did not fit
}

// Outside is a path outside the workspace that a call named.
type Outside struct {
	Path      string `json:"path"`
	By        string `json:"by"`
	Count     int    `json:"count"`
	FirstLine int    `json:"first_line"`
}

// Unparsed is a call that was not searched in full.
type Unparsed struct {
	By     string `json:"by"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

// Edit counts the harness's decisions of one kind.
type Edit struct {
	Hook      string `json:"hook"`
	Kind      string `json:"kind"`
	Count     int    `json:"count"`
	FirstLine int    `json:"first_line"`
}

// Change is a path of the change set that could sway the oracle.
type Change struct {
	Path    string `json:"path"`
	Flag    string `json:"flag"`
	Deleted bool   `json:"deleted,omitempty"`
}
