package settings

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

func TestEveryPathInAFileCountsFromThatFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "saved"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, value, want string }{
		{"tasks", "a", "DIR/a"}, {"tasks", "/a", "/a"}, {"harness", "none", "none"}, {"harness", "a.wasm", "DIR/a.wasm"},
		{"agent", "claude", "claude"}, {"agent", "pi.yaml", "DIR/pi.yaml"}, {"memory", "h=file", "h=DIR/file"},
		{"model", "openai/scripted/x", "openai/scripted/x"}, {"alias", "a=scripted/x.yaml", "a=scripted/DIR/x.yaml"},
		{"image", "*=ubuntu:24.04", "*=ubuntu:24.04"}, {"image", "*=mirror.example/base", "*=mirror.example/base"},
		{"image", "a=base.tar", "a=DIR/base.tar"}, {"image", "a=saved", "a=DIR/saved"}, {"image", "a=/base.tar", "a=/base.tar"},
		{"image", "a=oci:layout:v1", "a=oci:DIR/layout:v1"}, {"image", "a=docker-archive:b", "a=docker-archive:DIR/b"},
	} {
		got := new(Run).List().Only(c.name)[0].Path(c.value, dir)
		if want := strings.ReplaceAll(c.want, "DIR", dir); got != want {
			t.Errorf("%s: %s became %s, want %s", c.name, c.value, got, want)
		}
	}
}

func TestASettingThatTakesAPathSaysWhereItIs(t *testing.T) {
	takesPath := regexp.MustCompile("`(path|file|folder)`|=(FILE|SOURCE)")
	for _, s := range new(Run).List() {
		if takesPath.MatchString(s.Help) && s.Path == nil {
			t.Errorf("--%s has no Path", s.Name)
		}
	}
}

func TestABudgetMayNotChangeOnResumeOrBetweenComparedRuns(t *testing.T) {
	for _, s := range budgetList(new(budget.PerEpisode)) {
		var was, now runfolder.Record
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		budgetList(&now.PerEpisode).Register(flags)
		was = now
		if changes := Changes(&was, &now); len(changes) > 0 {
			t.Errorf("nothing has changed, but %q", changes)
		}
		value := map[bool]string{false: "7", true: "7s"}[flags.Lookup(s.Name).Value.Type() == "duration"]
		if err := flags.Set(s.Name, value); err != nil {
			t.Fatal(err)
		}
		if changes := Changes(&was, &now); len(changes) != 1 || !strings.Contains(changes[0], "--"+s.Name) {
			t.Errorf("--%s gave %q", s.Name, changes)
		}
		if maps.Equal(Conditions(&was), Conditions(&now)) {
			t.Errorf("compare would pool runs that differ in --%s", s.Name)
		}
	}
}

func TestOnlyANamedFileMayNameARecipeHoweverItIsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, agents := range []string{`[mine.yaml]`, `mine.yaml,builtin`, `["mine.yaml,builtin"]`, `'"mine.yaml"'`, `['builtin,"mine.yaml"']`} {
		if err := os.WriteFile(DefaultFile, []byte("agents: "+agents), 0o644); err != nil {
			t.Fatal(err)
		}
		for _, config := range []string{DefaultFile, ""} {
			var r Run
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			r.List().Register(flags)
			err := r.List().Fill(flags, config)
			if named := config != ""; slices.Contains(r.Agents.Names, "mine.yaml") != named || (err == nil) != named {
				t.Errorf("%s with --config %q gave %q, %v", agents, config, r.Agents.Names, err)
			}
		}
	}
}
