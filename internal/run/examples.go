package run

import (
	"cmp"
	"os"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	"github.com/cavesson-dev/cavesson/internal/trial"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// These limit what one call of a learn hook is shown. A batch has few episodes, so that the hook's budget allows a model call for each.
const (
	batchExamples = 1000
	batchEpisodes = 8
	batchBytes    = 4 << 20 // a batch ends with the example that takes it past this size

	instructionBytes  = 64 << 10
	textBytes         = 8 << 10
	conversationBytes = 256 << 10
	mostNotes         = 100
)

// batch returns the examples for one call of a learn hook: one for each of the first tasks, as many as the batch's limits allow.
func (l *learning) batch(tasks []*task.Task) (batch []abi.Example, err error) {
	most, size := batchExamples, 0
	if l.shown.Episodes {
		most = batchEpisodes
	}
	for _, t := range tasks[:min(len(tasks), most)] {
		e := abi.Example{Instruction: bothEnds(t.Instruction, instructionBytes)}
		if l.shown.Labels {
			if e.Labels, err = t.Labels(); err != nil {
				return nil, err
			}
		}
		if l.shown.Episodes {
			if e.Episode, err = episodeExample(l.episodes, l.plan.candidates[0].Label, t.Name); err != nil {
				return nil, err
			}
		}
		batch = append(batch, e)
		size += encodedSize(e)
		if size > batchBytes {
			break
		}
	}
	return batch, nil
}

func encodedSize(e abi.Example) int {
	return len((&abi.Event{Learn: &abi.Learn{Examples: []abi.Example{e}}}).Append(nil))
}

// episodeExample returns a training episode as a learn hook sees it. The trial's reason is left out, since it may quote the tests.
func episodeExample(s *runfolder.Folder, label, task string) (*abi.Episode, error) {
	r, err := s.Result(label, task, 1)
	if err != nil {
		return nil, err
	}
	if r == nil || r.Reward == nil {
		return nil, os.ErrNotExist
	}
	e := &abi.Episode{Reward: *r.Reward, EndedBy: r.EndedBy}
	dir := s.TrialDir(label, task, 1)
	dirs := trial.EpisodeDirs(dir)
	if r.Adopted != 0 { // the harness adopted an attempt, so that attempt's trace shows the work
		dirs = append(dirs, branch.AttemptDir(dir, r.Adopted))
	}
	for _, from := range dirs {
		record, err := transcript.Open(from)
		if err != nil {
			return nil, err
		}
		addTranscript(e, record)
		if from == dir && record.End != nil {
			e.FinalText = bothEnds(record.End.FinalText, textBytes)
		}
	}
	e.Messages, e.Notes = withoutMiddle(e.Messages), e.Notes[max(0, len(e.Notes)-mostNotes):]
	return e, nil
}

func addTranscript(e *abi.Episode, s *transcript.Transcript) {
	for _, entry := range s.Entries {
		text := bothEnds(entry.Text, textBytes)
		if entry.Kind == transcript.Note {
			e.Notes = append(e.Notes, text)
		}
		spoken := entry.Kind == transcript.Message || entry.Kind == transcript.Reply
		if entry.Conversation != abi.MainConversation || !spoken || text == "" && len(entry.Calls) == 0 {
			continue
		}
		said, results := abi.Message{Role: cmp.Or(entry.Role, abi.RoleAssistant), Text: text}, abi.Message{Role: abi.RoleUser}
		for _, c := range entry.Calls {
			call := c.ToolCall
			call.Arguments, call.Command = bothEnds(call.Arguments, textBytes), bothEnds(call.Command, textBytes)
			said.ToolCalls = append(said.ToolCalls, call)
			results.ToolResults = append(results.ToolResults, abi.ToolResult{
				CallID: c.ID, Output: bothEnds(*cmp.Or(c.Output, new("")), textBytes), IsError: c.IsError || c.ExitCode != nil && *c.ExitCode != 0,
			})
		}
		e.Messages = append(e.Messages, said)
		if len(results.ToolResults) > 0 {
			e.Messages = append(e.Messages, results)
		}
	}
}

func bothEnds(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:most/2] + "\n[...]\n" + text[len(text)-most/2:]
}

// withoutMiddle drops messages from the middle of a conversation until it fits in conversationBytes.
func withoutMiddle(messages []abi.Message) []abi.Message {
	fitting := func(at func(i int) abi.Message) (n int) {
		for room := conversationBytes / 2; n < len(messages); n++ {
			room -= encodedSize(abi.Example{Episode: &abi.Episode{Messages: []abi.Message{at(n)}}})
			if room < 0 {
				break
			}
		}
		return n
	}
	head := fitting(func(i int) abi.Message { return messages[i] })
	tail := fitting(func(i int) abi.Message { return messages[len(messages)-1-i] })
	return slices.Delete(messages, head, max(head, len(messages)-tail))
}
