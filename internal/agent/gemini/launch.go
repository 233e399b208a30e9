package gemini

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// ownHome takes the place of the home for Gemini CLI's own files. Our settings are the user's settings in it, because
// system settings count only if root owns them and every folder above, and nobody in the fence is root.
const ownHome = fence.State + "/gemini"

// instructionsHeader tells the session that the workspace's instruction files are wanted.
const instructionsHeader = "X-Cavesson-Instructions"

// Launch starts with an untrusted workspace, so that its settings and .env files are not read. --skip-trust takes effect
// only after that, in time for hooks and MCP servers, which do not run without trust.
func (gemini) Launch(s adapter.Setup) adapter.Launch {
	home, trust := ownHome, "false"
	args := []string{"--model", disguiseModel(s.Model), "--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust"}
	if s.Unprotected {
		home, trust = fence.Home, "true"
	} else {
		args = append(args, "--extensions", "none", "--allowed-mcp-server-names", adapter.MCPName)
	}
	env := []string{
		"GOOGLE_GEMINI_BASE_URL=" + adapter.GatewayURL, "GEMINI_API_KEY=" + s.Token,
		"GEMINI_CLI_HOME=" + home, "GEMINI_CLI_TRUST_WORKSPACE=" + trust, "GEMINI_CLI_NO_RELAUNCH=true",
	}
	if s.Instructions || s.Unprotected {
		env = append(env, "GEMINI_CLI_CUSTOM_HEADERS="+instructionsHeader+":load")
	}
	return adapter.Launch{Args: args, Env: env, Files: map[string]string{home + "/.gemini/settings.json": settings(s)}}
}

// disguiseModel escapes the last letter of a name that Gemini CLI replaces with a newer model's whatever its settings
// say. The name goes into a URL as it is, so the gateway reads the plain one.
func disguiseModel(model string) string {
	if !slices.Contains([]string{"gemini-3-flash", "gemini-3.5-flash", "gemini-3.1-flash-lite"}, model) {
		return model
	}
	return fmt.Sprintf("%s%%%02X", model[:len(model)-1], model[len(model)-1])
}

// week is in milliseconds. Node's timers overflow at 24 days.
const week = 7 * 24 * 60 * 60 * 1000

func settings(s adapter.Setup) string {
	all := adapter.Object{}
	_ = json.Unmarshal([]byte(s.Settings), &all) // they are empty, or come from Settings
	for _, group := range []adapter.Object{quiet, tools(s), pinned(s.Model), clean(s)} {
		for path, value := range group {
			put(all, path, value)
		}
	}
	text, _ := json.MarshalIndent(all, "", "  ") // plain values always encode
	return string(text) + "\n"
}

// put sets the value at a path with dots.
func put(o adapter.Object, path string, value any) {
	key, rest, deeper := strings.Cut(path, ".")
	if deeper {
		inner, ok := o[key].(adapter.Object)
		if !ok {
			inner = adapter.Object{}
		}
		put(inner, rest, value)
		value = inner
	}
	o[key] = value
}

var quiet = adapter.Object{
	"security.auth.selectedType":           "gemini-api-key",
	"general.enableAutoUpdate":             false,
	"general.enableAutoUpdateNotification": false,
	"general.sessionRetention.enabled":     false,
	"general.plan.enabled":                 false,
	"general.retryFetchErrors":             false,
	"general.maxAttempts":                  4, // these also repeat an empty or malformed reply, which the gateway does not
	"privacy.usageStatisticsEnabled":       false,
	"telemetry.enabled":                    false,
	"advanced.autoConfigureMemory":         false,
	"model.requestTimeoutMs":               week,
	"model.disableLoopDetection":           true,
	"model.skipNextSpeakerCheck":           true,
	"tools.disableLLMCorrection":           true,
	"tools.shell.enableInteractiveShell":   false,
	"tools.useRipgrep":                     false, // or the tool's schema would depend on the host
}

