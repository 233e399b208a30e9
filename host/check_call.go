package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// This file checks what a harness decides about one model call: the request before it, and the reply after it.

const (
	// maxToolNames is larger than maxTools, because an agent may have many tools of its own.
	maxToolNames = 1024
	// maxNewCalls bounds the tool calls that a harness writes into one reply.
	maxNewCalls = 128
)

func checkBeforeModel(d *abi.BeforeModelDecision) error {
	for _, edit := range d.Edits {
		if err := checkMessages(edit.Messages); err != nil {
			return err
		}
	}
	if err := checkMessages(d.AppendOnce); err != nil {
		return fmt.Errorf("among the messages for this call only, %w", err)
	}
	if d.Tools != nil {
		if err := checkToolList(d.Tools); err != nil {
			return err
		}
	}
	return checkRequest(d.Append, d.Params)
}

func checkToolList(list *abi.ToolList) error {
	if err := checkToolNames(list.Keep); err != nil {
		return err
	}
	if err := checkTools(list.Add); err != nil {
		return err
	}
	for _, tool := range list.Add {
		if slices.Contains(list.Keep, tool.Name) {
			return fmt.Errorf("the tool %q is both kept and added; do one or the other", tool.Name)
		}
	}
	return nil
}

// checkToolNames checks a choice among existing tools. Their names are the agent's, so they need not follow our rule for names.
func checkToolNames(names []string) error {
	if len(names) > maxToolNames {
		return fmt.Errorf("it names %d tools, and the limit is %d", len(names), maxToolNames)
	}
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			return errors.New("a list of tools has an empty name; leave it out")
		}
		if seen[name] {
			return fmt.Errorf("a list of tools names %.100q twice; name it once", name)
		}
		seen[name] = true
	}
	return nil
}

func checkAfterModel(e *abi.AfterModel, d *abi.AfterModelDecision) error {
	switch {
	case d.Text == nil && d.ToolCalls == nil:
		return nil
	case d.Retry != nil:
		return errors.New("it may edit a reply or retry it, but not both")
	case e.Reply == nil || e.Error != nil:
		return errors.New("the model call failed, so there is no reply to edit; look at the error first, and retry or do nothing")
	case d.ToolCalls == nil:
		return nil
	}
	return checkEditedCalls(e.Reply.ToolCalls, d.ToolCalls.Calls)
}

// checkEditedCalls checks only what the harness wrote. A call that it kept as the model wrote it may be malformed, and the agent
// tells the model so.
func checkEditedCalls(original, edited []abi.ToolCall) error {
	kept, modelIDs := map[abi.ToolCall]int{}, map[string]bool{}
	for _, call := range original {
		kept[call]++
		modelIDs[call.ID] = true
	}
	var written []abi.ToolCall
	uses := map[string]int{}
	for _, call := range edited {
		uses[call.ID]++
		if kept[call] > 0 {
			kept[call]--
		} else {
			written = append(written, call)
		}
	}
	if len(written) > maxNewCalls {
		return fmt.Errorf("it writes %d tool calls into one reply, and the limit is %d", len(written), maxNewCalls)
	}
	for _, call := range written {
		switch {
		case call.ID != "" && uses[call.ID] > 1:
			return fmt.Errorf("two tool calls have the id %.100q; leave a new call's id empty, and it is given one", call.ID)
		case call.ID != "" && !modelIDs[call.ID] && !isName(call.ID, ""):
			return fmt.Errorf("a tool call has the id %.100q; use 1 to 64 letters, digits, _ and -, or leave it empty", call.ID)
		}
		if err := checkNewCall(call); err != nil {
			return err
		}
	}
	return nil
}

func checkNewCall(call abi.ToolCall) error {
	switch {
	case call.Kind < abi.ToolKindOther || call.Kind > abi.ToolKindEdit:
		return fmt.Errorf("a tool call has the unknown kind %v", call.Kind)
	case call.Kind == abi.ToolKindShell && strings.TrimSpace(call.Command) == "":
		return errors.New("a shell call has no command; give it one or leave it out")
	case call.Kind == abi.ToolKindShell:
		return nil
	case strings.TrimSpace(call.Name) == "":
		return errors.New("a tool call needs its tool's name, or the shell kind and a command")
	case call.Arguments != "" && !isObject(call.Arguments):
		return fmt.Errorf("the arguments of the call to %.100q must be a JSON object", call.Name)
	}
	return nil
}
