package task

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"
)

func TestSeededSplits(t *testing.T) {
	var all []string
	for i := range 4000 {
		all = append(all, fmt.Sprint("task-", i))
	}
	split := func(names []string, seed uint64) map[string]Split {
		splits, err := Splits(t.TempDir(), names, seed)
		must(t, err)
		return splits
	}
	splits, counts := split(all, 1), map[Split]int{}
	for _, s := range splits {
		counts[s]++
	}
	for s, want := range map[Split]int{Train: 2000, Validation: 1000, Test: 1000} {
		if counts[s] < want-120 || counts[s] > want+120 {
			t.Errorf("%s has %d tasks, want about %d", s, counts[s], want)
		}
	}
	for name, s := range split(all[100:200], 1) {
		same(t, splits[name], s)
	}
	same(t, false, maps.Equal(splits, split(all, 2)))
}

func TestOwnSplits(t *testing.T) {
	names := []string{"007", "cafe\u0301", "no"}
	write := func(text string) string {
		return fileMap{"splits.yaml": text, "007/task.toml": "", "cafe\u0301/task.toml": "", "no/task.toml": ""}.write(t, t.TempDir())
	}
	dir := write("\ufefftrain: [007, café]\r\nvalidation:\r\ntest:\r\n  - no\r\n")
	splits, err := Splits(dir, names, 1)
	must(t, err)
	same(t, map[string]Split{"007": Train, "cafe\u0301": Train, "no": Test}, splits)
	splits, err = Splits(filepath.Join(dir, "no"), []string{"no"}, 1)
	must(t, err)
	same(t, map[string]Split{"no": Test}, splits)

	for text, want := range map[string]string{
		"train: [007, café]":              `: the task "no" is in no split`,
		"train: [007]\ntest: [007]":       `:2: "007" is already in train, on line 1`,
		"train: [cafés]":                  `:1: no task is named "cafés"`,
		"\nval: [007]":                    `:2: "val" is not a split`,
		"test: [no]\ntest: [007]":         ":2: test is given twice",
		"test: no":                        ":1: test is not a list",
		"test: [[no]]":                    ":1: this is not a task's name",
		"test: [no":                       ": not valid YAML",
		"":                                " holds no splits",
		"test: [no]\n---\ntrain: [007]\n": ":2: a second document",
	} {
		_, err := Splits(write(text), names, 1)
		wantError(t, err, "splits.yaml"+want)
	}
}
