package compare

import (
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
)

func changed(t *testing.T, label string, change func(*runfolder.Record)) string {
	r := plan(2, 1, label)
	change(&r)
	return folder(t, r, nil)
}

func TestConditionsKeepRunsApart(t *testing.T) {
	t.Parallel()
	first, hosts := folder(t, plan(2, 1, "x"), nil), must(egress.Parse([]string{"example.com"}))
	for _, c := range []struct {
		want   string
		change func(*runfolder.Record)
	}{
		{"budgets", func(r *runfolder.Record) { r.MaxTokens = 1 }},
		{"limits", func(r *runfolder.Record) { r.AgentSandbox.Limits.CPUs = 1 }},
		{"limits", func(r *runfolder.Record) { r.OracleSandbox.Limits.CPUs = 1 }},
		{"hosts", func(r *runfolder.Record) { r.AgentSandbox.Hosts = hosts }},
		{"hosts", func(r *runfolder.Record) { r.OracleSandbox.Hosts = hosts }},
		{"variables", func(r *runfolder.Record) { r.AgentSandbox.EnvDigest = "other" }},
		{"variables", func(r *runfolder.Record) { r.OracleSandbox.Env = []string{"A"} }},
		{"effects", func(r *runfolder.Record) { r.Grant = []abi.Effect{abi.EffectExec} }},
		{"modes", func(r *runfolder.Record) { r.Modes = []string{"lax"} }},
	} {
		if a := analyze(Options{}, first, changed(t, "x", c.change)); len(a.Leaderboard) != 2 {
			t.Errorf("runs with different %s were pooled", c.want)
		}
		a := analyze(Options{}, first, changed(t, "y", c.change))
		if len(a.Warnings) != 1 || !strings.Contains(a.Warnings[0], c.want+", which may explain") {
			t.Errorf("different %s: %q", c.want, a.Warnings)
		}
	}
}

func TestOrderOfFlagsDoesNotCount(t *testing.T) {
	t.Parallel()
	allowing := func(hosts ...string) string {
		return changed(t, "x", func(r *runfolder.Record) { r.AgentSandbox.Hosts = must(egress.Parse(hosts)) })
	}
	if a := analyze(Options{}, allowing("a.example", "b.example"), allowing("b.example", "a.example")); len(a.Leaderboard) != 1 || len(a.Warnings) > 0 {
		t.Errorf("%+v", a)
	}
}

func TestAnotherAddressOnlyWarns(t *testing.T) {
	t.Parallel()
	at := func(address string) string {
		return changed(t, "x", func(r *runfolder.Record) { r.Models = []runfolder.ModelRecord{{Name: "m", Address: address}} })
	}
	a := analyze(Options{}, at("a"), at("b"))
	warns(t, a, "reached m at different base URLs")
	if len(a.Leaderboard) != 1 {
		t.Error("not pooled")
	}
}

func TestAnotherImageIsRefused(t *testing.T) {
	t.Parallel()
	in := func(image string) string {
		return changed(t, "x", func(r *runfolder.Record) { r.Tasks[1].Images = []string{image} })
	}
	must(Load(in("a"), in("a")))
	_, err := Load(in("a"), in("b"))
	refused(t, err, `the task "t1" ran in different images`)
}

func TestSkippedTasksAreNamed(t *testing.T) {
	t.Parallel()
	skip := func(r *runfolder.Record) { r.Skipped = []runfolder.Skipped{{Name: "gpu", Reason: "private"}} }
	a := analyze(Options{}, changed(t, "x", skip), changed(t, "x", skip))
	if !slices.Equal(a.Warnings, []string{"A run skipped what it could not run: gpu."}) {
		t.Errorf("%q", a.Warnings)
	}
}
