package codex

import (
	"errors"
	"fmt"
	"path"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

const (
	configDir = "/etc/codex"
	// stateDir is Codex's own home, which must be writable.
	stateDir  = fence.State + "/codex"
	afterTool = configDir + "/after-tool.sh"
	provider  = "cavesson"
	// forever, in seconds, outlasts any episode.
	forever = 30 * 24 * 60 * 60
)

type table = adapter.Object

// masks are empty, read-only folders that stand where Codex would read from its home, some of them at every turn.
func masks() (dirs []string) {
	for _, name := range []string{"AGENTS.md", "AGENTS.override.md", ".env", "agents", "skills"} {
		dirs = append(dirs, path.Join(stateDir, name))
	}
	return dirs
}

// unwanted features reach the network, load code or context, or keep the agent going past its task.
var unwanted = []string{
	"apps", "plugins", "remote_plugin", "tool_suggest", "skill_mcp_dependency_install", "memories", "goals",
	"image_generation", "browser_use", "computer_use", "api_key_model_discovery", "daemon_auto_start",
	"unbounded_connection_retries", "enable_request_compression", "shell_snapshot",
}

func (codex) Launch(s adapter.Setup) adapter.Launch {
	l := adapter.Launch{
		Args:  []string{"exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "--model=" + s.Model},
		Files: map[string]string{afterTool: afterToolScript},
	}
	config, required := connection(s), table{"hooks": hooks()}
	if s.Unprotected {
		// The lowest layer of settings, which any other overrides.
		config["project_root_markers"] = []string{path.Base(s.Workdir)}
		config["projects"] = table{s.Workdir: table{"trust_level": "trusted"}, path.Dir(s.Workdir): table{"trust_level": "trusted"}}
		l.Args = append(l.Args, "--dangerously-bypass-hook-trust")
		l.Files[configDir+"/config.toml"] = encode(config)
	} else {
		protect(config, s)
		required["allow_managed_hooks_only"], required["features"] = true, table{"hooks": true}
		l.Args, l.Env = append(l.Args, "--ignore-user-config", "--ignore-rules"), []string{"CODEX_HOME=" + stateDir}
		l.Files[configDir+"/config.toml"], l.Files[configDir+"/managed_config.toml"] = s.Settings, encode(config)
	}
	l.Files[configDir+"/requirements.toml"], l.Args = encode(required), append(l.Args, "-")
	return l
}

// connection ties Codex to the gateway, and to nothing else.
func connection(s adapter.Setup) table {
	features := table{}
	for _, name := range unwanted {
		features[name] = false
	}
	config := table{
		"model_provider": provider,
		"model_providers": table{provider: table{
			"name": provider, "base_url": adapter.GatewayURL + facts.Format.API().Base, "env_key": adapter.EnvToken, "wire_api": "responses",
			// The gateway does the retrying and the waiting.
			"request_max_retries": 0, "stream_max_retries": 0, "stream_idle_timeout_ms": int64(forever) * 1000,
		}},
		"features": features, "web_search": "disabled", "check_for_update_on_startup": false,
		"analytics": table{"enabled": false}, "feedback": table{"enabled": false}, "otel": table{"metrics_exporter": "none"},
		"tools": table{"experimental_request_user_input": table{"enabled": false}},
	}
	if len(s.HarnessTools) > 0 {
		config["mcp_servers"] = table{adapter.MCPName: table{
			"url": adapter.GatewayURL + adapter.MCPPath, "bearer_token_env_var": adapter.EnvToken, "required": true,
			"startup_timeout_sec": forever, "tool_timeout_sec": forever,
			"omit_tools_from": []string{"deferred", "code_mode"}, // so they are plain functions, with no search first
		}}
	}
	return config
}

// protect keeps the workspace and the home out. The workspace's own settings need trust, which nothing can give.
func protect(config table, s adapter.Setup) {
	config["project_root_markers"] = []string{} // nothing above the workspace
	config["allow_login_shell"] = false
	config["skills"] = table{"include_instructions": false, "bundled": table{"enabled": false}}
	if !s.Instructions {
		config["project_doc_max_bytes"] = 0
	}
}

func hooks() table {
	run := func(command string) []table {
		return []table{{"hooks": []table{{"type": "command", "command": command, "timeout": forever, "onFailure": "block"}}}}
	}
	relay := run(adapter.HookCommand)
	return table{"SessionStart": relay, "PreToolUse": relay, "PostToolUse": run("/bin/sh " + afterTool), "Stop": relay}
}

// afterToolScript adds a command's exit code to the hook's message. Only Codex's transcript has it, and a command that
// outlived its call may be written there a moment late.
const afterToolScript = `message=$(cat)
field() { printf '%s\n' "$message" | sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }
code=
if [ "$(field tool_name)" = Bash ]; then
	id=$(field tool_use_id) transcript=$(field transcript_path)
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		code=$(grep -F "\"id\":\"$id\"" "$transcript" | sed -n 's/.*"exit_code":\(-\{0,1\}[0-9][0-9]*\).*/\1/p' | tail -n 1)
		[ -n "$code" ] && break
		sleep 0.1
	done
fi
printf '{"exit_code":%s,%s' "${code:-null}" "${message#?}" | ` + adapter.HookCommand + "\n"

func encode(t table) string {
	text, _ := toml.Marshal(t) // tables of text, numbers and lists always encode
	return string(text)
}

var number = adapter.Shape{Name: "a whole number from 0", Fits: func(v any) bool {
	n, ok := v.(int64)
	return ok && n >= 0
}}

// allowed are the settings that only shape prompts, tools and limits.
var allowed = adapter.Allowed{
	"instructions": adapter.Text, "developer_instructions": adapter.Text, "compact_prompt": adapter.Text,
	"model_reasoning_effort":  adapter.Text,
	"personality":             adapter.OneOf("none", "friendly", "pragmatic"),
	"model_reasoning_summary": adapter.OneOf("auto", "concise", "detailed", "none"),
	"model_verbosity":         adapter.OneOf("low", "medium", "high"),

	"model_context_window": number, "model_auto_compact_token_limit": number, "tool_output_token_limit": number,
	"background_terminal_max_timeout": number, "project_doc_max_bytes": number,

	"include_environment_context": adapter.Toggle, "include_environment_context_time": adapter.Toggle,
	"include_permissions_instructions": adapter.Toggle,

	"agents.enabled": adapter.Toggle, "agents.max_depth": number, "agents.max_threads": number,
	"agents.max_concurrent_threads_per_session": number, "agents.default_subagent_reasoning_effort": adapter.Text,

	"tools.update_plan.enabled": adapter.Toggle, "features.view_image": adapter.Toggle, "features.sleep_tool": adapter.Toggle,
	"features.unified_exec_tty": adapter.Toggle, "features.multi_agent_v2": adapter.Toggle,
}

// Settings takes a config.toml.
func (codex) Settings(content string) (kept string, dropped []string, err error) {
	var all table
	if err := toml.Unmarshal(text.Decode([]byte(content)), &all); err != nil {
		where := ""
		if e, ok := errors.AsType[*toml.DecodeError](err); ok { // whose own text may quote a value
			line, _ := e.Position()
			where = fmt.Sprintf(" at line %d", line)
		}
		return "", nil, fmt.Errorf("not valid TOML%s; pass a file in the format of Codex's config.toml", where)
	}
	if dropped, err = allowed.Sift(all); err != nil {
		return "", nil, err
	}
	return encode(all), dropped, nil
}
