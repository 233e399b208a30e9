package oracle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/hoststate"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/confine"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle/guard"
)

// Paths inside the oracle's fence. They are Harbor's, except for finalFile, which holds the agent's final text.
const (
	testsDir    = guard.TestsDir
	verifierDir = guard.VerifierDir
	finalFile   = "/logs/agent/final.txt"
)

// LogFile is the name of the file in [Job.LogDir] that holds the tests' output.
const LogFile = "output.txt"

const maxOutput = 1 << 20

// A testRun is one run of the tests. Its scratch folder holds the tests, the work and the rewards, which are mounted in the fence.
type testRun struct {
	*Grader
	job Job
	dir string

	testsText string // the names and the text of the tests' files, in lower case

	// [testRun.run] sets the rest.
	guard        *guard.Guard    // nil if the tests are not guarded
	services     *guard.Services // nil unless they are, and run beside the agent's services
	leftBehind   []string
	output       string
	exit, signal int
	observed     Observed
	err          error
}

// Test runs the tests once on this machine, with no control. The error is a [NoReward] if they started and gave no reward.
func (g *Grader) Test(ctx context.Context, job Job) (v Verdict, err error) {
	r, err := g.newTestRun(job)
	if err != nil {
		return v, err
	}
	defer r.Close()
	spec, err := r.prepare(ctx)
	if err != nil {
		return v, fmt.Errorf("preparing the oracle: %w", err)
	}
	spec.Intercept = append(spec.Intercept, r.Intercepts()...)
	f, err := job.Sandbox.Start(ctx, spec)
	if err != nil {
		return v, startFailure(ctx, job, err)
	}
	r.run(ctx, f)
	return r.verdict(f)
}

