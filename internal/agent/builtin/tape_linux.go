package builtin

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent/adapter"
	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// An account is what one command did, as far as the model and later commands can tell.
type account struct {
	Output *text.CappedBuffer // as the model gets it
	End    shell.Ending
	Took   time.Duration
	// State is the shell's state after the command. It is nil for a terminal, whose state is in its processes.
	State *shell.State `json:",omitempty"`
}

// maxAccount is the most bytes of an account with its shell state. It keeps a [adapter.TapeCall] within what the gateway accepts.
const maxAccount = 4 << 20

// pidsOfACommand is more process ids than nearly any command uses up.
const pidsOfACommand = 1000

// runTool runs a call with valid arguments, and writes its output to forHook too.
func (a *agent) runTool(arguments string, forHook io.Writer) account {
	output := text.NewCappedBuffer(modelOutput)
	began := awake.Now()
	end := a.tool.run(arguments, io.MultiWriter(forHook, output))
	return account{Output: output, End: end, Took: awake.Since(began)}
}

// runOnTape is [agent.runTool], with the account put on the episode's tape if it has one. Where the episode follows another, it returns
// the recorded account: without running the call if the gateway says so, and otherwise if the call gives the same again.
func (a *agent) runOnTape(arguments string, forHook io.Writer) (account, error) {
	if !a.hasTape {
		return a.runTool(arguments, forHook), nil
	}
	answer, err := a.gateway.tape(adapter.TapeCall{})
	if err != nil {
		return account{}, err
	}
	var recorded account
	if answer.Account != nil {
		if err := json.Unmarshal(answer.Account, &recorded); err != nil {
			return account{}, fmt.Errorf("the record of a command is damaged: %w", err)
		}
	}
	bash, hasShell := a.tool.(bashTool)
	if answer.Skip {
		if hasShell && recorded.State != nil {
			bash.shell.Restore(*recorded.State)
			bash.shell.StartNextAt(recorded.End.PID + pidsOfACommand) // so that no id that the model has seen is given out again
		}
		return recorded, a.report(recorded)
	}

	if hasShell && answer.Account != nil {
		bash.shell.StartNextAt(recorded.End.PID)
	}
	own := a.runTool(arguments, forHook)
	if answer.Account != nil && own.agreesWith(recorded) {
		own.Output, own.Took = recorded.Output, recorded.Took
	}
	if hasShell {
		own.State = new(bash.shell.State())
	}
	return own, a.report(own)
}

func (c account) agreesWith(recorded account) bool {
	sameEnd := c.End.Code == recorded.End.Code && slices.Equal(c.End.Notes, recorded.End.Notes)
	return sameEnd && text.EqualButForReadings(c.Output.String(), recorded.Output.String())
}

// report has the gateway put an account on the tape.
func (a *agent) report(c account) error {
	encoded, err := json.Marshal(c)
	if err == nil && len(encoded) > maxAccount {
		c.State = nil
		encoded, err = json.Marshal(c)
	}
	if err != nil {
		return err
	}
	_, err = a.gateway.tape(adapter.TapeCall{Account: encoded, Resumable: c.State != nil})
	return err
}

func (c *client) tape(call adapter.TapeCall) (answer adapter.TapeAnswer, err error) {
	body, _ := json.Marshal(call) // bytes and a boolean always encode
	if body, err = c.post(adapter.TapePath, "application/json", body); err != nil {
		return answer, fmt.Errorf("recording a command failed: %w", err)
	}
	return answer, json.Unmarshal(body, &answer)
}
