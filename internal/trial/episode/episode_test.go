package episode

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

func TestAFinishedEpisodeStoresItsWorkAndItsTrace(t *testing.T) {
	r := newRig(t, "Work.")
	r.plays("Work", "cat given > made; rm given")
	o := r.run(ByAgent)
	r.same([]any{"", false, 0, "Done.", PhaseCapture}, []any{o.Reason, o.AgentFailed, *o.AgentExit, o.FinalText, o.Phase})
	r.same([]any{2, o.Usage}, []any{o.Usage.ModelCalls, o.Paid})
	r.same(map[string]string{"made": "public"}, changed(r.out))
	changes := must(workspace.Load(r.out))
	r.same([]any{"Done.", []workspace.Text{"given"}}, []any{changes.Final, changes.Deleted})
	r.same("start prompt before_model after_model before_tool after_tool before_model after_model stop end", r.outline())
	r.same("public", string(must(os.ReadFile(filepath.Join(r.Task.RootFS.Files, "given")))))
}

func TestASpentBudgetKeepsTheWorkSoFar(t *testing.T) {
	for by, limit := range map[string]func(*rig){
		ByModelCalls: func(r *rig) { r.Limits.ModelCalls = 1 },
		ByTokens:     func(r *rig) { r.Limits.Tokens = 1 },
	} {
		t.Run(by, func(t *testing.T) {
			r := newRig(t, "Work.")
			r.plays("Work", "touch first", "touch second")
			limit(r)
			o := r.run(by)
			r.same([]any{1, true}, []any{o.Usage.ModelCalls, o.AgentExit == nil})
			r.same(map[string]string{"first": ""}, changed(r.out))
		})
	}
}

func TestTimeEndsAnAgentThatNeverExits(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent, r.Limits.Time = agent.Command("sleep 600"), 200*time.Millisecond
	r.run(ByTime)
	r.same(map[string]string{}, changed(r.out))
}

func TestAnAgentThatFailsIsStillGraded(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent = agent.Command("touch made; echo so far; echo noise >&2; echo the cause >&2; exit 3")
	o := r.run(ByAgent)
	r.same([]any{true, 3, "the agent exited with status 3: the cause"}, []any{o.AgentFailed, *o.AgentExit, o.Reason})
	r.same([]string{"so far", "so far\n", "noise\nthe cause\n"}, []string{o.FinalText, r.file(StdoutFile), r.file(StderrFile)})
	r.same(map[string]string{"made": ""}, changed(r.out))
}

func TestAnAgentThatCannotStartIsAnError(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent = agent.Command("no-such-agent")
	r.fail(t.Context(), "check how it is started")
}

// A harness could otherwise turn a zero into an error, by breaking the agent.
func TestAnAgentThatCannotStartAfterTheHarnessActedIsGraded(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent = agent.Command("no-such-agent")
	r.StandIn = &StandIn{Hooks: []abi.Hook{abi.HookStart}, Decide: func(*abi.Event) *abi.Decision {
		return &abi.Decision{Start: &abi.StartDecision{AppendTask: "More."}}
	}}
	r.same(true, r.run(ByAgent).AgentFailed)
}

func TestAProviderThatIsDownIsAnError(t *testing.T) {
	r := newRig(t, "Work.")
	r.provider = func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down", http.StatusServiceUnavailable) }
	o := r.fail(t.Context(), "kept failing")
	r.same([]any{true, 0, PhaseAgent}, []any{o.ModelIsDown, o.Usage.ModelCalls, o.Phase})
	r.same("start prompt before_model end", r.outline())
}

func TestAnInterruptIsAnError(t *testing.T) {
	r := newRig(t, "Work.")
	ctx, interrupt := context.WithCancelCause(t.Context())
	r.provider = func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body) // the server notices a closed connection only after the body
		interrupt(errors.New("interrupted"))
		<-req.Context().Done()
	}
	r.same(false, r.fail(ctx, "interrupted").ModelIsDown)
}

func TestForwardedSecretsAreNotStored(t *testing.T) {
	const value = "tok-9f8e7d6c5b4a3210"
	for name, isSecret := range map[string]bool{"a secret": true, "an ordinary variable": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Work.")
			r.plays("Work", `echo "$VALUE" | tee made`)
			r.Sandbox.Env.Values = map[string]string{"VALUE": value}
			if isSecret {
				r.Sandbox.Env.Secrets, r.Secrets = []string{value}, r.Secrets.With(value)
			}
			r.run(ByAgent)
			r.same(!isSecret, strings.Contains(changed(r.out)["made"], value))
			r.same(!isSecret, strings.Contains(r.file(trace.File), value))
		})
	}
}

func (r *rig) setsUpWith(script string) {
	r.Task.Files, r.Task.Setup = files.Tree{"setup.sh": []byte(script)}.Write, true
}

func TestTheSetUpRunsBetweenItsHealthChecks(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent = agent.Command("cat order")
	r.Task.Ready = &HealthCheck{Command: "echo ready >> order; [ $(wc -l < order) = 2 ]", Timeout: time.Hour, Retries: 2}
	r.setsUpWith("echo setup >> order")
	r.Task.SetUpDone = &HealthCheck{Command: "echo done >> order", Timeout: time.Hour}
	r.same("ready\nready\nsetup\ndone", r.run(ByAgent).FinalText)
}

