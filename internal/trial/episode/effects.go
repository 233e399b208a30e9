package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

const (
	defaultExecTimeout = time.Minute
	// maxCommandBytes is just under the kernel's limit on the length of one argument.
	maxCommandBytes = 128_000
)

type effectFunc = func(context.Context, *abi.EffectCall) (*abi.EffectReply, error)

// effects returns the implementations of the effects that the harness has been granted, for its instance in s.
func (e *episode) effects(s *scope) host.Effects {
	granted := host.Effects{}
	for effect, f := range (host.Effects{
		abi.EffectExec: e.execOnTape, abi.EffectModel: s.ask, abi.EffectAttempt: e.attempt, abi.EffectFiles: e.fileOnTape,
		abi.EffectAgent: e.runSubAgent,
	}) {
		if slices.Contains(e.Grant, effect) {
			granted[effect] = e.traced(s, f)
		}
	}
	return granted
}

// traced wraps an effect so that its call and its reply are written to the trace. It runs inside a hook, so e.mu is held.
func (e *episode) traced(s *scope, perform effectFunc) effectFunc {
	return func(ctx context.Context, call *abi.EffectCall) (reply *abi.EffectReply, err error) {
		if err := e.record(s, trace.Record{Type: trace.TypeEffectCall, EffectCall: call}); err != nil {
			return nil, err
		}
		e.acts.add(call.Append(nil))
		began := awake.Now()
		defer func() { s.inEffects += awake.Since(began) }()
		switch {
		case s.firing == abi.HookLearn && call.Model == nil:
			reply = refuse("learn has no workspace, so only the model effect works there")
		case s.isSubAgent && (call.Agent != nil || call.Attempt != nil):
			reply = refuse("a sub-agent's instance cannot run sub-agents or make attempts; look at whether the event is a sub-agent's")
		default:
			if reply, err = perform(ctx, call); err != nil {
				return nil, err
			}
		}
		e.Secrets.Message(reply)
		return reply, e.record(s, trace.Record{Type: trace.TypeEffectReply, EffectReply: reply})
	}
}

// refuse returns the reply to an invalid effect call. The harness sees an error, and the episode goes on.
func refuse(format string, args ...any) *abi.EffectReply {
	return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindInvalid, Message: fmt.Sprintf(format, args...)}}
}

func (s *scope) ask(_ context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	reply, failure, err := s.gateway.Ask(call.Model)
	return &abi.EffectReply{Model: reply, Error: failure}, err
}

func checkCommand(c *abi.ExecCall) (refusal *abi.EffectReply) {
	if c != nil && (len(c.Command) > maxCommandBytes || strings.ContainsRune(c.Command, 0)) {
		return refuse("a command may not hold a NUL byte or more than 128,000 bytes; pass data as standard input")
	}
	return nil
}

// duration converts a harness's milliseconds. It caps them at a year, so that they cannot overflow.
func duration(ms uint64) time.Duration {
	return time.Duration(min(ms, 365*24*3600*1000)) * time.Millisecond
}

var errExecTimeout = errors.New("the command timed out")

// exec runs a harness's shell command in the agent's fence.
func (e *episode) exec(ctx context.Context, c *abi.ExecCall) (*abi.EffectReply, error) {
	limited, cancel := e.fence.WithTimeoutCause(ctx, cmp.Or(duration(c.TimeoutMS), defaultExecTimeout), errExecTimeout)
	defer cancel()
	output := e.Secrets.Log(maxOutput)
	exit, err := e.fence.Run(limited, fence.Command{
		Args: []string{e.Task.RootFS.Shell(), "-c", "--", e.gateway.ToLiveIDs(c.Command)}, Env: e.env(),
		Stdin: strings.NewReader(c.Stdin), Stdout: output, Stderr: output,
	})
	timedOut := errors.Is(err, errExecTimeout)
	if err != nil && !timedOut {
		return nil, err
	}
	reply := &abi.ExecReply{ExitCode: int32(exit), TimedOut: timedOut, Truncated: output.Truncated()}
	reply.Output = e.gateway.ToRecordedIDs(output.String())
	return &abi.EffectReply{Exec: reply}, nil
}

// These bound what a harness is shown of the files that an inner episode changed: their number, and the bytes of each and of all.
const (
	maxFiles      = 1000
	maxFileBytes  = 64 << 10
	maxFilesBytes = 1 << 20
)

