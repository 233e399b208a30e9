package language

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// Project returns a harness's source and tests, with all that the tests need to run as in a new harness: a copy of the SDK, and
// the settings that lead to it. If there are no tests, it adds one that loads the harness.
func Project(source, tests files.Tree) (files.Tree, error) {
	lang := OfFolder(source)
	facts := lang.Facts()
	starter, err := lang.Scaffold()
	if err != nil {
		return nil, err
	}
	project := files.Tree{}
	for name, data := range starter {
		if name != facts.MainFile && !isTest(name) {
			project[name] = data
		}
	}
	project.Add("", tests)
	project.Add("", source)
	// Settings that do not lead to the copy name an SDK somewhere on their author's machine. A build reads none of them.
	for _, name := range []string{"go.mod", "Cargo.toml"} {
		if starter[name] != nil && !bytes.Contains(project[name], []byte(sdkCopyDir)) {
			project[name] = starter[name]
		}
	}
	if lang == (golang{}) {
		if err := fitGoModule(project, source, starter); err != nil {
			return nil, err
		}
	}
	if facts.LoadTest != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(tests)), isTest) {
		loads, err := templates.ReadFile("templates/loads/" + facts.LoadTest + ".txt")
		if err != nil {
			return nil, err
		}
		project[facts.LoadTest] = loads
	}
	return project, nil
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") || isPythonTest(name) }

// fitGoModule gives a project's go.mod the module path that its source is built with, and the modules that this release's SDK needs.
func fitGoModule(project, source, starter files.Tree) error {
	ours, err := modfile.Parse("go.mod", starter["go.mod"], nil)
	if err != nil {
		return err
	}
	mod, err := modfile.Parse("go.mod", project["go.mod"], nil)
	if err != nil { // A build does not parse it, so a candidate may have broken it.
		mod = ours
	}
	if err := mod.AddModuleStmt(goModulePath(source)); err != nil {
		return err
	}
	if err := mod.AddGoStmt(ours.Go.Version); err != nil {
		return err
	}
	for _, r := range ours.Require {
		if err := mod.AddRequire(r.Mod.Path, r.Mod.Version); err != nil {
			return err
		}
	}
	sums := slices.Sorted(strings.Lines(string(starter["go.sum"]) + string(project["go.sum"])))
	project["go.sum"] = []byte(strings.Join(slices.Compact(sums), ""))
	project["go.mod"], err = mod.Format()
	return err
}
