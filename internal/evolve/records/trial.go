package records

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
)

const (
	maxTextBytes       = 3000 // For one message, command or output of a transcript.
	maxTranscriptBytes = 1 << 20
	maxTestOutputBytes = 16 << 10
)

// folderOf returns the name that a run gives to a task's folders, which is safe in a path.
func folderOf(task string) string {
	return filepath.Base(filepath.Dir(new(runfolder.Folder).TrialDir("any", task, 1)))
}

// parts returns a trial's episodes: one for each step, and one for each attempt.
func parts(t eval.Trial) []episode.Part {
	if t.Trace == "" {
		return nil
	}
	return episode.Parts(trial.EpisodeDirs(filepath.Dir(t.Trace)))
}

// stem returns the path of an episode's files less their extension, as in TASK/rep-1-reward-0-step-2-attempt-1.
func stem(t eval.Trial, part episode.Part) string {
	name := fmt.Sprintf("rep-%d-reward-%g", t.Rep, *t.Score)
	if part.Step > 0 {
		name += fmt.Sprint("-step-", part.Step)
	}
	if part.Attempt > 0 {
		name += fmt.Sprint("-attempt-", part.Attempt)
	}
	return filepath.Join(folderOf(t.Task), name)
}

func transcriptFile(c *evolution.Candidate, t eval.Trial, part episode.Part) string {
	return filepath.Join(episodesDir, c.Label(), stem(t, part)+".txt")
}

func changedFile(c *evolution.Candidate, t eval.Trial, part episode.Part) string {
	return filepath.Join(episodesDir, c.Label(), stem(t, part)+".changes")
}

// writeTrial adds to the batch those of a trial's files that are missing. A trial with a reward never changes.
func (s *Store) writeTrial(b *batch, c *evolution.Candidate, t eval.Trial) error {
	type file struct {
		name    string
		content func() string
	}
	var all []file
	for _, part := range parts(t) {
		if err := linkTrace(b, filepath.Join(HistoryDir, c.Label(), "traces", stem(t, part)+".jsonl"), part); err != nil {
			return err
		}
		all = append(all,
			file{transcriptFile(c, t, part), func() string { return transcriptText(c, t, part) }},
			file{changedFile(c, t, part), func() string { return s.task(t.Task).changesText(part.Dir) }})
	}
	if s.ReleaseOracleOutput {
		name := filepath.Join(testOutputDir, c.Label(), stem(t, episode.Part{})+".txt")
		all = append(all, file{name, func() string { return transcript.Quote(t.OracleOutput(), maxTestOutputBytes) }})
	}
	for _, f := range all {
		if !b.isPublished(f.name) {
			if err := b.write(f.name, f.content()); err != nil {
				return err
			}
		}
	}
	return nil
}

func linkTrace(b *batch, name string, part episode.Part) error {
	if b.isPublished(name) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(b.path(name)), 0o755); err != nil {
		return err
	}
	return os.Link(filepath.Join(part.Dir, trace.File), b.path(name))
}

// task returns the training task of this name. For any other name, that is a task of which no file may be shown.
func (s *Store) task(name string) *Task {
	if i := slices.IndexFunc(s.Tasks, func(t *Task) bool { return t.Name == name }); i >= 0 {
		return s.Tasks[i]
	}
	return &Task{Name: name}
}

// readTranscript returns an episode's transcript. One that cannot be read says so, which is no reason to stop an evolution.
func readTranscript(part episode.Part) *transcript.Transcript {
	read, err := transcript.Open(part.Dir)
	if err != nil {
		return &transcript.Transcript{Damage: "it could not be read"}
	}
	return read
}

func transcriptText(c *evolution.Candidate, t eval.Trial, part episode.Part) string {
	s := fmt.Sprintf("[%s on %q, %s]\n", c.Label(), t.Task, summary(t))
	if t.Reason != "" {
		s += "[the trial's reason]\n" + transcript.Quote(t.Reason, maxTextBytes)
	}
	for _, flag := range t.Doubts {
		s += fmt.Sprintf("[a pass would count as 0: %s]\n", audit.Explain(flag))
	}
	s += fmt.Sprintf("[what it changed is in /%s]\n\n", changedFile(c, t, part))
	return s + readTranscript(part).Text(maxTextBytes, maxTranscriptBytes)
}

// summary says in a line how a trial went.
func summary(t eval.Trial) string {
	facts := []string{fmt.Sprintf("repetition %d: reward %g; model calls: %d; tokens: %d", t.Rep, *t.Score, t.Usage.ModelCalls, t.Usage.Tokens())}
	if t.EndedBy != episode.ByAgent && t.EndedBy != "" {
		facts = append(facts, "ended by "+text.EscapeLine(t.EndedBy))
	}
	if t.Reward != nil && *t.Reward != *t.Score {
		facts = append(facts, "its pass does not count")
	}
	if t.Episode != "" && !t.Acted { // Release 1.0.0 recorded neither.
		facts = append(facts, "the harness did not act")
	}
	return strings.Join(facts, "; ")
}
