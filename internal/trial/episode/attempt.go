package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

const (
	// What a harness is shown of an attempt's files.
	maxFiles      = 1000
	maxFileBytes  = 64 << 10
	maxFilesBytes = 1 << 20
)

type attempts struct {
	whole []bool // for each that the episode has made, whether it left a change set
	// own and input are set if the episode is itself one.
	own   uint32
	input string
}

func (a *attempts) left(number uint32) bool {
	return int64(number) <= int64(len(a.whole)) && a.whole[number-1]
}

// attemptFault hides its fault from the calling hook's record, which would otherwise not replay.
type attemptFault struct{ fault *host.Fault }

func (a attemptFault) Error() string { return a.fault.Error() }

func (e *episode) attempt(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Attempt
	if refusal := e.checkAttempt(c); refusal != nil {
		return refusal, nil
	}
	aside, err := e.Scratch.Make()
	if err != nil {
		return nil, err
	}
	defer func() { _ = files.RemoveAll(aside) }() // what stays is removed with the whole scratch folder
	told, err := e.attemptTask(ctx, c, aside)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case files.IsDiskFailure(err):
		return nil, fmt.Errorf("copying the workspace for an attempt: %w; make room, or set TMPDIR, and run again with --resume", err)
	case err != nil:
		why := strings.ReplaceAll(err.Error(), filepath.Dir(aside), "") // a harness is told no path of the host
		return refuse("the workspace could not be copied, perhaps since something is writing to it: %s", why), nil
	}
	e.attempts.whole = append(e.attempts.whole, false)
	number := len(e.attempts.whole)
	inner, check := e.newAttempt(c, told, number)
	if err := os.MkdirAll(inner.out, 0o755); err != nil {
		return nil, err
	}
	o, err := inner.complete(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case o.Fault != nil:
		o.Fault.Cause += fmt.Sprintf(" (in attempt %d)", number)
		return nil, attemptFault{o.Fault}
	case o.TooLarge != "":
		return refuse("attempt %d cannot be used: %s", number, o.TooLarge), nil
	}
	e.attempts.whole[number-1] = true
	reply := &abi.AttemptReply{Number: uint32(number), FinalText: o.FinalText, EndedBy: o.EndedBy, Check: check.reply, ModelCalls: uint32(o.Usage.ModelCalls)}
	reply.Files, err = listFiles(inner.out, e.Task.Site.Workdir)
	return &abi.EffectReply{Attempt: reply}, err
}

func (e *episode) checkAttempt(c *abi.AttemptCall) (refusal *abi.EffectReply) {
	switch spent := e.budget.Spent(); {
	case e.attempts.own != 0:
		return refuse("an attempt cannot make attempts; look at its number in the start hook")
	case len(e.attempts.whole) == budget.MaxAttempts:
		return refuse("an episode can make at most %d attempts", budget.MaxAttempts)
	case c.From != 0 && !e.attempts.left(c.From):
		return refuse("there is no attempt %d to go on from", c.From)
	case spent != nil && !errors.Is(spent, budget.ErrRunCost): // that one must end the trial in error, as the attempt's first call will
		return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindBudget, Message: spent.Error()}}
	}
	return checkCommand(c.Check)
}

// attemptTask returns the task as an attempt finds it. A copy of the episode's own work goes to aside.
func (e *episode) attemptTask(ctx context.Context, c *abi.AttemptCall, aside string) (told Task, err error) {
	told = e.Task
	if c.AppendTask != "" {
		told.Instruction = withParagraph(told.Instruction, c.AppendTask)
	}
	from := aside
	switch {
	case c.From != 0:
		from = AttemptDir(e.out, int(c.From))
	case e.firing == abi.HookStart && !e.meddled.Load(): // there is no work yet
		return told, nil
	default:
		if err := e.store(ctx, "", aside); err != nil {
			return told, err
		}
	}
	told.Files, told.Setup = nil, false // the work holds what they did
	told.Before, err = workspace.Load(from)
	return told, err
}

func (e *episode) newAttempt(c *abi.AttemptCall, told Task, number int) (*episode, *checker) {
	config, check := e.Config, &checker{call: c.Check}
	most := max(duration(e.budget.Left().TimeMS)/10*9, 1)
	config.Task, config.Guest = told, check
	config.Limits = budget.Limits{ModelCalls: int(c.MaxModelCalls), Time: min(cmp.Or(duration(c.TimeoutMS), most), most), Within: e.budget}
	inner := newEpisode(config, AttemptDir(e.out, number))
	inner.attempts, check.episode = attempts{own: uint32(number), input: c.Input}, inner
	inner.meddled.Store(c.AppendTask != "")
	return inner, check
}

// A checker runs an attempt's check.
type checker struct {
	episode *episode
	call    *abi.ExecCall
	reply   *abi.ExecReply
}

func (*checker) Mounts() []fence.Mount { return nil }

func (c *checker) Test(ctx context.Context, _ *sandbox.Fence, _ string) {
	if c.call == nil {
		return
	}
	call, half := *c.call, max(c.episode.Limits.Within.Left().TimeMS/2, 1)
	call.TimeoutMS = min(cmp.Or(call.TimeoutMS, uint64(defaultExecTimeout.Milliseconds())), half)
	if reply, err := c.episode.exec(ctx, &abi.EffectCall{Exec: &call}); err == nil {
		c.reply = reply.Exec
	}
}

func listFiles(dir, workdir string) (files []abi.File, err error) {
	changes, err := workspace.Load(dir)
	name := func(p workspace.Text) string {
		if !changes.Layer {
			return string(p)
		}
		return strings.TrimPrefix("/"+string(p), strings.TrimSuffix(path.Clean(workdir), "/")+"/")
	}
	room := int64(maxFilesBytes)
	for _, e := range changes.Entries {
		if e.Kind != workspace.Dir && len(files) < maxFiles && err == nil {
			var head []byte
			head, err = changes.Head(e, min(room, maxFileBytes))
			room -= int64(len(head))
			files = append(files, abi.File{Path: name(e.Path), Size: uint64(e.Size), Content: string(head)})
		}
	}
	for _, p := range changes.Deleted[:min(len(changes.Deleted), maxFiles-len(files))] {
		files = append(files, abi.File{Path: name(p), Deleted: true})
	}
	return files, err
}
