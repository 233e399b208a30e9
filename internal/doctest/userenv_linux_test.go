package doctest

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/script"
)

// commonEnv has made-up keys, and sends each provider's calls, and any plain HTTP, to the demo's scripted model.
func commonEnv(t *testing.T) []string {
	server := serve(t, root+"/examples/demo-model.yaml")
	cache, err := os.UserCacheDir()
	check(t, err)
	module, err := filepath.Abs(root)
	check(t, err)
	goDirs, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	check(t, err)
	goCache, modCache, _ := strings.Cut(strings.TrimSpace(string(goDirs)), "\n")
	return []string{
		"PATH=" + os.Getenv(binVar) + ":" + toolPath(t) + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(),
		"REPO=" + module, "AGENTS=" + os.Getenv("CAVESSON_TEST_AGENTS"), "CAVESSON_CACHE_DIR=" + filepath.Join(cache, "cavesson-test"),
		"GOCACHE=" + goCache, "GOMODCACHE=" + modCache, "GOPROXY=off", "GOSUMDB=off", "GOFLAGS=-buildvcs=false", "CGO_ENABLED=0",
		"OPENAI_API_KEY=made-up", "ANTHROPIC_API_KEY=made-up", "GEMINI_API_KEY=made-up", "HTTP_PROXY=" + server.URL,
		"OPENAI_BASE_URL=" + server.URL + "/v1", "ANTHROPIC_BASE_URL=" + server.URL, "GOOGLE_GEMINI_BASE_URL=" + server.URL,
		"NO_PROXY=127.0.0.1", "PROPOSER=" + serve(t, "testdata/proposer.yaml").URL + "/v1",
		"CAVESSON_TEST_PYTHON=" + os.Getenv("CAVESSON_TEST_PYTHON"), python.WheelVariable + "=" + os.Getenv(python.WheelVariable),
		"STRICT=" + serveStrictly(t).URL, "STRICT_KEY=" + providertest.Key,
	}
}

// serveStrictly plays the demo's model under the real providers' rules, and also answers doctor --model.
func serveStrictly(t *testing.T) *providertest.Server {
	demo, err := os.ReadFile(root + "/examples/demo-model.yaml")
	check(t, err)
	const doctor = "\nrules:\n  - {task: The code word is, replies: [{calls: [{name: report, arguments: {word: marigold}}]}]}\n"
	return providertest.Start(t, strings.Replace(string(demo), "\nrules:\n", doctor, 1))
}

func serve(t *testing.T, file string) *httptest.Server {
	model, err := script.Load(file)
	check(t, err)
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	return server
}

// A userEnv is the home folder of one reader of the manual, and a working folder with the examples in it.
type userEnv struct {
	dir, prelude string
	env          []string
}

func newUserEnv(t *testing.T, env []string, prelude string) userEnv {
	d := userEnv{dir: t.TempDir(), prelude: prelude}
	d.env = slices.Concat(env, []string{"HOME=" + d.dir + "/home", "BLOCK=" + d.dir + "/block"})
	// Go's telemetry would start a process that outlives the test.
	check(t, files.Tree{"home/.config/go/telemetry/mode": []byte("off")}.Write(d.dir))
	check(t, os.Mkdir(d.dir+"/work", 0o755))
	if output, err := d.run(t, "cavesson examples", ""); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return d
}

// run runs a recipe with its block in $BLOCK, and then ends any process that the recipe left running.
func (d userEnv) run(t *testing.T, recipe, block string) (string, error) {
	check(t, os.WriteFile(d.dir+"/block", []byte(block), 0o600))
	log, err := os.Create(d.dir + "/log")
	check(t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", d.prelude+recipe)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.dir+"/work", d.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	failure := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // usually nothing is left
	output, err := os.ReadFile(log.Name())
	check(t, err)
	return string(output), failure
}