func (g *Grader) newTestRun(job Job) (*testRun, error) {
	dir, err := g.Scratch.Make()
	if err != nil {
		return nil, err
	}
	r := &testRun{Grader: g, job: job, dir: dir}
	if err := r.makeFolders(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *testRun) makeFolders() error {
	for _, dir := range []string{r.job.LogDir, r.path("work"), r.path("tests"), r.path("verifier"), r.path("reward")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.WriteFile(r.path("final"), nil, 0o644); err != nil {
		return err
	}
	if err := os.Chmod(r.path("verifier"), 0o777); err != nil { // As under Harbor, any user may write there.
		return err
	}
	return fence.Share(r.dir)
}

func (r *testRun) path(name string) string { return filepath.Join(r.dir, name) }

// Close removes the run's folder. Anything left is removed with the whole scratch folder.
func (r *testRun) Close() { _ = files.RemoveAll(r.dir) }

// Mounts returns the mounts for the tests, the rewards and the final text. They are empty until the tests are about to run.
func (r *testRun) Mounts() []fence.Mount {
	mounts := []fence.Mount{
		{Source: r.path("verifier"), Target: verifierDir, Writable: true},
		{Source: r.path("reward"), Target: guard.RewardDir, Counted: true},
		{Source: r.path("final"), Target: finalFile},
	}
	confining, _ := r.confinement()
	mounts = append(mounts, confining...)
	if own := r.job.Verifier.Separate; own != nil && own.HoldsTests && r.job.TestsRootFS.Image != nil {
		return mounts
	}
	// The tests' folder is writable in an image, where tests run as root and may expect that.
	return append(mounts, fence.Mount{Source: r.path("tests"), Target: testsDir, Writable: r.job.TestsRootFS.Image != nil})
}

// stage copies the tests and the agent's final text to the paths that are mounted in the fence.
func (r *testRun) stage(finalText string) error {
	if err := r.job.StageTests(r.path("tests")); err != nil {
		return err
	}
	r.testsText = readText(r.path("tests"))
	if err := os.WriteFile(r.path("final"), []byte(finalText), 0o644); err != nil {
		return err
	}
	return fence.Share(r.path("tests"))
}

// run runs the tests in f, saves their output, and notes how they ended.
func (r *testRun) run(ctx context.Context, f *sandbox.Fence) {
	v := r.job.Verifier
	output := r.Secrets.Log(maxOutput)
	limited, cancel := f.WithTimeoutCause(ctx, v.Timeout, NoReward(fmt.Sprintf("the tests ran for more than %v", v.Timeout)))
	defer cancel()
	// The script's #! line picks its interpreter; without one, the shell runs it. Its exit status does not affect the reward.
	line := fmt.Sprintf("[ -x %s ] || chmod +x %[1]s; exec %[1]s", guard.Script)
	env := append(r.job.Sandbox.Env.NotOverridden(r.job.TestsRootFS.EnvWith(v.Env)), r.job.Sandbox.Env.Entries()...) // the user's variables win
	_, confining := r.confinement()
	env = append(env, confining...)
	if r.job.NoteMissing && hidesErrors().MatchString(readScript(r.path("tests"))) {
		r.lookForTools(limited, f, env)
		env = append(env, noteMissing)
	}
	if r.err = r.startGuard(limited, f, env); r.err != nil {
		return
	}
	network := watchNetwork(f.Pid(), f.Proxy)
	r.exit, r.err = f.Run(limited, fence.Command{
		Args: []string{r.job.TestsRootFS.Shell(), "-c", line}, Env: env, Stdout: output, Stderr: output, Signal: &r.signal,
	})
	network.read(&r.observed)
	if r.err == nil && !r.job.beside {
		r.leftBehind = r.knownPrograms(f.Programs())
	}
	r.output = r.Secrets.Redact(output.String())
	if err := os.WriteFile(filepath.Join(r.job.LogDir, LogFile), []byte(r.output), 0o644); err != nil {
		r.err = err
	}
}

// observe gathers the signs that the tests lacked something, such as a program or memory. The fence must have ended.
func (r *testRun) observe(limits *limit.Report, passed bool) Observed {
	o := r.observed
	if limits.OOMKills > 0 {
		o.add(outOfMemory, "")
	}
	o.readMissing(r.path("verifier"))
	o.readOutput(r.output+"\n"+r.Secrets.Redact(readLogs(r.path("verifier"))), r.exit)
	if passed && len(o.Signs) == 0 && !r.job.IsControl { // nothing reads this after a clean pass, and finding the host's state is slow
		return Observed{}
	}
	if r.job.TestsRootFS.Image == nil {
		o.Host, o.Absent = hoststate.Programs(), absentTools(o.Signs)
	}
	return o
}

// verdict ends the fence, so that no process can still change the reward, and then reads the reward.
func (r *testRun) verdict(f *sandbox.Fence) (v Verdict, err error) {
	v = Verdict{Policy: new(f.Policy()), LeftBehind: r.leftBehind}
	v.Limits = new(f.Close())
	v.Refused, err = r.stopGuard()
	err = errors.Join(err, r.keepVerifierLogs())
	if f.Proxy != nil {
		err = errors.Join(err, f.Proxy.Save(r.job.LogDir, r.Secrets.Redact))
	}
	machineFailure := v.Limits.Err(strings.NewReader(r.output))
	switch {
	case err != nil:
	case machineFailure != nil:
		err = machineFailure
	case v.Limits.Exceeded != "":
		err = NoReward("the tests were ended: " + v.Limits.Exceeded)
	case errors.Is(r.err, fence.ErrClosed) && !errors.Is(r.err, fence.ErrKilled):
		err = NoReward("the tests brought their fence down")
	case r.err != nil:
		err = r.err
	default:
		err = r.readReward(&v)
	}
	if r.job.Verifier.Confines && !confine.Available() {
		v.addReason("the tests ask for CAVESSON_CONFINE, but this kernel has no Landlock, so the agent's code could read them")
	}
	// Controls report it whatever their reward, since the untouched workspace has no pass to show.
	if err == nil && (v.Reward > 0 || r.job.NoAgent) && runnerWasCutShort(readScript(r.path("tests")), r.output) {
		v.Refused = append(v.Refused, cutShort)
	}
	if v.Policy.SecondUser != "" {
		r.observed.add(secondUser, "")
	}
	v.Observed = r.observe(v.Limits, err == nil && v.Reward >= Full)
	return v, err
}
