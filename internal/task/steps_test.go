package task

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const twoSteps = "\n[[steps]]\nname = 'un café'\n[[steps]]\nname = 'two'\n"

func stepFiles(settings string, changes fileMap) fileMap {
	all := fileMap{"task.toml": settings, "instruction.md": gone, "steps/un café/instruction.md": "\ufeffOne.\r\n", "steps/two/instruction.md": "Two.\n"}
	for name, content := range changes {
		all[name] = content
	}
	return all
}

func TestStepsInherit(t *testing.T) {
	task := loadTask(t, stepFiles(`multi_step_reward_strategy = "final"
		metadata.cavesson.reward = "speed"
		environment = { docker_image = "debian", allow_internet = false, env = { A = "env" } }
		agent = { timeout_sec = 10, user = 1000, network_mode = "allowlist", allowed_hosts = [" PyPI.org.", "*.b.org"] }
		verifier = { timeout_sec = 20, user = "root", env = { B = "task", C = "task" } }
		[[steps]]
		name = "un café"
		min_reward = 1
		[[steps]]
		name = "two"
		min_reward = { speed = 0.5 }
		agent = { timeout_sec = 30, user = "ann", network_mode = "public" }
		[steps.verifier]
		timeout_sec = 40
		user = 0
		network_mode = "public"
		env = { C = "${KEY:-step}" }`, nil))
	same(t, []Step{{
		Name: "un café", Instruction: "One.\n", AgentTimeout: 10 * time.Second, AgentUser: "1000",
		AgentNetwork: Network{Hosts: []string{"pypi.org", "*.b.org"}}, SolutionEnv: []string{"A=env"}, MinReward: map[string]float64{"reward": 1},
		Verifier: Verifier{Timeout: 600 * time.Second, User: "root", Env: []string{"A=env", "B=task", "C=task"}},
	}, {
		Name: "two", Instruction: "Two.\n", AgentTimeout: 30 * time.Second, AgentUser: "ann",
		AgentNetwork: Network{Public: true}, SolutionEnv: []string{"A=env"}, MinReward: map[string]float64{"speed": 0.5},
		Verifier: Verifier{Timeout: 40 * time.Second, User: "0", Env: []string{"A=env", "B=task", "C=step"}, Network: Network{Public: true}},
	}}, task.Steps)
	same(t, Public{Name: task.Name, Instruction: "One.\n", AgentTimeout: 10 * time.Second, Env: []string{"A=env"}}, task.Public)
	same(t, []any{true, "speed"}, []any{task.FinalStepOnly, task.Reward})
	wantError(t, errors.New(strings.Join(task.Notes, "\n")), "task.toml:5: verifier.timeout_sec does not pass on")

	filled, err := task.Resolve(nil, map[string]string{"KEY": "given"})
	must(t, err)
	same(t, []string{"C=given", "C=step"}, []string{filled.Steps[1].Verifier.Env[2], task.Steps[1].Verifier.Env[2]})
}

func TestTestsAreMergedAndSolutionsAreNot(t *testing.T) {
	task := loadTask(t, stepFiles(twoSteps, fileMap{
		"tests/lib/a": "shared", "tests/link": "-> lib", "tests/was/dir": "", "solution/solve.sh": "shared", "solution/more": "",
		"steps/two/tests/test.sh": "own\r\n", "steps/two/tests/lib/b": "own", "steps/two/tests/link/a": "own", "steps/two/tests/was": "file",
		"steps/two/solution/solve.sh": "own", "steps/two/workdir/setup.sh": "\ufefftrue\r\n", "steps/two/workdir/fix-me.sh": "true\r\n",
	}))
	dir := t.TempDir()
	for i, name := range []string{"0", "1"} {
		must(t, task.StageTests(i, filepath.Join(dir, "tests"+name)))
		must(t, task.StageSolution(i, filepath.Join(dir, "solution"+name)))
		must(t, task.Steps[i].StageFiles(filepath.Join(dir, "work"+name)))
	}
	for name, want := range (fileMap{
		"tests0/test.sh": "true\n", "tests1/test.sh": "own\n", "tests1/lib/a": "shared", "tests1/lib/b": "own", "tests1/link/a": "own", "tests1/was": "file",
		"solution0/solve.sh": "shared", "solution0/more": "", "solution1/solve.sh": "own", "work1/setup.sh": "true\n", "work1/fix-me.sh": "true\r\n",
	}) {
		same(t, want, read(t, dir, name))
	}
	for name, want := range map[string]int{"tests1": 4, "solution1": 1, "work0": 0} {
		entries, err := os.ReadDir(filepath.Join(dir, name))
		must(t, err)
		same(t, want, len(entries))
	}
	same(t, []bool{true, false, true}, []bool{task.HasSolution(), task.Steps[0].Setup, task.Steps[1].Setup})
	same(t, false, loadTask(t, stepFiles(twoSteps, fileMap{"steps/two/solution/solve.sh": ""})).HasSolution())
}

