package records

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

// maxFailures is the most trials that failures.txt lists.
const maxFailures = 60

// failures lists the parent's trials that fell short, with the files to read. A mix may have played few of the training tasks, so on
// each of the others the candidate most like it stands in. Each task's worst trial comes before any task's second.
func (s *Store) failures(byTask map[string][]played, parent *evolution.Candidate, contrasts files.Tree) string {
	var firsts, others []string
	for _, task := range s.Tasks {
		for i, p := range trialsOfNearest(byTask[task.Name], parent) {
			if *p.trial.Score >= 1 {
				break
			}
			lines := fmt.Sprintf("\n%s: %s, %s\n", folderOf(task.Name), p.Label(), summary(p.trial))
			for _, part := range parts(p.trial) {
				lines += fmt.Sprintf("  /%s\n", transcriptFile(p.Candidate, p.trial, part))
			}
			if i > 0 {
				others = append(others, lines)
				continue
			}
			if name := contrastFile(task.Name); contrasts[name] != nil {
				lines += fmt.Sprintf("  beside a better trial: /overview/contrasts/%s\n", name)
			}
			firsts = append(firsts, lines)
		}
	}
	all := slices.Concat(firsts, others)
	shown := all[:min(len(all), maxFailures)]
	return fmt.Sprintf("These are the trials of %s that fell short; on a task that it has not played, those of the candidate most like it.\n"+
		"Tasks with one: %d of %d. Trials: %d, of which %d are listed.\n%s", parent.Label(), len(firsts), len(s.Tasks), len(all), len(shown), strings.Join(shown, ""))
}

// trialsOfNearest picks, from one task's trials, those of the candidate most like the parent. The worst is first.
func trialsOfNearest(all []played, parent *evolution.Candidate) []played {
	if len(all) == 0 {
		return nil
	}
	nearest := slices.MinFunc(all, func(a, b played) int { return distance(a.Candidate, parent) - distance(b.Candidate, parent) })
	own := slices.DeleteFunc(slices.Clone(all), func(p played) bool { return p.Number != nearest.Number })
	slices.SortStableFunc(own, byScore)
	return own
}
