package eval

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

// These keep the feedback under about 32 KB, to fit in a prompt.
const (
	trialsTold = 8
	callsTold  = 4
	lineBytes  = 300
	logBytes   = 800
)

// feedback tells of the worst trials, one for each task.
func (r *Result) feedback(withOracle bool) string {
	var b strings.Builder
	short := slices.DeleteFunc(slices.Clone(r.Trials), func(t Trial) bool { return *t.Reward >= 1 && len(t.Flags) == 0 })
	fmt.Fprintf(&b, "Mean reward %.3f. Trials: %d, of which %d fell short or were flagged. Model calls: %d. Tokens: %d.\n",
		*r.Score, len(r.Trials), len(short), r.Usage.ModelCalls, r.Usage.Tokens())
	if r.Scripted {
		b.WriteString(runfolder.ScriptedNotice + "\n")
	}
	slices.SortStableFunc(short, func(s, t Trial) int { return cmp.Compare(s.rank(), t.rank()) })
	told := map[string]bool{}
	for _, t := range short {
		if !told[t.Task] && len(told) < trialsTold {
			t.tell(&b, withOracle)
		}
		told[t.Task] = true
	}
	if len(told) > trialsTold {
		fmt.Fprintf(&b, "\nTasks that fell short too: %d more.\n", len(told)-trialsTold)
	}
	return b.String()
}

// rank puts faults before the lowest reward.
func (t Trial) rank() float64 {
	if t.Status == trial.HarnessFault {
		return math.Inf(-1)
	}
	return *t.Reward
}

// A teller writes one fact to a line, so that nothing that an agent wrote can pass for another.
type teller struct{ *strings.Builder }

func (w teller) say(label, content string, most int) {
	if content = strings.Join(strings.Fields(content), " "); len(content) > most {
		content = strings.ToValidUTF8(content[:most/2]+" [...] "+content[len(content)-most/2:], "")
	}
	if content != "" {
		fmt.Fprintf(w, "  %s: %s\n", label, text.EscapeLine(content))
	}
}

func (t Trial) tell(b *strings.Builder, withOracle bool) {
	w := teller{b}
	fmt.Fprintf(w, "\n%s, repetition %d: reward %g; model calls: %d\n", text.EscapeLine(t.Task), t.Rep, *t.Reward, t.Usage.ModelCalls)
	if t.EndedBy != episode.ByAgent {
		w.say("ended by", t.EndedBy, lineBytes)
	}
	w.say("reason", t.Reason, logBytes)
	w.say("flags", strings.Join(t.Flags, ", "), lineBytes)
	if s := t.story(); s != nil {
		w.retell(s)
	}
	if withOracle {
		w.say("the tests printed", t.oracleOutput(), logBytes)
	}
}

// story is the last step's, and goes on with the attempt that was adopted, since that did the work. It may be nil.
func (t Trial) story() *transcript.Transcript {
	if t.Trace == "" {
		return nil
	}
	dir := filepath.Dir(t.Trace)
	s, err := transcript.Open(dir)
	if err != nil || t.adopted == 0 {
		return s
	}
	if attempt, err := transcript.Open(episode.AttemptDir(dir, t.adopted)); err == nil {
		s.Entries = append(s.Entries, attempt.Entries...)
	}
	return s
}

// oracleOutput is the last step's.
func (t Trial) oracleOutput() string {
	dir := t.oracleDir
	for step := 1; exists(filepath.Join(t.oracleDir, trial.StepsDir, fmt.Sprint(step))); step++ {
		dir = filepath.Join(t.oracleDir, trial.StepsDir, fmt.Sprint(step))
	}
	output, _ := os.ReadFile(filepath.Join(dir, oracle.LogFile)) // there is none if the tests did not run
	return string(output)
}

func (w teller) retell(s *transcript.Transcript) {
	var task, log string
	var calls []*transcript.Call
	var acted []string
	for _, e := range s.Entries {
		calls = append(calls, e.Calls...)
		switch {
		case e.Kind == transcript.Log || e.Kind == transcript.Note:
			log = e.Text
		case e.Kind == transcript.Message && task == "":
			task = *cmp.Or(e.Original, &e.Text)
		}
		if e.Hook != 0 && e.Kind != transcript.Log && e.Kind != transcript.Note && e.Kind != transcript.Fault {
			acted = append(acted, e.Hook.String())
		}
	}
	for _, c := range calls {
		if c.Denied || c.Answered || c.Rewritten != nil {
			acted = append(acted, "before_tool")
		} else if c.Original != nil {
			acted = append(acted, "after_tool")
		}
	}
	slices.Sort(acted)
	w.say("task", task, lineBytes)
	if s.Harness != "" {
		w.say("the harness acted in", cmp.Or(strings.Join(slices.Compact(acted), ", "), "no hook"), lineBytes)
	}
	w.say("its last log or note", log, lineBytes)
	for i := max(0, len(calls)-callsTold); i < len(calls); i++ {
		c := calls[i]
		w.say(fmt.Sprintf("tool call %d of %d", i+1, len(calls)), cmp.Or(c.Command, c.Name+" "+c.Arguments), lineBytes/2)
		w.say("  gave", *cmp.Or(c.Output, new("")), lineBytes/2)
	}
	if s.End != nil {
		w.say("final text", s.End.FinalText, lineBytes)
	}
}
