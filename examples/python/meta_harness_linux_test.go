//go:build tools

package python

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// noise returns a PNG of about 900 KB.
func noise() []byte {
	picture := image.NewGray(image.Rect(0, 0, 960, 960))
	must(rand.NewChaCha8([32]byte{}).Read(picture.Pix))
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		panic(err)
	}
	return file.Bytes()
}

// playMetaHarness runs the example on edit-config, with a picture in the workspace, and wants the full reward. The server holds each
// request to its provider's rules. It returns the requests that the server accepted.
func playMetaHarness(t *testing.T, server *providertest.Server, agent, model string) (requests []*wire.Request) {
	dir := newProject(t, files.Tree{"examples/tasks/edit-config/environment/chart.png": noise()})
	keys := []string{"OPENAI_API_KEY=" + providertest.Key, "ANTHROPIC_API_KEY=" + providertest.Key, "GEMINI_API_KEY=" + providertest.Key}
	cavesson(t, dir, keys, "run", "--harness", "examples/python/meta-harness", "--agent", agent, "--grant", "exec,files,model",
		"--tasks", "examples/tasks/edit-config", "--model", model, "--base-url", server.BaseURL(model), "--max-model-calls", "20", "--out", "run")
	if r := results(t, dir+"/run")[0]; *r.Reward != 1 || r.EndedBy != "harness" {
		t.Errorf("the reward is %v, and the episode was ended by %s", *r.Reward, r.EndedBy)
	}
	for _, r := range server.Requests() {
		switch {
		case r.Refusal == "":
			requests = append(requests, must(wire.ParseAt(wire.Named(r.Format), r.HTTP.URL.Path, r.Body)))
		case strings.Contains(r.Refusal, "use /v1/responses"), wire.ReadFault(400, r.Refusal).TooLong():
		default:
			t.Errorf("request %d was refused: %s", r.Number, r.Refusal)
		}
	}
	return requests
}

// told returns the names of the calls in a request's history, and their results.
func told(r *wire.Request) (names, outputs []string) {
	for _, m := range r.Messages {
		for _, call := range m.ToolCalls {
			names = append(names, call.Name)
		}
		for _, result := range m.ToolResults {
			outputs = append(outputs, result.Output)
		}
	}
	return names, outputs
}

const (
	complete = `{calls: [{name: task_complete, arguments: {}}]}`
	solve    = `{keystrokes: "sed -i '8s/30/90/' server.ini\n", duration: 60}`
)

func batch(commands string) string {
	return `{calls: [{name: execute_commands, arguments: {analysis: a, plan: p, commands: [` + commands + `]}}]}`
}

func TestMetaHarness(t *testing.T) {
	t.Parallel()
	rules := `
rules:
  - {task: What does the chart show, replies: [{text: Only noise.}]}
  - replies:
      - {calls: [{name: image_read, arguments: {file_path: /app/chart.png, image_read_instruction: "What does the chart show?"}}]}
      - ` + batch(`{keystrokes: "read -p 'Name: ' name\n", duration: 60}, {keystrokes: "Ada\n", duration: 60}, {keystrokes: "cat\n", duration: 60}, `+
		`{keystrokes: C-d, duration: 60}, {keystrokes: "echo Hello, $name\n", duration: 60}`) + `
      - ` + complete + `
      - ` + batch(`{keystrokes: "seq 5000\n", duration: 60}, {keystrokes: "seq 5001 9000\n", duration: 60}, `+solve) + `
      - {text: It is done.}
      - ` + complete + `
      - ` + complete
	for _, model := range []string{"anthropic/claude-opus-5-5", "openai/gpt-6.1-terra", "gemini/gemini-3.8-flash"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			requests := playMetaHarness(t, providertest.Start(t, rules), "terminal", model)
			if len(requests) != 8 {
				t.Fatalf("the model was called %d times, want 7 turns and a side call", len(requests))
			}
			first, side, last := requests[0], requests[1], requests[7]
			if task := first.Messages[0].Text; !strings.Contains(task, "Working folder: /app") || !strings.Contains(task, " chart.png\n") {
				t.Errorf("the first message lacks the snapshot: %s", task)
			}
			if !strings.Contains(side.Body, base64.StdEncoding.EncodeToString(noise())) {
				t.Error("the side call lacks the picture")
			}
			if strings.Contains(last.Body, `"terminal"`) {
				t.Error("the model is shown the agent's own tool")
			}
			if strings.HasPrefix(model, "anthropic/") && !strings.Contains(last.Messages[len(last.Messages)-1].Raw, "cache_control") {
				t.Error("the history is not cached")
			}
			names, outputs := told(last)
			if want := []string{"image_read", "execute_commands", "task_complete", "execute_commands", "task_complete"}; !slices.Equal(names, want) {
				t.Fatalf("the history has the calls %q, want %q", names, want)
			}
			for i, want := range []string{"Only noise.", "Hello, Ada", "raise `timeout`", "bytes are left out here", "call task_complete again"} {
				if !strings.Contains(outputs[i], want) || len(outputs[i]) > 30_100 {
					t.Errorf("%s gave %d bytes, which should hold %q: %.500s", names[i], len(outputs[i]), want, outputs[i])
				}
			}
		})
	}
}

func TestMetaHarnessHandsOverWhenTheContextIsFull(t *testing.T) {
	t.Parallel()
	server := providertest.Start(t, `
rules:
  - {task: Answer each of their questions, replies: [{text: It is line 8.}]}
  - {task: Write them a full account, replies: [{text: Nothing is edited yet.}]}
  - {seen: It is line 8., replies: [{text: unused}, `+batch(solve)+`, `+complete+`, `+complete+`]}
  - {task: Nothing is edited yet., replies: [{text: "Which line is it?"}]}
  - replies: [&long `+batch(`{keystrokes: "seq 5000\n", duration: 60}`)+`, *long, *long, *long]`)
	server.Context = 70_000
	requests := playMetaHarness(t, server, "terminal", "anthropic/claude-opus-5-5")
	last := requests[len(requests)-1]
	for _, want := range []string{"raise `timeout`", "Nothing is edited yet.", "Which line is it?", "It is line 8."} {
		if !strings.Contains(last.Body, want) {
			t.Errorf("after the handover, the history lacks %q", want)
		}
	}
}

func TestMetaHarnessLeavesAnotherAgentItsTools(t *testing.T) {
	t.Parallel()
	server := providertest.Start(t, `rules: [{replies: [{bash: "sed -i '8s/30/90/' server.ini"}, `+complete+`, `+complete+`]}]`)
	if first := playMetaHarness(t, server, "builtin", "openai/gpt-5.4-mini")[0]; strings.Contains(first.Body, "execute_commands") {
		t.Error("execute_commands is offered with no terminal")
	}
}
