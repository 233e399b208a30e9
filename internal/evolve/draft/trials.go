package draft

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

// quoteBytes is the most that a transcript shows of one command or output.
const quoteBytes = 1000

// Trials are the results of a draft on the first repetition of some training tasks.
type Trials struct {
	Tasks []string
	// Played has a trial for each task that got a reward.
	Played []eval.Trial
	Parent *eval.Result
	// Changes says what the episode in dir changed of a task's files, in about maxBytes.
	Changes func(task, dir string, maxBytes int) string
	// WithOracle adds what the tests printed.
	WithOracle bool
}

// Rewards returns a line for each task, with the draft's reward beside the parent's.
func (r Trials) Rewards() string {
	var b strings.Builder
	for _, name := range r.Tasks {
		fmt.Fprintf(&b, "%s: ", text.EscapeLine(name))
		if t := r.trialOf(name); t != nil {
			fmt.Fprintf(&b, "reward %g; %s.%s\n", *t.Score, r.parentsRewards(name), r.remarks(t))
		} else {
			b.WriteString("no reward, since the trial did not run to its end.\n")
		}
	}
	return b.String()
}

func (r Trials) trialOf(task string) *eval.Trial {
	if i := slices.IndexFunc(r.Played, func(t eval.Trial) bool { return t.Task == task }); i >= 0 {
		return &r.Played[i]
	}
	return nil
}

func (r Trials) parentsRewards(task string) string {
	same, others := "has not played this repetition", []string{}
	for _, t := range r.Parent.Trials {
		if t.Task == task && t.Rep == 1 {
			same = fmt.Sprintf("had %g", *t.Score)
		} else if t.Task == task {
			others = append(others, fmt.Sprint(*t.Score))
		}
	}
	if len(others) > 0 {
		same += ", and had " + strings.Join(others, ", ") + " in its other repetitions"
	}
	return r.Parent.Harness + " " + same
}

// remarks says what is unusual about a trial. Neither its reason nor the words for a doubt ever quote the tests.
func (r Trials) remarks(t *eval.Trial) (remarks string) {
	if r.isParents(t) {
		remarks += " It is the very same episode: your change did not act."
	}
	if t.Reason != "" {
		remarks += " " + text.EscapeLine(fmt.Sprintf("Reason: %.*s.", maxFaultLength, t.Reason))
	}
	for _, flag := range t.Doubts {
		if *t.Score != *t.Reward {
			remarks += " Its pass does not count: " + audit.Explain(flag) + "."
		}
	}
	return remarks
}

func (r Trials) isParents(t *eval.Trial) bool {
	return t.Episode != "" && slices.ContainsFunc(r.Parent.Trials, func(p eval.Trial) bool { return p.Episode == t.Episode })
}

// Transcripts returns the transcript of each trial and what it changed, cut to about maxBytes in all.
func (r Trials) Transcripts(maxBytes int) (string, error) {
	var b strings.Builder
	for _, name := range r.Tasks {
		t := r.trialOf(name)
		if t == nil || t.Trace == "" {
			continue
		}
		room := maxBytes / len(r.Played)
		var oracle string
		if r.WithOracle {
			oracle = "[the tests printed]\n" + transcript.Quote(t.OracleOutput(), room/4)
		}
		parts := episode.Parts(trial.EpisodeDirs(filepath.Dir(t.Trace)))
		for _, part := range parts {
			recorded, err := transcript.Open(part.Dir)
			if err != nil {
				return "", err
			}
			share := (room - len(oracle)) / len(parts)
			fmt.Fprintf(&b, "\n[%s]\n", strings.TrimSpace("the transcript of "+text.EscapeLine(name)+" "+part.String()))
			changes := r.Changes(name, part.Dir, share/4)
			b.WriteString(recorded.Text(min(quoteBytes, share/4), share-len(changes)) + changes)
		}
		b.WriteString(oracle)
	}
	if b.Len() == 0 {
		return "", nil
	}
	return "\n" + transcript.TextLegend + "\n" + b.String(), nil
}
