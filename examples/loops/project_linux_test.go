//go:build tools

package loops

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// The demo's model solves edit-config at once, and the other two only if it is sent back to work.
const splits = "train: [edit-config, fix-script]\nvalidation: [reshape-csv]\ntest: []\n"

// A project is a user's folder: the examples, tasks and settings, with a model server for the proposer.
type project struct {
	*testing.T
	dir, url string

	mu      sync.Mutex
	prompts []string
}

func newProject(t *testing.T, propose func(p *project, prompt string) string) *project {
	t.Parallel()
	p := &project{T: t, dir: t.TempDir()}
	p.must(os.CopyFS(p.path("loops"), os.DirFS(".")))
	p.must(os.CopyFS(p.path("site/cavesson"), os.DirFS("../../python/cavesson"))) // read here so that go test sees it change
	for _, name := range []string{"edit-config", "fix-script", "reshape-csv"} {
		p.must(os.CopyFS(p.path("tasks/"+name), os.DirFS("../tasks/"+name)))
	}
	model, err := os.ReadFile("../demo-model.yaml")
	p.must(err)
	p.write("model.yaml", string(model))
	p.write("tasks/splits.yaml", splits)
	p.write("cavesson.yaml", "tasks: tasks\nmodel: scripted/model.yaml\nout: evals\n")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Messages []struct{ Content string } }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		var prompt strings.Builder
		for _, message := range request.Messages {
			prompt.WriteString(message.Content + "\n")
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.prompts = append(p.prompts, prompt.String())
		complete(w, "```python\n"+propose(p, prompt.String())+"```")
	}))
	t.Cleanup(server.Close)
	p.url = server.URL + "/v1"
	return p
}

// complete answers in the format of OpenAI's chat completions.
func complete(w http.ResponseWriter, text string) {
	type object = map[string]any
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{ // a client that has gone needs no answer
		"id": "reply", "object": "chat.completion", "model": "proposer",
		"choices": []object{{"index": 0, "finish_reason": "stop", "message": object{"role": "assistant", "content": text}}},
		"usage":   object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
	})
}

// python runs a command line with the package and the program, but no Go. The word URL in line stands for
// the model server's address.
func (p *project) python(line string, more ...string) (string, error) {
	cache, err := os.UserCacheDir()
	p.must(err)
	args := append(strings.Fields(strings.ReplaceAll(line, "URL", p.url)), more...)
	cmd := exec.CommandContext(p.Context(), os.Getenv("CAVESSON_TEST_LOOPS"), args...)
	cmd.Dir = p.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv(binVar) + ":/usr/bin:/bin", "PYTHONPATH=" + p.path("site"), "HOME=" + p.TempDir(), "TMPDIR=" + os.TempDir(),
		"CAVESSON_CACHE_DIR=" + filepath.Join(cache, "cavesson-test"), "OPENAI_API_KEY=made-up", "OPENAI_BASE_URL=" + p.url,
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (p *project) asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.prompts
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) {
	p.Helper()
	p.must(os.WriteFile(p.path(name), []byte(text), 0o600))
}

func (p *project) read(name string) string {
	p.Helper()
	text, err := os.ReadFile(p.path(name))
	p.must(err)
	return string(text)
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}
