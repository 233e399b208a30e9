package report

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPiecesLoseNothingUnannounced(t *testing.T) {
	t.Parallel()
	texts := rapid.Custom(func(t *rapid.T) string {
		words := rapid.SampledFrom([]string{"a", "é", "è", "語", " ", "\n", strings.Repeat("語", 150), strings.Repeat("x\n", 30)})
		return strings.Join(rapid.SliceOf(words).Draw(t, "words"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := texts.Draw(t, "before"), texts.Draw(t, "after")
		text, other := before+texts.Draw(t, "new")+after, before+texts.Draw(t, "old")+after
		limit := rapid.SampledFrom([]int{minBlockBytes, 1000, 1 << 20}).Draw(t, "limit")
		shown, cut := "", false
		for _, p := range markChanges(text, other, limit) {
			shown, cut = shown+p.Text, cut || p.Gap != ""
		}
		if cut == (shown == text) || len(shown) > limit+12 || strings.Contains(shown, `\x`) {
			t.Fatalf("with the limit %d, cut %v: %q", limit, cut, shown)
		}
	})
}