func TestBadSteps(t *testing.T) {
	for want, changes := range map[string]fileMap{
		"task.toml:7: steps.agent.timeout_sec must be":   {"task.toml": twoSteps + "[steps.agent]\ntimeout_sec = 0"},
		"task.toml:6: steps.min_reward must be":          {"task.toml": twoSteps + "min_reward = nan"},
		"task.toml:6: steps.healthcheck needs a command": {"task.toml": twoSteps + "[steps.healthcheck]"},
		"task.toml:6: steps.name must name a folder":     {"task.toml": twoSteps + "[[steps]]"},
		"task.toml:7: steps.name must name a folder":     {"task.toml": twoSteps + "[[steps]]\nname = '../tests'"},
		`"TWO" is that of an earlier step`:               {"task.toml": twoSteps + "[[steps]]\nname = 'TWO'"},
		"task.toml:1: steps must be a list":              {"task.toml": "[steps]\nname = 'two'"},
		"two/instruction.md is missing":                  {"steps/two/instruction.md": gone},
		"café/tests/test.sh is missing":                  {"tests/test.sh": gone, "steps/two/tests/test.sh": ""},
		"steps/two is a link":                            {"steps/two/instruction.md": gone, "steps/two": "-> un café"},
		"two/trajectory.json asks for":                   {"steps/two/trajectory.json": ""},
	} {
		_, err := Load(writeTask(t, t.TempDir(), stepFiles(twoSteps, changes)))
		wantError(t, err, want)
	}
}

func TestAStepIsFoundHoweverItsAccentsAreWritten(t *testing.T) {
	same(t, "One.\n", loadTask(t, stepFiles("[[steps]]\nname = 'un cafe\u0301'", nil)).Instruction)
}

func TestDigestCoversSteps(t *testing.T) {
	seen := map[string]bool{loadTask(t, stepFiles(twoSteps, nil)).Digest: true}
	for _, name := range []string{"instruction.md", "workdir/a", "tests/a", "solution/a"} {
		seen[loadTask(t, stepFiles(twoSteps, fileMap{"steps/two/" + name: "other"})).Digest] = true
	}
	same(t, 5, len(seen))
}

func TestBundleCheckCoversImagesAndSteps(t *testing.T) {
	const first, second = "echo the first solution", "echo the second solution"
	check := func(changes fileMap) error {
		changes["environment/Dockerfile"] = "FROM debian"
		changes["steps/un café/solution/solve.sh"], changes["steps/two/solution/solve.sh"] = first, second
		return loadTask(t, stepFiles(twoSteps, changes)).CheckLeaks(DefaultForbidden)
	}
	must(t, check(fileMap{"steps/two/workdir/so-far.sh": first}))
	wantError(t, check(fileMap{"environment/a": first, "steps/un café/workdir/b": second, "steps/two/workdir/oracle": ""}),
		`"environment/a" is a copy of "steps/un café/solution/solve.sh"`, `"steps/un café/workdir/b" is a copy of "steps/two/`, `"steps/two/workdir/oracle" has a forbidden`)
}
