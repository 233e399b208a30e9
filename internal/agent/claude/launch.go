package claude

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	managedFile  = configDir + "/managed-settings.json"
	operatorFile = configDir + "/operator.json"
	stateDir     = fence.State + "/claude"
	mcpFile      = configDir + "/harness-tools.json"

	// patience outlasts any episode, and fits a JavaScript timer as milliseconds.
	patience = 20 * 24 * 3600
)

func (claude) Launch(s adapter.Setup) adapter.Launch {
	l := adapter.Launch{
		Args: []string{
			"--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--model", s.Model,
			"--dangerously-skip-permissions", "--tools", strings.Join(facts.Tools, ","),
		},
		Env:   []string{"ANTHROPIC_API_KEY=" + s.Token},
		Files: map[string]string{},
		// Without client_composed, it would run a task that starts with / and paste in any @file.
		Input: adapter.JSON(adapter.Object{"type": "user", "client_composed": true, "message": adapter.Object{"role": "user", "content": s.Task}}),
	}
	env, managed := environment(s), adapter.Object{"hooks": hooks()}
	if !s.Unprotected {
		l.Args = append(l.Args, "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands")
		l.Files[stateDir+"/.claude.json"] = "{}\n" // which it reads whatever the sources, and which can set variables
		env["CLAUDE_CONFIG_DIR"], env["CLAUDE_CODE_TMPDIR"] = stateDir, stateDir
		env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"
		if s.Instructions { // as a source of settings, the workspace could do more than instruct
			l.Args = append(l.Args, "--add-dir", s.Workdir)
			env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
		}
		managed["allowManagedHooksOnly"], managed["disableAllHooks"], managed["env"] = true, false, env
	}
	l.Files[managedFile] = adapter.JSON(managed)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.Env = append(l.Env, name+"="+env[name])
	}
	if s.Settings != "" {
		l.Args, l.Files[operatorFile] = append(l.Args, "--settings", operatorFile), s.Settings
	}
	if len(s.HarnessTools) > 0 {
		l.Args, l.Files[mcpFile] = append(l.Args, "--mcp-config", mcpFile), adapter.JSON(adapter.Object{"mcpServers": adapter.Object{
			adapter.MCPName: adapter.Object{
				"type": "http", "url": adapter.GatewayURL + adapter.MCPPath, "alwaysLoad": true, "timeout": patience * 1000,
				"headers": adapter.Object{"Authorization": "Bearer ${" + adapter.EnvToken + "}"},
			},
		}})
	}
	return l
}

func environment(s adapter.Setup) map[string]string {
	env := map[string]string{
		"ANTHROPIC_BASE_URL":                       adapter.GatewayURL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"CLAUDE_CODE_GATEWAY_HINT_HEADERS":         "1", // which tell turns from side requests
		"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP":          "1000000",
		"IS_SANDBOX":                               "1", // or it would not skip permissions as an image's root
		"ENABLE_TOOL_SEARCH":                       "false",
		// The gateway does the retrying and the waiting.
		"CLAUDE_CODE_MAX_RETRIES":                   "0",
		"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
		"CLAUDE_ENABLE_STREAM_WATCHDOG":             "0",
		"CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS":        "0",
		"API_FORCE_IDLE_TIMEOUT":                    "0",
		// Or it would stop a sub-agent ten minutes after its own last turn, even in an outage, and report success.
		"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",
	}
	for _, name := range []string{
		"API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS",
		"MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT",
	} {
		env[name] = strconv.Itoa(patience * 1000)
	}
	// Whatever model it picks for a sub-agent or a side request is the run's.
	for _, family := range []string{"FABLE", "OPUS", "SONNET", "HAIKU"} {
		env["ANTHROPIC_DEFAULT_"+family+"_MODEL"] = s.Model
	}
	env["CLAUDE_CODE_SUBAGENT_MODEL"] = s.Model
	env["CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK"] = "1" // or it would turn to an older model after a refusal
	return env
}

func hooks() adapter.Object {
	hook := adapter.Object{"type": "command", "command": adapter.HookCommand, "timeout": patience, "onFailure": "block"}
	all := adapter.Object{}
	for _, event := range []string{promptSubmit, preToolUse, postToolUse, postToolUseFailure, stop} {
		all[event] = []adapter.Object{{"hooks": []adapter.Object{hook}}}
	}
	return all
}

var (
	value = adapter.Shape{Name: "a string or a number", Fits: func(v any) bool { return adapter.Is[string](v) || adapter.Is[float64](v) }}
	texts = adapter.Shape{Name: "a list of strings", Fits: func(v any) bool {
		list, ok := v.([]any)
		return ok && !slices.ContainsFunc(list, func(item any) bool { return !adapter.Is[string](item) })
	}}
)

// allowed are the settings that shape the agent's work. Many of the others name a program, an address or a key.
// Claude Code ignores a whole file, in silence, for one value that is wrong.
var allowed = adapter.Allowed{
	"effortLevel": adapter.OneOf("low", "medium", "high", "xhigh"), "outputStyle": adapter.Text, "language": adapter.Text,
	"alwaysThinkingEnabled": adapter.Toggle, "autoCompactEnabled": adapter.Toggle, "respectGitignore": adapter.Toggle,
	"includeGitInstructions": adapter.Toggle, "includeCoAuthoredBy": adapter.Toggle,
	"attribution": adapter.Group, "attribution.commit": adapter.Text, "attribution.pr": adapter.Text,
	"permissions": adapter.Group, "permissions.deny": texts,

	"env":                                        adapter.Group,
	"env.BASH_DEFAULT_TIMEOUT_MS":                value,
	"env.BASH_MAX_TIMEOUT_MS":                    value,
	"env.BASH_MAX_OUTPUT_LENGTH":                 value,
	"env.MAX_THINKING_TOKENS":                    value,
	"env.CLAUDE_CODE_MAX_OUTPUT_TOKENS":          value,
	"env.CLAUDE_CODE_MAX_CONTEXT_TOKENS":         value,
	"env.CLAUDE_CODE_EFFORT_LEVEL":               value,
	"env.CLAUDE_CODE_AUTO_COMPACT_WINDOW":        value,
	"env.CLAUDE_AUTOCOMPACT_PCT_OVERRIDE":        value,
	"env.DISABLE_AUTO_COMPACT":                   value,
	"env.CLAUDE_CODE_DISABLE_BACKGROUND_TASKS":   value,
	"env.CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": value,
}

func (claude) Settings(text string) (kept string, dropped []string, err error) {
	return allowed.SiftJSON(text, facts.Title)
}
