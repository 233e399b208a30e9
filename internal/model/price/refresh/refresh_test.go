package main

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// refreshed runs refresh on a table, and returns the result.
func refreshed(t *testing.T, wheel, day, table string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte(table), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := refresh(wheel, day, path); err != nil {
		t.Fatal(err)
	}
	return string(must(os.ReadFile(path)))
}

func TestRefresh(t *testing.T) {
	t.Parallel()
	const rates = `"input_cost_per_token": 1e-06, "output_cost_per_token": 2e-06`
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(must(w.Create(tableInWheel)).Write([]byte(`{
		"gpt-new": {"litellm_provider": "openai", ` + rates + `},
		"gpt-new-2026-01-01": {"litellm_provider": "openai", ` + rates + `},
		"gpt-new-2025-01-01": {"litellm_provider": "openai", "input_cost_per_token": 5e-06, "output_cost_per_token": 5e-06},
		"gpt-listed": {"litellm_provider": "openai", "deprecation_date": "2026-01-01", ` + rates + `},
		"gpt-retired": {"litellm_provider": "openai", "deprecation_date": "2026-01-01", ` + rates + `},
		"other/m": {"litellm_provider": "other", ` + rates + `},
		"gemini/gemini-3.8-flash": {"litellm_provider": "gemini", "input_cost_per_token": 7.5e-07, "cache_read_input_token_cost": 7.5e-08, "output_cost_per_token": 3.75e-06}
	}`)))
	wheel := filepath.Join(t.TempDir(), "litellm-9.8.7-py3-none-any.whl")
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(wheel, archive.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	head, got, _ := strings.Cut(refreshed(t, wheel, "2027-01-01", "openai/gpt-listed: {input: 9, output: 9}\nopenai/gpt-gone: {input: 8, output: 8}"), "\n\n")
	const want = `gemini/gemini-3.8-flash: {input: 1.5, cache_read: 0.15, output: 7.5, reasoning: none}
openai/gpt-gone: {input: 8, output: 8}
openai/gpt-listed: {input: 1, output: 2, reasoning: none, retires: 2026-01-01}
openai/gpt-new: {input: 1, output: 2, reasoning: none}
openai/gpt-new-2025-01-01: {input: 5, output: 5, reasoning: none}
`
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(head, "9.8.7") {
		t.Error(head, diff)
	}
}
