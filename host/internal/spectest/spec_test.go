//go:build data

// Package spectest runs the official WebAssembly 2.0 test scripts through the reader, the rewriter and every engine.
package spectest

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// wantCounts is the expected number of results for each command and outcome. It keeps the test from passing by running less.
var wantCounts = map[string]int{
	"action: passed":            155,
	"assert_exhaustion: passed": 15,
	"assert_invalid: passed":    2118,
	"assert_invalid: refused for a limit: imports a memory, table or global":        26,
	"assert_invalid: refused for a limit: memories":                                 2,
	"assert_malformed: not run: in the text format":                                 1091,
	"assert_malformed: passed":                                                      709,
	"assert_malformed: refused for a limit: imports a memory, table or global":      8,
	"assert_malformed: refused for a limit: locals in one function":                 2,
	"assert_return: not run: its module was refused":                                106,
	"assert_return: not run: linked with a refused module":                          38,
	"assert_return: passed":                                                         45582,
	"assert_trap: not run: its module was refused":                                  11,
	"assert_trap: not run: linked with a refused module":                            5,
	"assert_trap: passed":                                                           2392,
	"assert_uninstantiable: passed":                                                 19,
	"assert_uninstantiable: refused for a limit: imports a memory, table or global": 15,
	"assert_unlinkable: not run: the host does not link modules":                    83,
	"module: passed": 1512,
	"module: refused for a limit: imports a memory, table or global": 86,
	"register: passed": 22,
	"scripts":          147,
}

func TestSpecScripts(t *testing.T) {
	scripts, counts := unpack(t), map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			r := &runner{t: t, dir: t.TempDir(), modules: map[string]*module{}, registered: exporters{}}
			for _, c := range convert(t, r.dir, scripts[name]) {
				counts[c.Type+": "+r.run(c)]++
			}
			counts["scripts"]++
		})
	}
	t.Logf("engines: %v", engines)
	for _, heading := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[heading], heading)
	}
	if diff := cmp.Diff(wantCounts, counts); diff != "" {
		t.Errorf("counts (-want +got):\n%s", diff)
	}
}
