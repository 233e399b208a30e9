package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// This file has only the checks that need no knowledge of the agent. The code that carries a decision out must check the rest.

const maxTools = 128

func checkManifest(m *abi.Manifest) error {
	unknownHook := func(h abi.Hook) bool { return h < abi.HookStart || h > abi.HookLearn }
	unknownEffect := func(e abi.Effect) bool { return e < abi.EffectExec || e > abi.EffectAgent }
	switch {
	case m.Revision > abi.Revision || slices.ContainsFunc(m.Hooks, unknownHook) || slices.ContainsFunc(m.Effects, unknownEffect):
		return fmt.Errorf("it was built for a newer ABI than this host's %s revision %d; upgrade cavesson, or build it again with this one",
			abi.Module, abi.Revision)
	case len(m.Hooks) == 0:
		return errors.New("it registers no hook; call a function such as harness.OnStart from init, not from main, which never runs")
	case len(m.Tools) > 0 && !slices.Contains(m.Hooks, abi.HookBeforeTool):
		return errors.New("it defines tools but not the before_tool hook, which answers their calls")
	}
	slices.Sort(m.Hooks)
	slices.Sort(m.Effects)
	m.Hooks, m.Effects = slices.Compact(m.Hooks), slices.Compact(m.Effects)
	return checkTools(m.Tools)
}

func checkTools(tools []abi.Tool) error {
	if len(tools) > maxTools {
		return fmt.Errorf("it defines %d tools, and the limit is %d", len(tools), maxTools)
	}
	for i, t := range tools {
		var schema struct{ Type string }
		switch {
		case !isName(t.Name, ""):
			return fmt.Errorf("a tool is named %q; use 1 to 64 letters, digits, _ and -", t.Name)
		case slices.ContainsFunc(tools[:i], func(other abi.Tool) bool { return other.Name == t.Name }):
			return fmt.Errorf("two tools are named %q; rename one", t.Name)
		case t.Schema != "" && (json.Unmarshal([]byte(t.Schema), &schema) != nil || schema.Type != "object"):
			return fmt.Errorf(`the schema of the tool %q must be JSON that has "type": "object"`, t.Name)
		}
	}
	return nil
}

func checkDecision(e *abi.Event, d *abi.Decision) error {
	for hook, set := range [...]bool{
		abi.HookStart: d.Start != nil, abi.HookBeforeModel: d.BeforeModel != nil, abi.HookAfterModel: d.AfterModel != nil,
		abi.HookBeforeTool: d.BeforeTool != nil, abi.HookAfterTool: d.AfterTool != nil, abi.HookStop: d.Stop != nil,
		abi.HookLearn: d.Learn != nil,
	} {
		if set && abi.Hook(hook) != e.Hook {
			return fmt.Errorf("it belongs to %v", abi.Hook(hook))
		}
	}
	switch {
	case d.Adopt != 0 && d.End == nil:
		return errors.New("adopting an attempt ends the episode, so it needs a final text")
	case e.Hook == abi.HookLearn:
		return checkLearning(e.Learn, d)
	case d.Start != nil:
		if err := checkTools(d.Start.Tools); err != nil {
			return err
		}
		return checkParams(d.Start.Params)
	case d.BeforeModel != nil:
		return checkBeforeModel(d.BeforeModel)
	case d.AfterModel != nil:
		return checkAfterModel(e.AfterModel, d.AfterModel)
	case d.BeforeTool != nil:
		return checkToolDecision(e.BeforeTool, d.BeforeTool)
	case d.Stop != nil && d.Stop.ContinueWith != nil && strings.TrimSpace(*d.Stop.ContinueWith) == "":
		return errors.New("continuing needs a message for the agent")
	}
	return nil
}

func checkLearning(e *abi.Learn, d *abi.Decision) error {
	switch {
	case d.End != nil:
		return errors.New("it is no part of an episode, so it cannot end one")
	case d.Learn != nil && d.Learn.Memory != nil && len(*d.Learn.Memory) > int(e.MaxMemoryBytes):
		return fmt.Errorf("the memory has %d bytes, and the limit is %d; keep less", len(*d.Learn.Memory), e.MaxMemoryBytes)
	}
	return nil
}

func checkRequest(messages []abi.Message, params *abi.ModelParams) error {
	if err := checkMessages(messages); err != nil {
		return err
	}
	return checkParams(params)
}

func checkToolDecision(call *abi.ToolCall, d *abi.BeforeToolDecision) error {
	set := 0
	for _, field := range [...]*string{d.Command, d.Arguments, d.Deny, d.Answer} {
		if field != nil {
			set++
		}
	}
	switch {
	case set > 1:
		return errors.New("it may rewrite, deny or answer a call, but only one of these")
	case d.Command != nil && call.Kind != abi.ToolKindShell:
		return fmt.Errorf("%q is not a shell tool, so it has no command; rewrite its arguments instead", call.Name)
	case d.Arguments != nil && call.Kind == abi.ToolKindShell:
		return fmt.Errorf("%q is a shell tool; rewrite its command, not its arguments", call.Name)
	case d.Arguments != nil && !isObject(*d.Arguments):
		return errors.New("a tool's arguments must be a JSON object")
	}
	return nil
}

func isObject(text string) bool {
	return json.Valid([]byte(text)) && strings.TrimSpace(text)[0] == '{'
}

func checkParams(p *abi.ModelParams) error {
	switch {
	case p == nil:
	case p.Effort < abi.EffortUnspecified || p.Effort > abi.EffortHigh:
		return fmt.Errorf("unknown effort %v", p.Effort)
	case p.Temperature != nil && (!(*p.Temperature >= 0) || *p.Temperature > 2):
		return fmt.Errorf("the temperature must be from 0 to 2, not %v", *p.Temperature)
	}
	return nil
}

func checkMessages(messages []abi.Message) error {
	for i := range messages {
		if err := checkMessage(&messages[i]); err != nil {
			return fmt.Errorf("message %d %w", i+1, err)
		}
	}
	return nil
}

func checkMessage(m *abi.Message) error {
	switch {
	case m.Role < abi.RoleUser || m.Role > abi.RoleSystem:
		return errors.New("needs a role: user or assistant")
	case strings.TrimSpace(m.Text) == "" && len(m.ToolCalls)+len(m.ToolResults)+len(m.Images) == 0:
		return errors.New("is empty; give it text or leave it out")
	case len(m.ToolCalls) > 0 && m.Role != abi.RoleAssistant:
		return errors.New("has tool calls, so its role must be assistant")
	case len(m.ToolResults)+len(m.Images) > 0 && m.Role != abi.RoleUser:
		return errors.New("has tool results or images, so its role must be user")
	}
	for _, image := range m.Images {
		subtype, ok := strings.CutPrefix(image.MediaType, "image/")
		if !ok || !isName(subtype, ".+") || len(image.Data) == 0 {
			return errors.New(`has an image without data or without a media type such as "image/png"`)
		}
	}
	return nil
}

// isName reports whether s has 1 to 64 characters, each a letter, a digit, an underscore, a hyphen or one of those in extra.
func isName(s, extra string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= 64 && strings.Trim(s, letters+extra) == ""
}
