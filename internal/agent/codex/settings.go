package codex

import (
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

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
