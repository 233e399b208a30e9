package episode

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/wholefile"
)

// This file has the files effect. A command in the fence does the work, so no path of a harness's is ever followed on the host.

// fileOnTape is the files effect.
func (e *episode) fileOnTape(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	reply, err := e.onTape(call.WriteFile != nil, func() (*abi.EffectReply, error) {
		if call.WriteFile != nil {
			return e.writeFile(ctx, call.WriteFile)
		}
		return e.readFile(ctx, call.ReadFile.Path)
	})
	if err != nil {
		return nil, err
	}
	if call.WriteFile != nil {
		e.harnessActed.Store(true)
	}
	return reply, nil
}

func (e *episode) readFile(ctx context.Context, name string) (*abi.EffectReply, error) {
	limit := e.Harness.Limits().MessageBytes
	advice := fmt.Sprintf("the limit is %s, so read a part of it with exec", humanize.IBytes(uint64(limit)))
	content := text.NewCappedBuffer(limit + 1)
	failure, err := e.runFileCommand(ctx, "read", name, fence.Command{
		Args: wholefile.ReadArgs(e.gateway.ToLiveIDs(name), limit), Stdout: content,
	})
	if failure != nil && failure.Kind == abi.ErrorKindTooLong {
		failure.Message += "; " + advice
	}
	if failure != nil || err != nil {
		return &abi.EffectReply{Error: failure}, err
	}
	return &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: e.gateway.ToRecordedIDs(content.String())}}, nil
}

func (e *episode) writeFile(ctx context.Context, c *abi.WriteFileCall) (*abi.EffectReply, error) {
	// A harness reads secrets masked. If it edited such a file, the mask would take the secret's place.
	if len(e.Secrets) > 0 && strings.Contains(c.Content, secret.Mask) {
		old, err := e.readFile(ctx, c.Path)
		if err != nil {
			return nil, err
		}
		if old.ReadFile != nil && e.Secrets.Text(old.ReadFile.Content) != old.ReadFile.Content {
			message := fmt.Sprintf("cannot write %.200q: it holds a secret, which %s would replace; edit it with a command", c.Path, secret.Mask)
			return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: message}}, nil
		}
	}
	failure, err := e.runFileCommand(ctx, "write", c.Path, fence.Command{
		Args: wholefile.WriteArgs(e.gateway.ToLiveIDs(c.Path), c.Executable), Stdin: strings.NewReader(e.gateway.ToLiveIDs(c.Content)),
	})
	return &abi.EffectReply{Error: failure}, err
}

// runFileCommand runs [wholefile] with c's arguments and streams. It returns the failure that the harness is to see, or else an error
// that ends the episode. verb and name are for the failure's message.
func (e *episode) runFileCommand(ctx context.Context, verb, name string, c fence.Command) (*abi.Error, error) {
	failed := func(kind abi.ErrorKind, why string) (*abi.Error, error) {
		return &abi.Error{Kind: kind, Message: fmt.Sprintf("cannot %s %.200q: %s", verb, name, why)}, nil
	}
	limited, cancel := e.fence.WithTimeoutCause(ctx, defaultExecTimeout, errExecTimeout)
	defer cancel()
	complaint := e.Secrets.Log(4096)
	c.Args, c.Name, c.Stderr = append([]string{fence.Self}, c.Args...), wholefile.Name, complaint
	if path.IsAbs(name) {
		c.Dir = "/" // the workspace may be gone
	}
	exit, err := e.fence.RunUncounted(limited, c)
	switch why := e.lastLine(complaint); {
	case errors.Is(err, errExecTimeout):
		return failed(abi.ErrorKindOther, "that took more than a minute")
	case err != nil || exit == 0:
		return nil, err
	case exit == wholefile.ExitNotFound:
		return failed(abi.ErrorKindNotFound, why)
	case exit == wholefile.ExitTooLarge:
		return failed(abi.ErrorKindTooLong, why)
	case exit == wholefile.ExitRefused:
		return failed(abi.ErrorKindInvalid, why)
	case agentExit(exit).neverStarted() && e.isUntouched():
		return nil, fmt.Errorf("the files effect does not work in this fence: its command ended with status %d: %s", exit, why)
	default:
		return failed(abi.ErrorKindOther, strings.TrimSuffix(fmt.Sprintf("its command ended with status %d: %s", exit, why), ": "))
	}
}

// isUntouched reports whether the fence is still as the task made it, so that neither the agent nor the harness can be to blame if
// cavesson's own programs fail there.
func (e *episode) isUntouched() bool {
	return !e.harnessActed.Load() && !e.agentStarted.Load() && !e.Task.hasEarlierWork()
}
