package host

import (
	"context"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
)

// playLong plays turns that each copy a 900 KB image, run 20 commands and print, until one fails.
func playLong(t *testing.T, limits Limits, turns int) (*Instance, error) {
	image := &abi.EffectReply{ReadFile: &abi.ReadFileReply{Content: strings.Repeat("\x89", 900_000)}}
	in := start(t, load(t, goGuest(t, "conformance"), Config{Limits: limits}), granting(func(_ context.Context, c *abi.EffectCall) (*abi.EffectReply, error) {
		if c.ReadFile != nil {
			return image, nil
		}
		return nil, nil
	}))
	for range turns {
		for _, command := range strings.Fields("copy print" + strings.Repeat(" exec", 20)) {
			if _, err := in.Call(t.Context(), new(shell(command))); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

func TestTheDefaultsFitALongEpisode(t *testing.T) {
	const played, wanted = 100, 4000
	_, err := playLong(t, Limits{Effects: 1000}, played) // the control: what release 1.0.0 allowed, and its traces still replay with
	wantFault(t, err, FaultLimit, "more than 1000 effects")

	in, err := playLong(t, Limits{}, played)
	if err != nil {
		t.Fatal(err)
	}
	// Every turn takes the same, so the rest are counted and not played.
	limits, used := in.module.Limits(), in.session
	if fit := min(limits.Effects/(used.effects/played), limits.TotalMessageBytes/(used.written/played)); fit < wanted {
		t.Errorf("only %d such turns fit", fit)
	}
	if perTurn := limits.LogBytes / wanted; perTurn < 8<<10 {
		t.Errorf("a turn may print only %d bytes", perTurn)
	}
}
