package trial

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// Begin fills in all of the result and the receipt that is known before the first episode.
func (t *Trial) Begin() {
	c, e := t.Candidate, t.Episode
	t.Result = Result{
		Harness: c.Label, HarnessDigest: c.HarnessDigest, MemoryDigest: c.MemoryDigest,
		Agent: e.Agent.Name, AgentVersion: e.Agent.Version, Model: e.Model.Ref, Scripted: e.Model.Scripted,
		Task: t.Task.Name, TaskDigest: t.Task.Digest, Images: t.RootFS.Images(), Modes: t.Sandboxes.Modes.Names(),
		Rep: t.Rep, Try: 1, Discarded: new(0), Seed: e.Seed, StartedAt: time.Now().UTC(),
	}
	t.Receipt = Receipt{Digests: Digests{
		Harness: c.HarnessDigest, Memory: c.MemoryDigest, Task: t.Task.Digest, Workspace: t.RootFS.Agent.Digest(),
	}}
	t.noteMachine(t.Local)
	t.noteSandboxes()
	if c.LearnFault != nil {
		t.Result.EndedBy, t.Result.Reason = episode.ByFault, c.LearnFault.Error()
		t.Result.blameHarness(c.LearnFault)
	}
}

// EarlierTries holds what a new try of a trial inherits from the earlier tries, which all ended in error.
type EarlierTries struct {
	// Count is the number of tries, and Discarded the number of those that were not [Excused].
	Count, Discarded int
	Paid             budget.Usage
	// Played is the last try's checkpoint, if that try finished its episode. Its files must be in the folder of the next try.
	Played *Checkpoint
	// MissedServices is true if the last try's tests seemed to need the services that had ended with its episode.
	MissedServices bool
}

// ResumeAfter carries over the count, the spend and any finished episode of a trial's earlier tries. Call it between Begin and Run.
func (t *Trial) ResumeAfter(earlier EarlierTries) {
	if c := earlier.Played; c != nil {
		t.Result, t.Receipt, t.playedEarlier = *c.Result, *c.Receipt, true
		t.leftRunning = c.LeftRunning
	}
	t.keepsServices = earlier.MissedServices
	t.Result.Try, t.Result.Discarded, t.Result.Paid = earlier.Count+1, &earlier.Discarded, earlier.Paid
}

var errKilled = errors.New("the run ended before this trial could be recorded")

// Salvage is called instead of Run for a try whose process died, leaving its files in dir. It writes the try's records. The result
// is an error, unless the episode had already ended the trial, as a harness fault does.
func (t *Trial) Salvage(dir string, c *Checkpoint, earlier EarlierTries) error {
	t.Result, t.Receipt = *c.Result, *c.Receipt
	r := &t.Result
	r.Try, r.Discarded = earlier.Count+1, &earlier.Discarded
	if !c.Played {
		r.EndedBy = episode.ByError
	} else if err := c.CheckFiles(dir); err != nil {
		r.EndedBy = episode.ByError
		r.fail(fmt.Errorf("its files are damaged, so it runs again: %w", err))
	}
	if !t.isOver() {
		r.fail(errKilled)
	}
	if err := removeTapes(dir); err != nil {
		return err
	}
	return t.writeRecords(dir)
}

// noteStart resets StartedAt when the first episode begins, since the trial may have waited for a worker.
func (t *Trial) noteStart() {
	if len(t.Result.Steps) == 0 {
		t.Result.StartedAt = time.Now().UTC()
	}
}

func (t *Trial) noteMachine(m Machine) {
	t.Result.Worker, t.Receipt.Probe = m.Name, m.Probe
	t.Receipt.Digests.Agent, t.Receipt.Digests.Cavesson = m.Agent, m.Cavesson
}

func (t *Trial) noteSandboxes() {
	side := func(c sandbox.Config) FenceAccess { // uses empty lists for nil, so that the JSON has no null
		return FenceAccess{Hosts: append(egress.Rules{}, c.Hosts...), Env: append([]string{}, c.Env.Names()...)}
	}
	t.Receipt.Agent, t.Receipt.Oracle = side(t.agentSandbox(t.step())), side(t.oracleSandbox())
}

