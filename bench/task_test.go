//go:build peers && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

const madeUpKey = "OPENAI_API_KEY=sk-made-up-0123456789"

// writeTask writes a task whose tests pass only if each of the model's commands ran exactly once.
func writeTask(b *testing.B, commands int) string {
	dir, check := filepath.Join(b.TempDir(), "task"), fmt.Sprintf(`[ "$(wc -l < count)" = %d ]`, commands)
	must(dir, os.MkdirAll(dir+"/tests", 0o755))
	for name, text := range map[string]string{
		"task.toml": "", "instruction.md": "Count.", "tests/check.sh": check,
		"tests/test.sh": "if " + check + "; then echo 1; else echo 0; fi > /logs/verifier/reward.txt",
	} {
		must(name, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// A counter is the model server for that task. It asks for the given number of commands and then stops. mini-swe-agent needs one
// more command in order to stop.
type counter struct {
	commands int

	mu    sync.Mutex
	calls []time.Time
	last  []byte // the latest request
}

// take returns the times of the calls since the last take, and the latest request.
func (c *counter) take() (calls []time.Time, last []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls, c.calls = c.calls, nil
	return calls, c.last
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const submit = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
	body := must(io.ReadAll(r.Body))
	done, command := bytes.Count(body, []byte(`"tool_call_id"`)), ""
	if done < c.commands {
		command = fmt.Sprintf("echo %d >> count", done+1)
	} else if bytes.Contains(body, []byte(submit)) {
		command = submit
	}
	message, finish := `"content": "Done."`, "stop"
	if command != "" {
		arguments := must(json.Marshal(fmt.Sprintf(`{"command": %q}`, command)))
		message = fmt.Sprintf(`"content": null, "tool_calls": [{"id": "call_%d", "type": "function", "function": {"name": "bash", "arguments": %s}}]`, done, arguments)
		finish = "tool_calls"
	}
	c.mu.Lock()
	c.calls, c.last = append(c.calls, time.Now()), body
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-4o",
		"choices": [{"index": 0, "finish_reason": %q, "message": {"role": "assistant", %s}}],
		"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}`, finish, message)
}

// A cost is a command's wall time and its whole process tree's CPU time, in milliseconds, and its largest process's memory in MiB.
type cost struct{ wall, cpu, memory float64 }

func costOf(cmd *exec.Cmd) (_ cost, output []byte, err error) {
	started := time.Now()
	if output, err = cmd.CombinedOutput(); err != nil {
		return cost{}, output, fmt.Errorf("%q: %w\n%s", cmd.Args, err, output)
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	return cost{ms(time.Since(started)), ms(state.UserTime() + state.SystemTime()), float64(peak) / 1024}, output, nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
