package transcript

import (
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

func TestShortenKeepsOnlyTheConversationWhole(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	messages := func() []abi.Message {
		return []abi.Message{{Role: abi.RoleUser, Text: long, Images: []abi.Image{{Data: []byte(long)}}}}
	}
	call := &abi.EffectCall{Model: &abi.ModelCall{System: long, Messages: messages()}}
	reply := &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: long}}
	d := &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: messages(), AppendOnce: messages(), System: new(long)}}
	for _, r := range []*trace.Record{{EffectCall: call}, trace.InSubAgent(trace.Record{EffectReply: reply}), {Decision: d}} {
		shorten(r)
	}
	if kept := d.BeforeModel.Append[0]; kept.Text != long || len(kept.Images) != 1 {
		t.Error("a message of the history was shortened")
	}
	d.BeforeModel.Append = nil
	if size := len(d.Append(reply.Append(call.Append(nil)))); size > 1500 || !strings.Contains(reply.ReadFile.Content, "the rest is in trace.jsonl") {
		t.Errorf("%d bytes are left, with the file as %.300q", size, reply.ReadFile.Content)
	}
}