// applyOutcome copies an episode's outcome into the result and the receipt. It ends the trial if there is nothing to grade.
func (t *Trial) applyOutcome(o episode.Outcome, worker Machine, err error) {
	if worker.Name != "" {
		t.noteMachine(worker)
	}
	t.Receipt.Phase, t.Receipt.Agent.Policy = o.Phase, o.Policy
	t.Receipt.Digests.Context = cmp.Or(t.Receipt.Digests.Context, o.Context)

	t.leftRunning = o.LeftRunning

	r := &t.Result
	r.EndedBy, r.Reason = o.EndedBy, o.Reason
	r.AgentExit, r.AgentFailed, r.Events = o.AgentExit, o.AgentFailed, o.Events
	r.Attempts, r.Adopted = o.Attempts, o.Adopted
	if o.Acts != "" {
		r.Acts = digest.Of(r.Acts, strconv.Itoa(t.stepIndex()), o.Acts)
	}
	r.Limits.Agent = o.Limits
	r.EpisodeMS += o.ElapsedMS
	r.Usage.Add(o.Usage)
	r.Paid.Add(o.Paid)
	switch {
	case err != nil:
		r.EndedBy, r.Reason = episode.ByError, ""
		r.ModelIsDown = o.ModelIsDown
		r.fail(err)
	case o.Fault != nil:
		r.blameHarness(o.Fault)
	case o.TooLarge != "":
		r.Status, r.Reward = Graded, new(0.0)
		r.addReason(o.TooLarge)
	}
	r.noteSecondUser(o.Policy)
}

// applyVerdict copies a step's verdict into the result and the receipt. It ends the trial unless another step follows.
func (t *Trial) applyVerdict(tookMS int64, err error) {
	r, v, step := &t.Result, t.verdict, t.step()
	t.Receipt.Phase, t.Receipt.Oracle.Policy = PhaseGrading, v.Policy
	r.Limits.Oracle, r.Grader = v.Limits, v.Grader
	r.Grading = task.Fresh
	if t.beside != nil {
		r.Grading = task.BesideServices
	}
	r.GradingMS += tookMS
	r.noteSecondUser(v.Policy)
	if err != nil {
		r.fail(err)
		return
	}
	r.addReason(v.Reason)
	r.Regraded = cmp.Or(v.Screened.Regraded, r.Regraded)
	if slices.ContainsFunc(t.changes.Entries, func(c workspace.Change) bool { return c.Masked }) {
		r.addReason("a secret was masked in the agent's files before they were graded")
	}

	reward, rewards := v.Reward, v.Rewards
	if step.Name != "" { // only a task that declares [[steps]] names its steps
		r.Steps = append(r.Steps, StepResult{step.Name, v.Reward, v.Rewards, r.EndedBy, t.Episode.Secrets.Redact(r.Reason), r.Grading})
		if len(r.Steps) < len(t.Task.Steps) {
			if meetsMinReward(step, v) {
				return
			}
			r.addReason(fmt.Sprintf("the step %s fell short of its min_reward, so the later ones did not run", step.Name))
		}
		reward, rewards = meanOverSteps(t.Task, r.Steps)
	}
	r.Status, r.Reward, r.Rewards = Graded, &reward, rewards
	t.Receipt.Phase = PhaseDone
}

// noteSecondUser flags a trial in whose fence a program needed a user that the image could not have. The reward stands, since any
// agent can cause this, and could otherwise dodge a zero with it. policy may be nil.
func (r *Result) noteSecondUser(policy *fence.Policy) {
	if policy != nil && policy.SecondUser != "" && !slices.Contains(r.Flags, audit.FlagSecondUser) {
		r.Flags = append(r.Flags, audit.FlagSecondUser)
		r.addReason("a program failed to use a second user, which an image cannot have here; `cavesson doctor` gives the remedy")
	}
}

func (r *Result) fail(err error) {
	r.Status, r.Reward = Error, nil
	r.addReason(err.Error())
}

func (r *Result) blameHarness(fault *host.Fault) {
	r.Status, r.Reward, r.Fault = HarnessFault, new(0.0), fault
}

func (r *Result) addReason(reason string) {
	r.Reason = strings.Trim(r.Reason+"; "+reason, "; ")
}
