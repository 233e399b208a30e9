package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/modelcheck"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
)

func TestDoctorWithAModel(t *testing.T) {
	t.Parallel()
	s := providertest.Start(t, `rules: [{replies: [{calls: [{name: report, arguments: {word: marigold}}]}]}]`)
	bare, configured := t.TempDir(), t.TempDir()
	for name, text := range map[string]string{
		"cavesson.yaml": "reps: 3\nprices: prices.yaml\nprovider:\n  - lab format=openai url=" + s.URL + "/v1 header=authorization:LAB_AUTH\n",
		"prices.yaml":   "lab/gpt-4o: {input: 7, output: 9}",
	} {
		if err := os.WriteFile(filepath.Join(configured, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	doctor := func(dir, args string) (status int, stdout, all string) {
		var out, errs strings.Builder
		cmd := exec.CommandContext(t.Context(), "cavesson", append([]string{"doctor"}, strings.Fields(args)...)...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errs
		cmd.Env = []string{
			"OPENAI_API_KEY=" + providertest.Key, "OPENAI_BASE_URL=" + s.URL + "/v1", "LAB_AUTH=Bearer " + providertest.Key,
			"ANTHROPIC_API_KEY=sk-wrong-5d1c9a7e42",
		}
		err := cmd.Run()
		if cmd.ProcessState == nil {
			t.Fatal(err)
		}
		return cmd.ProcessState.ExitCode(), out.String(), out.String() + errs.String()
	}
	for _, c := range []struct {
		dir, args string
		status    int
		says      string
	}{
		{bare, "--model openai/gpt-6.1-terra", 0, "Agents can work on this model."},
		{bare, "--model openai/gpt-0", exitFailed, "check the model's name"},
		{bare, "--model anthropic/claude-sonnet-5-5 --base-url " + s.URL, exitFailed, "check that ANTHROPIC_API_KEY"},
		{bare, "--model gemini/m --base-url " + s.URL, exitUsage, "set GEMINI_API_KEY"},
		{bare, "--base-url " + s.URL, exitUsage, "--model is required"},
		{bare, "--model openai/gpt-4o --agent builtin", exitUsage, "one thing at a time"},
		{configured, "--model lab/gpt-4o", exitUsage, "pass --config cavesson.yaml"},
		{configured, "--model lab/gpt-4o --config cavesson.yaml", 0, "$7.00 for a million"},
	} {
		status, _, all := doctor(c.dir, c.args)
		if status != c.status || !strings.Contains(all, c.says) || strings.Contains(all, "sk-") {
			t.Errorf("doctor %s: want %d and %q, got %d and:\n%s", c.args, c.status, c.says, status, all)
		}
	}
	for args, ok := range map[string]bool{"--json --model openai/gpt-4o": true, "--json --model openai/gpt-0": false} {
		var r modelcheck.Report
		status, stdout, all := doctor(bare, args)
		if err := json.Unmarshal([]byte(stdout), &r); err != nil || r.OK != ok || (status == 0) != ok || (r.Problem == "") != ok {
			t.Errorf("doctor %s: got %d and %v:\n%s", args, status, err, all)
		}
	}
}
