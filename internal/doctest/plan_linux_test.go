package doctest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/syntax"
)

// notRun lists, by their first words, the commands and the blocks that are only parsed.
var notRun = map[string]string{
	"make ":                    "CI runs these targets",
	"CGO_ENABLED=0 go install": "TestInstall runs it",
	"tar -xzf cavesson-":       "TestInstall runs it",
	"install -D cavesson-":     "TestInstall runs it",
	"cavesson doctor --agent":  "it is slow, and internal/trial/agentcheck makes the same checks",
	"git clone ":               "a download",
	"micromamba create":        "a download; the tests have the same Node",
	"npm install ":             "a download; the tests have the same versions",
	"pip install ":             "a download; the tests have the same versions",
	"rustup target add":        "a download; the tests have that target",
	"systemd-run ":             "it needs a user's systemd session",
	"[Service]":                "only systemd reads it",
	"source ─build":            "a drawing",
	"cavesson_hook(n)":         "a drawing",
	"start\n  ┌":               "a drawing",
}

// usual has the recipes for blocks that have none of their own.
var usual = map[string]string{
	"sh":     `. "$BLOCK"`,
	"python": `check_python "$BLOCK"`,
	"go":     `check_go "$BLOCK"`,
	"rust":   `cp "$BLOCK" sample.rs; cavesson check sample.rs`,
	"wat":    `wat2wasm "$BLOCK" -o sample.wasm; cavesson check sample.wasm`,
}

var (
	unitFile  = regexp.MustCompile(`^(\[\w+\]\n|\w+=.*\n)+$`)
	exitsWith = regexp.MustCompile(`^ exits with (\d+)$`)
)

type step struct {
	block
	// script is the recipe that checks it. The head of testdata/recipes.txtar says how to write one.
	script string
}

// A planner pairs blocks with recipes, and notes which of those and of notRun it has used.
type planner struct {
	*txtar.Archive
	used map[string]int
}

func (pl planner) plan(t *testing.T, p page) (steps []step) {
	for _, b := range p.blocks {
		s := step{b, pl.recipe(p, b)}
		var err error
		switch {
		case b.lang == "sh":
			s.text, err = pl.runnable(b.text)
		case pl.exempt(b.text):
			if b.lang == "text" || b.lang == "ini" && unitFile.MatchString(b.text) {
				continue
			}
			err = errors.New("it does not parse")
		case b.lang == "text" && s.script == "" && len(steps) > 0:
			// A text block without a recipe is compared with the output of the step before it.
		case s.script == "":
			err = fmt.Errorf("nothing checks this %q block; give it a recipe", b.lang)
		}
		if err == nil && b.lang != "text" && !strings.Contains(s.script, "$BLOCK") {
			err = errors.New("its recipe does not use $BLOCK")
		}
		if err != nil {
			t.Errorf("%s:%d: %v", p.name, b.line, err)
		} else {
			steps = append(steps, s)
		}
	}
	return steps
}

func (pl planner) recipe(p page, b block) string {
	for _, f := range pl.Files {
		if name, words, _ := strings.Cut(f.Name, ": "); name == p.name && strings.Contains(b.text, words) {
			pl.used[f.Name]++
			return string(f.Data)
		}
	}
	return usual[b.lang]
}

func (pl planner) exempt(text string) bool {
	for start := range notRun {
		if strings.HasPrefix(text, start) {
			pl.used[start]++
			return true
		}
	}
	return false
}

// runnable drops the commands in notRun. Every other command must exit with 0, or with N if its comment says "exits with N".
func (pl planner) runnable(text string) (string, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return "", err
	}
	var script strings.Builder
	for _, stmt := range file.Stmts {
		status := "0"
		if i := slices.IndexFunc(stmt.Comments, func(c syntax.Comment) bool { return exitsWith.MatchString(c.Text) }); i >= 0 {
			status = exitsWith.FindStringSubmatch(stmt.Comments[i].Text)[1]
		}
		stmt.Comments = nil
		var command strings.Builder
		if err := syntax.NewPrinter().Print(&command, stmt); err != nil {
			return "", err
		}
		if !pl.exempt(command.String()) {
			fmt.Fprintf(&script, "set +e\n%s\nexpect $? %s\n", &command, status)
		}
	}
	return script.String(), nil
}

func (pl planner) checkAllUsed(t *testing.T) {
	for _, f := range pl.Files {
		if n := pl.used[f.Name]; n != 1 {
			t.Errorf("the recipe %q fits %d blocks, and should fit one", f.Name, n)
		}
	}
	for start := range notRun {
		if pl.used[start] == 0 {
			t.Errorf("nothing starts with %q any more; take it out of notRun", start)
		}
	}
}
