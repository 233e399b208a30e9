package limit

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// runsOnly implements [Guard.RunsOnly].
func (t *tree) runsOnly(dir string) bool {
	listed := processIDs(t.proc)
	parents := map[string]string{} // of the living processes
	var inDir []string
	for _, id := range listed {
		thread, status := livingThread(t.proc + "/" + id)
		if id == "1" || !strings.Contains(status, "\nRssAnon:") {
			continue
		}
		parents[id] = strconv.FormatInt(sum(status, "PPid:"), 10)
		if program, err := os.Readlink(thread + "/exe"); err == nil && strings.HasPrefix(program, dir+"/") {
			inDir = append(inDir, id)
		}
	}
	for _, id := range inDir {
		for parents[id] != "" {
			parent := parents[id]
			delete(parents, id)
			id = parent
		}
	}
	// A process may have forked and exited after it was listed.
	isNew := func(id string) bool { return !slices.Contains(listed, id) }
	return len(parents) == 0 && !slices.ContainsFunc(processIDs(t.proc), isNew)
}
