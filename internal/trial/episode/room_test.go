package episode

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// turnsThatFit writes one turn's records to a real trace, and returns how many such turns an episode has room for.
func turnsThatFit(t *testing.T, turn ...trace.Record) int64 {
	path, m := filepath.Join(t.TempDir(), trace.File), newRoom()
	w := must(trace.Create(path))
	w.Wrote = func(r *trace.Record, lineBytes int) error {
		m.take(r, lineBytes)
		return nil
	}
	must(0, w.Write(trace.Record{Header: trace.NewHeader(nil)}))
	for _, r := range turn {
		must(0, w.Write(r))
	}
	must(0, w.Close())
	stored := must(trace.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	for i, want := range turn {
		got := must(stored.Next())
		if want.EffectReply != nil && !bytes.Equal(got.EffectReply.Append(nil), want.EffectReply.Append(nil)) ||
			want.EffectCall != nil && !bytes.Equal(got.EffectCall.Append(nil), want.EffectCall.Append(nil)) {
			t.Errorf("record %d was not read back whole", i)
		}
	}
	return min(maxTracedBytes/(maxTracedBytes-m.traced), maxKeptBytes/(maxKeptBytes-m.kept))
}

func TestThereIsRoomForALongEpisode(t *testing.T) {
	picture := make([]byte, 900_000)
	must(rand.NewChaCha8([32]byte{}).Read(picture))
	shown := []abi.Message{{Role: abi.RoleUser, Images: []abi.Image{{MediaType: "image/png", Data: picture}}}}
	turn := []trace.Record{
		{EffectCall: &abi.EffectCall{ReadFile: &abi.ReadFileCall{Path: "screen.png"}}},
		{EffectReply: &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: string(picture)}}},
		{Decision: &abi.Decision{BeforeModel: &abi.BeforeModelDecision{AppendOnce: shown}}},
		{Decision: &abi.Decision{AfterTool: &abi.AfterToolDecision{Output: new(strings.Repeat("x", 30_000))}}, Log: strings.Repeat("x", 4000)},
	}
	for range 30 {
		turn = append(turn,
			trace.Record{EffectCall: &abi.EffectCall{Exec: &abi.ExecCall{Command: "git status"}}},
			trace.Record{EffectReply: &abi.EffectReply{Exec: &abi.ExecReply{Output: strings.Repeat("x", 2000)}}})
	}
	if n := turnsThatFit(t, turn...); n < 2500 {
		t.Errorf("only %d turns with an image and 30 commands fit", n)
	}
	if n := turnsThatFit(t, trace.Record{EffectCall: &abi.EffectCall{WriteFile: &abi.WriteFileCall{Path: "a", Content: string(picture)}}}); n < 5000 {
		t.Errorf("only %d images can be written", n)
	}
	// The gateway holds what stays in the history, so less of that fits.
	if n := turnsThatFit(t, trace.Record{Decision: &abi.Decision{BeforeModel: &abi.BeforeModelDecision{Append: shown}}}); n > 600 {
		t.Errorf("%d images can stay in memory", n)
	}
}

func TestAttemptsShareTheEpisodesRoom(t *testing.T) {
	for name, c := range map[string]struct {
		room *room
		want string
	}{
		"enough": {newRoom(), ""},
		"disk":   {&room{traced: 200_000, kept: maxKeptBytes}, "of the trace with its effects and decisions; read and send less (in attempt 2)"},
		"memory": {&room{traced: maxTracedBytes, kept: 7 * entryBytes}, "for one call only (in attempt 2)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Hoard 100 KB in each of three attempts.")
			r.Harness = actor()
			r.startProvider()
			e := newEpisode(r.Config, r.out)
			e.room = c.room
			o := must(e.run(t.Context()))
			if c.want == "" {
				r.same(ByHarness, o.EndedBy)
			} else if o.Fault == nil || o.Fault.Kind != host.FaultLimit || !strings.Contains(o.Fault.Cause, c.want) {
				t.Errorf("ended by %s with the fault %v", o.EndedBy, o.Fault)
			}
		})
	}
}