type attempts struct {
	usable      []bool // for each inner episode (attempt) that this episode has run, whether it left a change set
	leftRunning []int  // the numbers of those that left a process running
	// If this episode is itself an attempt (an inner episode), number counts it from 1, and input is the harness's text for it.
	number uint32
	input  string
}

func (a *attempts) isUsable(number uint32) bool {
	return int64(number) <= int64(len(a.usable)) && a.usable[number-1]
}

// An innerFault is a harness's fault inside an attempt or a sub-agent, or for using up its [room]. It has no Unwrap method, or the trace
// would record the fault for the calling hook, where a replay could not reproduce it.
type innerFault struct{ fault *host.Fault }

func (f innerFault) Error() string { return f.fault.Error() }

// attempt is the attempt effect: it runs an inner episode on a copy of the workspace, out of this episode's budget.
func (e *episode) attempt(ctx context.Context, call *abi.EffectCall) (*abi.EffectReply, error) {
	c := call.Attempt
	if refusal := e.checkAttempt(c); refusal != nil {
		return refusal, nil
	}
	began := e.budget.Elapsed()
	source, course, whole := e.sharing.follower.Attempt(len(e.attempts.usable) + 1)
	if whole != nil {
		e.attempts.usable = append(e.attempts.usable, false)
		return e.copyAttempt(source, course, whole)
	}
	copyDir, err := e.Scratch.Make()
	if err != nil {
		return nil, err
	}
	defer func() { _ = files.RemoveAll(copyDir) }() // anything left is removed with the whole scratch folder
	task, err := e.attemptTask(ctx, c, copyDir)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case files.IsDiskFailure(err):
		return nil, fmt.Errorf("copying the workspace for an attempt: %w; make room, or set TMPDIR, and run again with --resume", err)
	case err != nil:
		why := strings.ReplaceAll(err.Error(), filepath.Dir(copyDir), "") // a harness must not learn the host's paths
		return refuse("the workspace could not be copied, perhaps since something is writing to it: %s", why), nil
	}
	e.attempts.usable = append(e.attempts.usable, false)
	number := len(e.attempts.usable)
	inner, check := e.newAttempt(c, task, number)
	if err := os.MkdirAll(inner.out, 0o755); err != nil {
		return nil, err
	}
	if course != nil {
		inner.follow(source, course)
	}
	o, err := inner.run(ctx)
	e.acts.add([]byte(o.Acts))
	if o.Followed != nil {
		e.sharing.attempts.Skipped += o.Followed.Skipped
		e.sharing.attempts.Strayed = e.sharing.attempts.Strayed || o.Followed.Strayed
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case o.Fault != nil:
		o.Fault.Cause += fmt.Sprintf(" (in attempt %d)", number)
		return nil, innerFault{o.Fault}
	case o.TooLarge != "":
		return refuse("attempt %d cannot be used: %s", number, o.TooLarge), nil
	}
	reply := &abi.EffectReply{Attempt: &abi.AttemptReply{
		Number: uint32(number), FinalText: o.FinalText, EndedBy: o.EndedBy, Check: check.reply, ModelCalls: uint32(o.Usage.ModelCalls),
	}}
	if reply.Attempt.Files, err = listFiles(inner.out, e.Task.RootFS.Workdir); err != nil {
		return nil, err
	}
	e.Secrets.Message(reply)
	e.noteAttempt(branch.Attempt{
		Number: number, Reply: reply.Append(nil), Took: e.budget.Elapsed() - began, Usage: o.Usage, Acts: o.Acts, LeftRunning: o.LeftRunning,
	})
	return reply, nil
}

// noteAttempt makes a finished attempt usable, and puts it on the tape.
func (e *episode) noteAttempt(a branch.Attempt) {
	e.attempts.usable[a.Number-1] = true
	if a.LeftRunning {
		e.attempts.leftRunning = append(e.attempts.leftRunning, a.Number)
	}
	e.sharing.tape.AddAttempt(a)
}

func (e *episode) checkAttempt(c *abi.AttemptCall) (refusal *abi.EffectReply) {
	switch {
	case e.attempts.number != 0:
		return refuse("an attempt cannot make attempts; look at its number in the start hook")
	case len(e.attempts.usable) == budget.MaxAttempts:
		return refuse("an episode can make at most %d attempts", budget.MaxAttempts)
	case c.From != 0 && !e.attempts.isUsable(c.From):
		return refuse("there is no attempt %d to go on from", c.From)
	}
	return cmp.Or(e.refuseIfSpent(), checkCommand(c.Check))
}

