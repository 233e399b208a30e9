package pacing

import (
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

const (
	bytesPerToken = 3   // This is on the low side, so that an estimate of tokens errs on the high side.
	stubBytes     = 200 // What stays of an old tool output.
	cutMark       = "\n[Cut here to fit your context. Run the command again, for less output, if you need the rest.]\n"
	droppedNote   = "[Your earliest turns were removed here to fit your context. Your edits are still in the working folder.]"
)

// A Trimmer keeps one conversation within the model's context, for an agent that does not do so itself. It halves the conversation
// each time, so that the provider's cache is seldom lost. The zero value is ready.
type Trimmer struct {
	messages []abi.Message // as the model sees them
	// mostBytes, unless zero, is the size that the provider's last refusal suggests is safe.
	mostBytes int
}

// BeforeModel returns the edits to make before a model call, which are usually none.
func (t *Trimmer) BeforeModel(e *abi.BeforeModel) []abi.HistoryEdit {
	t.messages = append(t.messages[:len(t.messages)-int(e.Dropped)], e.Messages...)
	size := sizeOf(t.messages...)
	target := size
	if tokens := e.ContextTokens + uint64(sizeOf(e.Messages...)/bytesPerToken); e.ContextWindow > 0 && tokens > e.ContextWindow*4/5 {
		target = min(size/2, int(e.ContextWindow)*bytesPerToken/2)
	}
	if t.mostBytes > 0 && size > t.mostBytes {
		target = min(target, t.mostBytes*2/3)
	}
	if target == size {
		return nil
	}
	var edits []abi.HistoryEdit
	t.messages, edits = shrink(t.messages, target)
	return edits
}

// Refused notes that the provider found the last call too long. It reports whether the next would be shorter, and so worth making.
func (t *Trimmer) Refused() bool {
	size := sizeOf(t.messages...)
	t.mostBytes = max(size*3/4, 1)
	shorter, _ := shrink(t.messages, t.mostBytes*2/3)
	return sizeOf(shorter...) < size
}

// shrink returns a copy of messages that has at most target bytes if it can, and the edits that make it. It gives up the least useful
// parts first: old tool outputs, then old turns, and then the middle of the latest outputs. The task always stays.
func shrink(messages []abi.Message, target int) (_ []abi.Message, edits []abi.HistoryEdit) {
	messages = slices.Clone(messages)
	replace := func(from, to int, with abi.Message) {
		messages = slices.Replace(messages, from, to, with)
		edits = append(edits, abi.HistoryEdit{From: uint32(from), To: uint32(to), Messages: []abi.Message{with}})
	}
	cutOutputs := func(from, to, keep int) {
		for i := from; i < to && sizeOf(messages...) > target; i++ {
			if cut := withOutputsCut(messages[i], keep); sizeOf(cut) < sizeOf(messages[i]) {
				replace(i, i+1, cut)
			}
		}
	}
	turns := turnStarts(messages)
	if len(turns) == 0 {
		return messages, nil
	}
	latest := turns[len(turns)-1]
	cutOutputs(0, latest, stubBytes)

	// The latest turn may claim only half of the target here, or one huge output would cost the model all that it has said.
	room := target - sizeOf(messages[0]) - min(sizeOf(messages[latest:]...), target/2)
	kept := latest
	if i := slices.IndexFunc(turns, func(start int) bool { return sizeOf(messages[start:latest]...) <= room }); i >= 0 {
		kept = turns[i]
	}
	if sizeOf(messages...) > target && kept > turns[0] && sizeOf(messages[1:kept]...) > len(droppedNote) {
		replace(1, kept, abi.Message{Role: abi.RoleUser, Text: droppedNote})
		latest -= kept - 2
	}

	outputs := 0
	for _, m := range messages[latest:] {
		outputs += len(m.ToolResults)
	}
	cutOutputs(latest, len(messages), max((target-sizeOf(messages[:latest]...))/max(outputs, 1), stubBytes))
	return messages, edits
}

// turnStarts returns the index of the first message of each of the model's replies. In some formats a reply has several.
func turnStarts(messages []abi.Message) (starts []int) {
	for i := 1; i < len(messages); i++ {
		if messages[i].Role == abi.RoleAssistant && messages[i-1].Role != abi.RoleAssistant {
			starts = append(starts, i)
		}
	}
	return starts
}

// withOutputsCut returns m with about keep bytes of each tool output, from both of its ends.
func withOutputsCut(m abi.Message, keep int) abi.Message {
	m.ToolResults = slices.Clone(m.ToolResults)
	for i, r := range m.ToolResults {
		if len(r.Output) > keep+len(cutMark) {
			m.ToolResults[i].Output = strings.ToValidUTF8(r.Output[:keep/2]+cutMark+r.Output[len(r.Output)-keep/2:], "")
		}
	}
	return m
}

func sizeOf(messages ...abi.Message) (bytes int) {
	for _, m := range messages {
		bytes += len(m.Text)
		for _, call := range m.ToolCalls {
			bytes += len(call.Arguments)
		}
		for _, result := range m.ToolResults {
			bytes += len(result.Output)
		}
	}
	return bytes
}
