package doctest

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model/price"
)

var vendorsModel = regexp.MustCompile(`\b(gpt-\d|claude-(?:fable|opus|sonnet|haiku)-\d|gemini-\d)(?:[\w.-]*\w)?`)

// unfitModels returns the vendors' models in text that have no price, or a day on which they retire.
func unfitModels(text string) (unfit []string) {
	for _, name := range vendorsModel.FindAllString(text, -1) {
		family, _, _ := strings.Cut(name, "-")
		vendor := map[string]string{"gpt": "openai", "claude": "anthropic", "gemini": "gemini"}[family]
		if strings.Contains(text, "openrouter/anthropic/"+name) { // OpenRouter spells the version with a dot
			name = strings.ReplaceAll(name, ".", "-")
		}
		if e := price.Builtin(vendor, name); e.Price == nil || e.Retires != "" {
			unfit = append(unfit, name)
		}
	}
	return unfit
}

func TestOnlyCurrentModelsAreNamed(t *testing.T) {
	if got := unfitModels("openai/gpt-5-mini, gpt-6.1-terra, and claude-opus-99."); strings.Join(got, " ") != "gpt-5-mini claude-opus-99" {
		t.Fatalf("the check finds %q", got)
	}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/reference/*.md", "examples/*.*", "examples/loops/*.*", "examples/harnesses/*/*.*", "cmd/cavesson/*.go"} {
		names, err := fs.Glob(repo, pattern)
		if err != nil || names == nil {
			t.Fatalf("%s matches nothing (%v)", pattern, err)
		}
		for _, name := range names {
			text, err := fs.ReadFile(repo, name)
			check(t, err)
			if unfit := unfitModels(string(text)); unfit != nil && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s names %q; choose models that have a price and no retires in internal/model/price/prices.yaml", name, unfit)
			}
		}
	}
}