func tools(s adapter.Setup) adapter.Object {
	hook := []adapter.Object{{"hooks": []adapter.Object{{"type": "command", "command": adapter.HookCommand, "timeout": week}}}}
	o := adapter.Object{
		"tools.core":          append(slices.Clone(facts.Tools), mcpPrefix+"*", "UpdateTopicTool"), // it goes by its class
		"hooksConfig.enabled": true,
		"hooks":               adapter.Object{"SessionStart": hook, "BeforeTool": hook, "AfterTool": hook, "AfterAgent": hook},

		"security.environmentVariableRedaction.allowed": []string{adapter.EnvToken},
	}
	if len(s.HarnessTools) > 0 {
		o["mcpServers."+adapter.MCPName] = adapter.Object{
			"type": "http", "url": adapter.GatewayURL + adapter.MCPPath, "trust": true, "timeout": week,
			"headers": adapter.Object{"Authorization": "Bearer $" + adapter.EnvToken},
		}
	}
	return o
}

// pinned keeps every call on the run's model: Gemini CLI would choose others for summaries, sub-agents and fallbacks,
// and newer ones for some names.
func pinned(model string) adapter.Object {
	name := disguiseModel(model)
	config := adapter.Object{"model": name}
	subAgent := adapter.Object{"modelConfig": config, "runConfig": adapter.Object{"maxTimeMinutes": week / 60_000}}
	o := adapter.Object{
		"experimental.dynamicModelConfiguration": true,
		"modelConfigs.modelIdResolutions":        adapter.Object{name: adapter.Object{"default": name, "contexts": []any{}}},
		"modelConfigs.modelChains":               adapter.Object{"preview": []any{}, "default": []any{}, "lite": []any{}},
		"modelConfigs.customOverrides":           []adapter.Object{{"match": adapter.Object{"overrideScope": "core"}, "modelConfig": config}},
		"agents.overrides.generalist":            subAgent,
		"agents.overrides.codebase_investigator": subAgent,
		"agents.overrides.cli_help.enabled":      false,
	}
	if name != model {
		o["modelConfigs.customAliases"] = adapter.Object{name: adapter.Object{"extends": "chat-base-3", "modelConfig": config}}
	}
	return o
}

func clean(s adapter.Setup) adapter.Object {
	if s.Unprotected {
		return nil
	}
	return adapter.Object{
		"security.auth.useExternal":     true, // the check of the key would read .env files again, now with trust
		"advanced.ignoreLocalEnv":       true,
		"skills.enabled":                false,
		"context.memoryBoundaryMarkers": []string{}, // no instruction file above the workspace

		"context.fileFiltering.respectGeminiIgnore": false,
	}
}

var number = adapter.Shape{Name: "a number", Fits: adapter.Is[float64]}

// allowed are the settings that only tune the agent's work. None holds text, in which Gemini CLI expands variables.
var allowed = adapter.Allowed{
	"context": adapter.Group, "context.fileFiltering": adapter.Group, "experimental": adapter.Group,
	"general": adapter.Group, "model": adapter.Group, "tools": adapter.Group, "tools.shell": adapter.Group,

	"context.includeDirectoryTree":                    adapter.Toggle,
	"context.fileFiltering.respectGitIgnore":          adapter.Toggle,
	"context.fileFiltering.enableRecursiveFileSearch": adapter.Toggle,
	"context.fileFiltering.enableFuzzySearch":         adapter.Toggle,
	"experimental.enableAgents":                       adapter.Toggle,
	"general.topicUpdateNarration":                    adapter.Toggle,
	"model.compressionThreshold":                      number,
	"model.maxSessionTurns":                           number,
	"tools.shell.enableShellOutputEfficiency":         adapter.Toggle,
	"tools.shell.inactivityTimeout":                   number,
	"tools.truncateToolOutputThreshold":               number,
	"useWriteTodos":                                   adapter.Toggle,
}

// stringOrComment matches strings too, so that a "//" inside one is left alone.
var stringOrComment = text.LazyRegexp(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/`)

func (gemini) Settings(content string) (kept string, dropped []string, err error) {
	return allowed.SiftJSON(withoutComments(string(text.Decode([]byte(content)))), facts.Title)
}

// withoutComments keeps the numbers of the lines.
func withoutComments(text string) string {
	return stringOrComment().ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == '"' {
			return s
		}
		return " " + strings.Repeat("\n", strings.Count(s, "\n"))
	})
}
