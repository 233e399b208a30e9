package gemini

import (
	"fmt"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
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
