package builtin

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/cavesson-dev/cavesson/internal/agent/shell"
)

// readTask returns the agent's task. For a sub-agent it also starts to wait for the end of the input; see [EnvSubAgent].
func readTask() (task string, err error) {
	if os.Getenv(EnvSubAgent) == "" {
		instruction, err := os.ReadFile(os.Getenv(EnvInstructionFile))
		if err != nil {
			return "", fmt.Errorf("%s: %w", EnvInstructionFile, err)
		}
		return string(instruction), nil
	}
	if err := json.NewDecoder(os.Stdin).Decode(&task); err != nil {
		return "", fmt.Errorf("reading the task: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end too
		shell.Abort()
		os.Exit(1)
	}()
	return task, nil
}
