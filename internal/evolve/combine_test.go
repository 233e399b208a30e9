//go:build tools

package evolve

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
)

func advises(advice string) string {
	return fmt.Sprintf("from cavesson import harness\n\nADVICE = %q\n\n\n@harness.on_start\ndef advise(start):\n    start.append_system(ADVICE)\n", advice)
}

func adds(name, text string) string {
	return fmt.Sprintf("\n\n@harness.on_start\ndef %s(start):\n    start.append_system(%s)\n", name, text)
}

// Each good word in the prompt earns 0.15, and the bad one costs as much. No seed has more than one good word.
func TestGainsAddUp(t *testing.T) {
	t.Parallel()
	good := []string{"ALPHA", "BETA", "GAMMA", "DELTA", "OMEGA"}
	r, dir := newRig(t, ""), t.TempDir()
	r.Resume, r.Harnesses, r.MaxTrials = true, nil, 90
	for name := range strings.SplitSeq("abcdefghi", "") {
		must(0, os.WriteFile(filepath.Join(r.Tasks, name, "tests/test.sh"), []byte("cp score /logs/verifier/reward.txt"), 0o644))
	}
	r.worker.rules = func(request string) []any {
		score := 0.2
		for _, word := range good {
			score += 0.15 * float64(min(strings.Count(request, word), 1))
		}
		score -= 0.15 * float64(min(strings.Count(request, "HASTE"), 1))
		return []any{map[string]any{"replies": []any{map[string]any{"bash": fmt.Sprintf("echo %.2f > score", score)}}}}
	}
	r.proposer.rules = func(request string) []any {
		edit := "cat >> harness.py <<'END'\n" + adds("hurry", `"HASTE"`) + "END"
		if !strings.Contains(request, "Improve the harness") {
			edit = `sed -i 's/^ADVICE = .*/ADVICE = "BETA GAMMA"/' harness.py`
		}
		return []any{map[string]any{"replies": []any{map[string]any{"bash": edit}}}}
	}
	words := []byte("WORD = 'DELTA'\n" + strings.Repeat("WORD += ''\n", 20))
	for i, seed := range []files.Tree{
		{"harness.py": []byte(advises("Work."))},
		{"harness.py": []byte(advises("Work.") + adds("first", `"ALPHA"`))},
		{"harness.py": []byte(advises("BETA"))},
		{"harness.py": []byte(advises("GAMMA"))},                    // It edits the same line as the one before.
		{"harness.py": []byte(advises("Work.")), "words.py": words}, // It does nothing, but the next cannot do without it.
		{"harness.py": []byte("import words\n" + advises("Work.") + adds("last", "words.WORD")), "words.py": words},
	} {
		r.Harnesses = append(r.Harnesses, filepath.Join(dir, fmt.Sprint("seed", i)))
		must(0, os.Mkdir(r.Harnesses[i], 0o755))
		must(0, seed.Write(r.Harnesses[i]))
	}
	s := must(r.try(t.Context()))
	source := filepath.Join(r.Out, "winner/source/harness.py")
	winner := string(must(os.ReadFile(source)))
	if diff := *s.Openings[0].Analysis.Comparisons[0].Diff; !s.Gain || diff < 0.59 || strings.Contains(winner, "HASTE") || s.TrialsUsed() > r.MaxTrials {
		t.Fatalf("%s After %d trials, the winner is\n%s", s.Verdict, s.TrialsUsed(), winner)
	}
	count := map[evolution.Origin]int{}
	for _, c := range s.Candidates {
		count[c.Origin]++
	}
	if count[evolution.Merged] != 1 || count[evolution.Mixed] == 0 || !s.Candidates[4].CannotRemove {
		t.Errorf("the candidates are %v, and c4 is %+v", count, s.Candidates[4])
	}

	// The user edits the winner, and hands it back.
	must(0, os.WriteFile(source, []byte(winner+adds("own", `"OMEGA"`)), 0o644))
	r.Harnesses, r.MaxTrials = []string{r.Harnesses[0], filepath.Join(r.Out, "winner")}, 120
	was, added := s.Incumbent, len(s.Candidates)
	s = must(r.try(t.Context()))
	if *s.Candidates[added].Parent != was || !slices.Contains(s.Candidates[s.Incumbent].Changes, added) || len(s.Openings) != 2 {
		t.Errorf("got %+v, and the leader is %+v", s.Candidates[added], s.Candidates[s.Incumbent])
	}
}