func TestAFailedSetUpIsAnError(t *testing.T) {
	r := newRig(t, "Work.")
	r.setsUpWith("echo no database; exit 4")
	r.same(PhaseFence, r.fail(t.Context(), "the step's set-up ended with status 4: no database").Phase)
}

func TestASetUpThatFailsOnEarlierWorkIsGraded(t *testing.T) {
	r := newRig(t, "Work.")
	r.Agent = agent.Command("touch obstacle")
	r.run(ByAgent)
	r.Task.EarlierWork, r.out = must(workspace.Load(r.out)), t.TempDir()
	r.setsUpWith("[ ! -e obstacle ]")
	r.run(BySetup)
	r.same(map[string]string{"obstacle": "", "setup.sh": "[ ! -e obstacle ]"}, changed(r.out))
}

// writingTests is a [Tester] that writes a file into the workspace, and keeps what it saw there.
type writingTests struct{ saw, finalText string }

func (*writingTests) Intercepts() []string { return nil }

func (*writingTests) Mounts() []fence.Mount { return nil }

func (w *writingTests) Test(ctx context.Context, f *sandbox.Fence, finalText string, store func() (workspace.Changes, error)) {
	must(store())
	var listing strings.Builder
	must(f.Run(ctx, fence.Command{Args: []string{"sh", "-c", "touch answers; ls"}, Stdout: &listing}))
	w.saw, w.finalText = listing.String(), finalText
}

func TestWhatTestsWriteInTheFenceIsNotInTheChangeSet(t *testing.T) {
	r := newRig(t, "Work.")
	tests := new(writingTests)
	r.Agent, r.Tester = agent.Command("touch made; echo finished"), tests
	r.run(ByAgent)
	r.same([]string{"answers\ngiven\nmade\n", "finished"}, []string{tests.saw, tests.finalText})
	r.same(map[string]string{"made": ""}, changed(r.out))
	r.same("finished", must(workspace.Load(r.out)).Final)
}

func TestAHarnessCanRunACommandAndEndTheEpisode(t *testing.T) {
	r := newRig(t, "Exec")
	r.Harness = actor()
	o := r.run(ByHarness)
	r.same([]any{"public", 0}, []any{o.FinalText, o.Usage.ModelCalls})
	r.same("start effect_call effect_reply decision end", r.outline())
	r.same(map[string]string{"by-harness": ""}, changed(r.out))
}

func TestAPanicInAHookIsTheHarnesssFault(t *testing.T) {
	r := newRig(t, "Panic")
	r.Harness = actor()
	r.plays("Panic", "touch first", "touch second")
	o := r.run(ByFault)
	r.same([]any{abi.HookAfterTool, true, PhaseAgent}, []any{o.Fault.Hook, strings.Contains(o.Reason, "on purpose"), o.Phase})
	r.same("start decision prompt before_model after_model before_tool after_tool fault end", r.outline())
}

func TestAdoptingAnAttemptThatWasNeverMadeIsAFault(t *testing.T) {
	r := newRig(t, "Work.")
	r.StandIn = &StandIn{Hooks: []abi.Hook{abi.HookStart}, Decide: func(*abi.Event) *abi.Decision {
		return &abi.Decision{End: new(""), Adopt: 1}
	}}
	fault := r.run(ByFault).Fault
	r.same([]any{host.FaultDecision, abi.HookStart}, []any{fault.Kind, fault.Hook})
}

func TestAnAdoptedAttemptBecomesTheEpisodesWork(t *testing.T) {
	r := newRig(t, "Attempt")
	r.Harness = actor()
	r.plays("first", "touch one")
	r.plays("second", "touch two")
	o := r.run(ByHarness)
	r.same([]any{2, 2, 4, "given\ntwo\n"}, []any{o.Attempts, o.Adopted, o.Usage.ModelCalls, o.FinalText})
	r.same(map[string]string{"two": ""}, changed(r.out))
	r.same(map[string]string{"one": ""}, changed(branch.AttemptDir(r.out, 1)))
	r.same([]Part{{Dir: r.out}, {Dir: branch.AttemptDir(r.out, 1), Attempt: 1}, {Dir: branch.AttemptDir(r.out, 2), Attempt: 2}}, Parts([]string{r.out}))
}

func TestLearnReturnsTheNewMemoryOrAFault(t *testing.T) {
	r := newRig(t, "")
	r.Harness, r.Memory = actor(), "old"
	r.startProvider()
	r.same("old new", must(Learn(t.Context(), r.Config, []abi.Example{{Instruction: "new"}}, r.out)))
	r.same("learn decision end", r.outline())

	r.out = t.TempDir()
	_, err := Learn(t.Context(), r.Config, []abi.Example{{Instruction: "Panic"}}, r.out)
	r.same(true, errors.As(err, new(*host.Fault)))
	r.same("learn fault end", r.outline())
}
