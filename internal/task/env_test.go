package task

import "testing"

func TestEachSideIsFilledFromItsOwnValues(t *testing.T) {
	t.Setenv("KEY", "from the host")
	task := loadTask(t, fileMap{"solution/solve.sh": "", "task.toml": `
		environment.env = { A = "${KEY}", B = "${ONLY_AGENT:-none}" }
		verifier.env = { C = "${JUDGE}" }
		solution.env = { D = "${AUTHOR}" }`})
	agent := map[string]string{"KEY": "agent's", "ONLY_AGENT": "b", "JUDGE": "wrong"}

	_, err := task.Resolve(nil, agent)
	wantError(t, err, "environment.env.A asks for ${KEY}", "--agent-env KEY")
	_, err = task.Resolve(agent, nil)
	wantError(t, err, "--oracle-env KEY", "--oracle-env JUDGE")

	filled, err := task.Resolve(agent, map[string]string{"KEY": "oracle's", "JUDGE": ""})
	must(t, err)
	same(t, []string{"A=agent's", "B=b"}, filled.Env)
	same(t, []string{"A=oracle's", "B=none", "C="}, filled.Steps[0].Verifier.Env)
	same(t, []string{"A=oracle's", "B=none"}, filled.Steps[0].SolutionEnv)
	wantError(t, filled.StageSolution(0, t.TempDir()), "--oracle-env AUTHOR")
	same(t, task.Digest, filled.Digest)
	same(t, []string{"B=none"}, task.Env)
}

func TestSizes(t *testing.T) {
	task := loadTask(t, fileMap{"task.toml": "[environment]\ncpus = 1.5\nmemory = '0.5g'\nmemory_mb = 512\nstorage_mb = '10240'"})
	same(t, 1.5, task.CPUs)
	same(t, int64(512<<20), task.MemoryBytes)
	same(t, int64(10<<30), task.DiskBytes)
}
