package eval

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/audit"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// These limits keep the feedback under about 32 KB, so that it fits in a prompt.
const (
	maxTasks  = 8
	maxCalls  = 4
	lineBytes = 300
	logBytes  = 800
)

// feedback returns text for a proposer: a line of totals, and a description of the worst trial of each of the worst tasks.
func (r *Result) feedback(withOracle bool) string {
	var w feedbackWriter
	poor := slices.DeleteFunc(slices.Clone(r.Trials), func(t Trial) bool { return *t.Score >= 1 && len(t.Flags) == 0 })
	fmt.Fprintf(&w, "Mean reward %.3f. Trials: %d, of which %d fell short or were flagged. Model calls: %d. Tokens: %d.\n",
		*r.Score, len(r.Trials), len(poor), r.Usage.ModelCalls, r.Usage.Tokens())
	// Results of earlier releases record no acts. They have no episode either.
	if r.Acted > 0 || slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Episode != "" }) {
		fmt.Fprintf(&w, "Trials in which the harness acted: %d. In any others it changed nothing.\n", r.Acted)
	}
	if r.Doubtful > 0 {
		fmt.Fprintf(&w, "Passes that count as 0, because the work reached for the tests and not for the task: %d.\n", r.Doubtful)
	}
	if r.DiscardedTries > 0 {
		fmt.Fprintf(&w, "Tries that ended in error, and were made again: %d.\n", r.DiscardedTries)
	}
	if r.Scripted {
		w.WriteString(runfolder.ScriptedNotice + "\n")
	}
	slices.SortStableFunc(poor, func(s, t Trial) int { return cmp.Compare(s.rank(), t.rank()) })
	seen := map[string]bool{}
	for _, t := range poor {
		if !seen[t.Task] && len(seen) < maxTasks {
			w.trial(t, withOracle)
		}
		seen[t.Task] = true
	}
	if len(seen) > maxTasks {
		fmt.Fprintf(&w, "\nTasks that fell short too: %d more.\n", len(seen)-maxTasks)
	}
	return w.String()
}

// rank orders trials from worst to best. A harness fault ranks below any reward.
func (t Trial) rank() float64 {
	if t.Status == trial.HarnessFault {
		return math.Inf(-1)
	}
	return *t.Score
}

type feedbackWriter struct{ strings.Builder }

// field writes a labelled text on one line, so that nothing that an agent wrote can pass for another field. It cuts the
// middle out of a text of more than maxBytes, and writes nothing for an empty one.
func (w *feedbackWriter) field(label, content string, maxBytes int) {
	content = strings.Join(strings.Fields(content), " ")
	if len(content) > maxBytes {
		content = strings.ToValidUTF8(content[:maxBytes/2]+" [...] "+content[len(content)-maxBytes/2:], "")
	}
	if content != "" {
		fmt.Fprintf(w, "  %s: %s\n", label, text.EscapeLine(content))
	}
}

func (w *feedbackWriter) trial(t Trial, withOracle bool) {
	fmt.Fprintf(w, "\n%s, repetition %d: reward %g; model calls: %d\n", text.EscapeLine(t.Task), t.Rep, *t.Score, t.Usage.ModelCalls)
	if t.EndedBy != episode.ByAgent {
		w.field("ended by", t.EndedBy, lineBytes)
	}
	w.field("reason", t.Reason, logBytes)
	w.flags(t)
	if s := t.transcript(); s != nil {
		w.conversation(s)
	}
	if withOracle {
		w.field("the tests printed", t.OracleOutput(), logBytes)
	}
}

// flags explains each of a trial's doubts, and then lists its other flags. The words are fixed, so they give nothing of the tests away.
func (w *feedbackWriter) flags(t Trial) {
	label := "doubt"
	if *t.Score != *t.Reward {
		label = "its pass does not count"
	}
	for _, flag := range t.Doubts {
		w.field(label, fmt.Sprintf("%s (%s)", audit.Explain(flag), flag), lineBytes)
	}
	w.field("flags", strings.Join(audit.Notes(t.Flags, t.Doubts), ", "), lineBytes)
}

// conversation writes the task, the hooks in which the harness acted, its last log line, the last tool calls and the final text.
func (w *feedbackWriter) conversation(s *transcript.Transcript) {
	var task, log string
	var calls []*transcript.Call
	var hooks []string
	for _, e := range s.Entries {
		calls = append(calls, e.Calls...)
		switch {
		case e.Kind == transcript.Log || e.Kind == transcript.Note:
			log = e.Text
		case e.Kind == transcript.Message && task == "" && !trace.IsSubAgentConversation(e.Conversation):
			task = *cmp.Or(e.Original, &e.Text)
		}
		if e.Hook != 0 && e.Kind != transcript.Log && e.Kind != transcript.Note && e.Kind != transcript.Fault {
			hooks = append(hooks, e.Hook.String())
		}
	}
	for _, c := range calls {
		if c.Denied || c.Answered || c.Rewritten != nil {
			hooks = append(hooks, "before_tool")
		} else if c.Original != nil {
			hooks = append(hooks, "after_tool")
		}
	}
	slices.Sort(hooks)
	w.field("task", task, lineBytes)
	if s.Harness != "" {
		w.field("the harness acted in", cmp.Or(strings.Join(slices.Compact(hooks), ", "), "no hook"), lineBytes)
	}
	w.field("its last log or note", log, lineBytes)
	for i := max(0, len(calls)-maxCalls); i < len(calls); i++ {
		c := calls[i]
		w.field(fmt.Sprintf("tool call %d of %d", i+1, len(calls)), cmp.Or(c.Command, c.Name+" "+c.Arguments), lineBytes/2)
		w.field("  gave", *cmp.Or(c.Output, new("")), lineBytes/2)
	}
	if s.End != nil {
		w.field("final text", s.End.FinalText, lineBytes)
	}
}

// transcript returns the conversation of the trial's last step, or nil if there is none. If the harness adopted an
// attempt, that attempt did the work, so its conversation is appended.
func (t Trial) transcript() *transcript.Transcript {
	if t.Trace == "" {
		return nil
	}
	dir := filepath.Dir(t.Trace)
	s, err := transcript.Open(dir)
	if err != nil || t.adopted == 0 {
		return s
	}
	if attempt, err := transcript.Open(branch.AttemptDir(dir, t.adopted)); err == nil {
		s.Entries = append(s.Entries, attempt.Entries...)
	}
	return s
}

// OracleOutput returns what the tests of the trial's last step printed.
func (t Trial) OracleOutput() string {
	dir := t.oracleDir
	for step := 1; files.Exists(filepath.Join(t.oracleDir, trial.StepsDir, fmt.Sprint(step))); step++ {
		dir = filepath.Join(t.oracleDir, trial.StepsDir, fmt.Sprint(step))
	}
	output, _ := os.ReadFile(filepath.Join(dir, oracle.LogFile)) // There is no log if the tests did not run.
	return string(output)
}
