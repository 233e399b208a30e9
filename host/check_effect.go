package host

import (
	"errors"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// maxPathBytes is Linux's PATH_MAX, less the closing NUL.
const maxPathBytes = 4095

// checkEffectCall finds mistakes in the harness's own code. Its error is a fault.
func checkEffectCall(c *abi.EffectCall) error {
	switch c.Effect() {
	case abi.EffectExec, abi.EffectAttempt, abi.EffectFiles:
		return nil
	case abi.EffectModel:
		if err := checkTools(c.Model.Tools); err != nil {
			return err
		}
		return checkRequest(c.Model.Messages, c.Model.Params)
	case abi.EffectAgent:
		if err := checkToolNames(c.Agent.Tools); err != nil {
			return err
		}
		return checkParams(c.Agent.Params)
	}
	return errors.New("it must ask for exactly one effect")
}

// checkEffectInput checks a path or a sub-agent's task. A harness's tool often passes these on from the model, so a bad one is not
// a fault: the harness gets the error as the effect's reply.
func checkEffectInput(c *abi.EffectCall) error {
	switch {
	case c.ReadFile != nil:
		return checkPath(c.ReadFile.Path)
	case c.WriteFile != nil:
		return checkPath(c.WriteFile.Path)
	case c.Agent != nil && strings.TrimSpace(c.Agent.Task) == "":
		return errors.New("the sub-agent's task is empty; say what it should do")
	}
	return nil
}

func checkPath(path string) error {
	switch {
	case path == "":
		return errors.New("the path is empty; name a file")
	case len(path) > maxPathBytes || strings.ContainsRune(path, 0):
		return errors.New("a path may not hold a NUL byte or more than 4,095 bytes")
	}
	return nil
}