// refuseIfSpent returns the reply to an effect that needs a model call, if the episode has none left.
func (e *episode) refuseIfSpent() *abi.EffectReply {
	spent := e.budget.CheckLimits()
	if spent == nil || errors.Is(spent, budget.ErrRunCost) { // past --max-cost, let the next model call end the trial in error
		return nil
	}
	return &abi.EffectReply{Error: &abi.Error{Kind: abi.ErrorKindBudget, Message: spent.Error()}}
}

// innerLimits returns the limits of an attempt or a sub-agent. It gets at most 90% of the time left, so the harness can use its result.
func (e *episode) innerLimits(modelCalls uint32, timeoutMS uint64) budget.Limits {
	most := max(duration(e.budget.Left().TimeMS)/10*9, 1)
	return budget.Limits{ModelCalls: int(modelCalls), Time: min(cmp.Or(duration(timeoutMS), most), most), Parent: e.budget}
}

// attemptTask returns the task for an attempt (an inner episode). If it starts from this episode's changes, they go into copyDir.
func (e *episode) attemptTask(ctx context.Context, c *abi.AttemptCall, copyDir string) (task Task, err error) {
	task = e.Task
	if c.AppendTask != "" {
		task.Instruction = withParagraph(task.Instruction, c.AppendTask)
	}
	from := copyDir
	switch {
	case c.From != 0:
		from = branch.AttemptDir(e.out, int(c.From))
	case e.firing == abi.HookStart && !e.harnessActed.Load(): // nothing has changed the workspace yet
		return task, nil
	default:
		if err := e.capture(ctx, "", copyDir); err != nil {
			return task, err
		}
	}
	task.Files, task.Setup = nil, false // the change set already holds the step's files and the results of its setup.sh
	task.EarlierWork, err = workspace.Load(from)
	return task, err
}

// newAttempt returns an inner episode for the attempt effect.
func (e *episode) newAttempt(c *abi.AttemptCall, task Task, number int) (*episode, *checker) {
	check := &checker{call: c.Check}
	config := e.Config
	config.Task, config.Tester = task, check
	config.Limits = e.innerLimits(c.MaxModelCalls, c.TimeoutMS)
	inner := newEpisode(config, branch.AttemptDir(e.out, number))
	check.episode, inner.ownInstruction, inner.room = inner, e.ownInstruction, e.room
	inner.attempts = attempts{number: uint32(number), input: c.Input}
	inner.sharing.fromScratch, inner.sharing.misses = e.sharing.fromScratch, e.sharing.misses
	inner.harnessActed.Store(c.AppendTask != "")
	return inner, check
}

// A checker runs the harness's check command in the fence of an inner episode, for at most half of the outer episode's time left.
type checker struct {
	episode *episode
	call    *abi.ExecCall
	reply   *abi.ExecReply
}

func (*checker) Mounts() []fence.Mount { return nil }

func (*checker) Intercepts() []string { return nil }

func (c *checker) Test(ctx context.Context, _ *sandbox.Fence, _ string, _ func() (workspace.Changes, error)) {
	if c.call == nil {
		return
	}
	call := *c.call
	half := max(c.episode.Limits.Parent.Left().TimeMS/2, 1)
	call.TimeoutMS = min(cmp.Or(call.TimeoutMS, uint64(defaultExecTimeout.Milliseconds())), half)
	if reply, err := c.episode.exec(ctx, &call); err == nil {
		c.reply = reply.Exec
	}
}

// listFiles returns the files of the change set in dir as a harness is shown them, with paths relative to workdir.
func listFiles(dir, workdir string) (files []abi.File, err error) {
	changes, err := workspace.Load(dir)
	if err != nil {
		return nil, err
	}
	name := func(p workspace.Text) string {
		if !changes.Layer {
			return string(p)
		}
		return strings.TrimPrefix("/"+string(p), strings.TrimSuffix(path.Clean(workdir), "/")+"/")
	}
	room := int64(maxFilesBytes)
	for _, e := range changes.Entries {
		if e.Kind == workspace.Dir || len(files) == maxFiles {
			continue
		}
		head, err := changes.Head(e, min(room, maxFileBytes))
		if err != nil {
			return nil, err
		}
		room -= int64(len(head))
		files = append(files, abi.File{Path: name(e.Path), Size: uint64(e.Size), Content: string(head)})
	}
	for _, p := range changes.Deleted[:min(len(changes.Deleted), maxFiles-len(files))] {
		files = append(files, abi.File{Path: name(p), Deleted: true})
	}
	return files, nil
}
