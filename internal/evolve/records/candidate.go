package records

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
)

const (
	maxAboutBytes = 8000 // For a hypothesis or a compiler's message.
	maxBriefBytes = 600  // For either of those in a list.
)

// writeCandidate adds to the batch all of c's files that are missing or may have changed.
func (s *Store) writeCandidate(b *batch, c *evolution.Candidate, about string, result *eval.Result) (err error) {
	dir := filepath.Join(HistoryDir, c.Label())
	if len(result.Trials) > 0 {
		about += "\nOn the training tasks:\n" + result.Feedback
	}
	tree := files.Tree{"about.txt": []byte(about)}
	if !b.isPublished(filepath.Join(dir, "source")) {
		if source, err := build.Source(evolution.SourceDir(s.Out, c.Number)); err == nil { // Source that could not be read was never stored.
			tree.Add("source", source)
		}
	}
	if result.Memory != "" {
		if tree["memory"], err = os.ReadFile(result.Memory); err != nil {
			return err
		}
	}
	if err := tree.Write(b.path(dir)); err != nil {
		return err
	}
	if name := changeFile(c.Number); c.Parent != nil && c.Origin != evolution.Mixed && !b.isPublished(name) {
		if change, err := evolution.Diff(s.Out, c); err == nil { // As above, a refused candidate may have no source.
			if err := b.write(name, string(change)); err != nil {
				return err
			}
		}
	}
	for _, t := range result.Trials {
		if err := s.writeTrial(b, c, t); err != nil {
			return err
		}
	}
	return nil
}

func changeFile(number int) string { return filepath.Join(changesDir, evolution.Label(number)+".diff") }

// about returns the start of a candidate's about.txt.
func about(state *evolution.State, c *evolution.Candidate) string {
	s := fmt.Sprintf("candidate: %s\nstatus: %s\n", c.Label(), c.Status)
	if c.Parent == nil {
		return s
	}
	s += fmt.Sprintf("parent: %s\nchanges: %s\n", evolution.Label(*c.Parent), Labels(c.Changes))
	if reason := publicReason(c); reason != "" {
		s += "\nReason:\n" + transcript.Quote(reason, maxAboutBytes)
	}
	if c.Origin != evolution.Mixed {
		return s + "\nHypothesis:\n" + Hypothesis(state, c.Number, maxAboutBytes)
	}
	s += "\nIt is a mix of other candidates' changes.\n"
	for _, change := range c.Changes {
		s += fmt.Sprintf("\nThe hypothesis of %s:\n%s", evolution.Label(change), Hypothesis(state, change, maxAboutBytes))
	}
	return s
}

// publicReason returns why c was never played, if it was not. Any other reason may draw on the validation tasks.
func publicReason(c *evolution.Candidate) string {
	if c.Status == evolution.Refused || c.Status == evolution.Duplicate {
		return c.Reason
	}
	return ""
}

// Hypothesis returns the lines that say what a change is for, with the proposer's words quoted and cut to maxBytes.
func Hypothesis(state *evolution.State, change, maxBytes int) string {
	switch c := state.Candidates[change]; {
	case c.Origin == evolution.Given:
		return "The user gave this source.\n"
	case c.Origin == evolution.Merged && c.Merges < change:
		return fmt.Sprintf("It brings in the change of %s.\n%s", evolution.Label(c.Merges), Hypothesis(state, c.Merges, maxBytes))
	case strings.TrimSpace(c.Hypothesis) == "":
		return "None was stated.\n"
	default:
		return transcript.Quote(c.Hypothesis, maxBytes)
	}
}

// Labels names some changes, as in "c2, c5".
func Labels(changes []int) string { return cmp.Or(evolution.JoinLabels(changes, ", "), "none") }

// Dropped returns the changes that were played, and that the best candidate does not hold, either as they were or merged.
func Dropped(state *evolution.State) (dropped []int) {
	held := map[int]bool{}
	for _, change := range state.Candidates[state.Incumbent].Changes {
		for ; !held[change]; change = state.Candidates[change].Merges { // This ends at 0, the seed, which is no change.
			held[change] = true
		}
	}
	for _, c := range state.Candidates[1:] {
		if c.Status.Settled() && wasPlayed(c) && c.Origin != evolution.Mixed && c.Origin != evolution.Merged && !held[c.Number] {
			dropped = append(dropped, c.Number)
		}
	}
	return dropped
}
