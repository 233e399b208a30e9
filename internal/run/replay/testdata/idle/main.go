// A harness that has every hook of an episode, and never acts.
package main

import "github.com/cavesson-dev/cavesson/guest-sdk/harness"

func init() {
	harness.OnStart(func(*harness.Start) {})
	harness.BeforeModel(func(*harness.ModelRequest) {})
	harness.AfterModel(func(*harness.ModelReply) {})
	harness.BeforeTool(func(*harness.ToolCall) {})
	harness.AfterTool(func(*harness.ToolResult) {})
	harness.OnStop(func(*harness.Stop) {})
}

func main() {}
