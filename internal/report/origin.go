package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// An originView is the sentence that says which trial another came from: Lead, the name of that Trial, and the Rest.
type originView struct {
	Lead, Trial, Rest string
	Page              string // Empty if that trial is not in this report.
}

// origin describes where a trial came from. It returns nil for a trial that shares nothing.
func (r *Report) origin(o *outcome) *originView {
	from := o.from
	if from == nil {
		return nil
	}
	v := &originView{Trial: fmt.Sprintf("%s (%s)", r.name(from.Harness), oneLine(from.Trial, 300))}
	if source := r.sourceOf(o); source != nil {
		v.Trial, v.Page = fmt.Sprintf("%s #%d", r.name(r.run.Candidates[source.candidate].Label), source.rep), source.id()+".html"
	}
	if from.Whole {
		v.Lead, v.Rest = "This is the same episode as", ", since the two harnesses never did anything different in it."
		return v
	}
	place := withPartName(episode.Part{Step: from.Step, Attempt: from.Attempt}, fmt.Sprintf("%s in turn %d", from.Hook, from.Turn))
	v.Lead, v.Rest = "This episode branched from", " at "+place+"."
	if from.Strayed {
		v.Lead, v.Rest = "This episode began as", ", and left it ahead of "+place+", because a command that ran again printed something else."
	}
	if from.Commands > 0 {
		v.Rest += fmt.Sprintf(" It took the results of %s from there.", count(from.Commands, "command"))
	}
	if from.Redraws > 0 {
		v.Rest += fmt.Sprintf(" It replaces %s in which the harness did not act.", count(from.Redraws, "earlier draw"))
	}
	return v
}

// sourceOf returns the trial that o came from, or nil if that is not in this report.
func (r *Report) sourceOf(o *outcome) *outcome {
	for candidate, c := range r.run.Candidates {
		other := r.find(o.task, candidate, o.rep)
		if other == nil || other.rep != o.rep {
			continue
		}
		dir, err := filepath.Abs(r.stored.TrialDir(c.Label, r.run.Tasks[o.task].Name, o.rep))
		if err == nil && strings.HasSuffix(filepath.ToSlash(dir), "/"+o.from.Trial) {
			return other
		}
	}
	return nil
}
