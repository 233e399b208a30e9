//go:build linux && tools

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/evolve/landscape"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
	"github.com/cavesson-dev/cavesson/internal/model/script"
)

// landscapeHooks ends the seed. A change to the prompt acts in every episode, and a hook only if a command prints its sign.
const landscapeHooks = `

@harness.on_start
def prompt(start):
    for kind, number in sorted(held):
        if kind == "prompt":
            start.append_system(f"Advice {number}.")


@harness.after_tool
def hook(result):
    for kind, number in sorted(held):
        if kind == "hook" and f"sign-{number}." in result.output:
            result.append(f"Advice {number}.")
`

// A landscapeModel is both the agent's model and the proposer's. The agent's reward follows the advice that the harness gave.
type landscapeModel struct {
	*landscape.Landscape
	offered []int // The changes to propose, in order.
	exact   bool  // A trial earns its chance of passing, and not 0 or 1.

	mu       sync.Mutex
	luck     *rand.Rand
	proposed int
}

// numbersAfter returns each number that follows the pattern in the text.
func numbersAfter(pattern, text string) (numbers []int) {
	for _, match := range regexp.MustCompile(pattern+`(\d+)`).FindAllStringSubmatch(text, -1) {
		number, _ := strconv.Atoi(match[1])
		numbers = append(numbers, number)
	}
	return numbers
}

func (m *landscapeModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	request := string(body)
	turn, reply := strings.Count(request, `"role":"assistant"`), m.solve
	if strings.Contains(request, "check_draft") {
		reply = m.propose
	}
	text, err := json.Marshal(map[string]any{"rules": []any{map[string]any{"replies": slices.Repeat([]any{reply(request, turn)}, turn+1)}}})
	if err != nil {
		panic(err)
	}
	played, err := script.Parse(text)
	if err != nil {
		panic(err)
	}
	r.Body = io.NopCloser(strings.NewReader(request))
	played.ServeHTTP(w, r)
}

// solve prints the signs that hooks act on, then writes the reward, and then stops.
func (m *landscapeModel) solve(request string, turn int) map[string]string {
	switch turn {
	case 0:
		command := "echo"
		for i, c := range m.Changes {
			if m.luck.Float64() < c.Acts {
				command += fmt.Sprintf(" sign-%d.", i)
			}
		}
		return map[string]string{"bash": command}
	case 1:
		reward := m.Chance(numbersAfter("Solve puzzle ", request)[0], numbersAfter("Advice ", request))
		if !m.exact {
			reward = float64(int(reward + m.luck.Float64()))
		}
		return map[string]string{"bash": fmt.Sprintf("echo %.4f > score", reward)}
	}
	return map[string]string{"text": "Done."}
}

// propose adds the next change to its region's line. Asked to merge, it adds the change that the quoted hypothesis names.
func (m *landscapeModel) propose(request string, turn int) map[string]string {
	if turn > 0 {
		return map[string]string{"text": fmt.Sprintf("I believe in idea %d.", slices.Max(numbersAfter("# Adding ", request)))}
	}
	var change int
	if strings.Contains(request, "Merge a change") {
		change = numbersAfter("I believe in idea ", request)[0]
	} else {
		change = m.offered[m.proposed]
		m.proposed++
	}
	c, kind := m.Changes[change], "hook"
	if c.Acts == 1 && c.From == 0 {
		kind = "prompt"
	}
	return map[string]string{"bash": fmt.Sprintf(`sed -i 's/]  # region %d$/("%s", %d), &/' harness.py # Adding %[3]d`, c.Region, kind, change)}
}

// write makes the seed, in which each region is one line, and the tasks.
func (m *landscapeModel) write(dir string) error {
	seed := "from cavesson import harness\n\nheld = []\n"
	for region := range m.Changes {
		seed += fmt.Sprintf("\n# The line below is region %d.\n\nheld += []  # region %[1]d\n", region)
	}
	tree, splits := files.Tree{"seed/harness.py": []byte(seed + landscapeHooks)}, map[string][]string{}
	for i, t := range m.Tasks {
		name := fmt.Sprint("puzzle-", i)
		splits[string(t.Split)] = append(splits[string(t.Split)], name)
		tree.Add("tasks/"+name, files.Tree{
			"task.toml": nil, "instruction.md": fmt.Appendf(nil, "Solve puzzle %d.", i), "tests/test.sh": []byte("cp score /logs/verifier/reward.txt"),
		})
	}
	text, err := json.Marshal(splits)
	if err != nil {
		return err
	}
	tree["tasks/splits.yaml"] = text
	return tree.Write(dir)
}

// evolve runs the real command, and returns the changes that are in the winner's source.
func (m *landscapeModel) evolve(tb testing.TB, maxTrials int) (winner []int, summary evolve.Summary) {
	dir := tb.TempDir()
	if err := m.write(dir); err != nil {
		tb.Fatal(err)
	}
	m.luck = rand.New(rand.NewPCG(m.Seed, 0))
	server := httptest.NewServer(m)
	defer server.Close()
	cmd := exec.CommandContext(tb.Context(), "cavesson", "evolve", "--from", "seed", "--tasks", "tasks", "--out", "out", "--json",
		"--model", "vllm/m", "--base-url", server.URL+"/v1", "--seed", "1", "--jobs", "4",
		"--iterations", strconv.Itoa(len(m.offered)), "--max-trials", strconv.Itoa(maxTrials))
	var progress strings.Builder
	cmd.Dir, cmd.Stderr = dir, &progress
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CAVESSON_CACHE_DIR=" + sharedCacheDir(tb), python.WheelVariable + "=" + os.Getenv(python.WheelVariable),
	}
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &summary)
	}
	if err != nil {
		tb.Fatalf("%v\n%s", err, &progress)
	}
	if summary.Incumbent == 0 {
		return nil, summary
	}
	source, err := os.ReadFile(filepath.Join(dir, "out/winner/source/harness.py"))
	if err != nil {
		tb.Fatal(err)
	}
	return numbersAfter(`\("(?:hook|prompt)", `, string(source)), summary
}

func countOrigin(s evolve.Summary, origin evolution.Origin) (n int) {
	for _, c := range s.Candidates {
		if c.Origin == origin {
			n++
		}
	}
	return n
}

// BenchmarkLandscapes reports the share of the true gain that the real command keeps, with 20 proposals and 40 tasks.
func BenchmarkLandscapes(b *testing.B) {
	for _, kind := range landscape.Kinds {
		b.Run(kind.Name, func(b *testing.B) {
			for b.Loop() {
				m := &landscapeModel{Landscape: landscape.New(kind, landscape.Synthetic(40), 10_000)}
				for i := range m.Changes {
					m.offered = append(m.offered, i)
				}
				winner, summary := m.evolve(b, 1600)
				b.ReportMetric(100*m.Gain(winner), "points-kept")
				b.ReportMetric(100*m.Gain(m.Best()), "points-offered")
				b.ReportMetric(float64(countOrigin(summary, evolution.Mixed)), "mixes")
				b.ReportMetric(float64(countOrigin(summary, evolution.Merged)), "merges")
			}
		})
	}
}

// Exact rewards take most of the luck out of this test, so that it needs few trials.
func TestAnEvolutionKeepsTheGainsOfALandscape(t *testing.T) {
	t.Parallel()
	kind := landscape.Kind{Name: "small", Gains: 3, Harms: 1, Hooks: 0.5}
	m := &landscapeModel{Landscape: landscape.New(kind, landscape.Synthetic(24), 1), exact: true}
	for i, c := range m.Changes {
		if c.Role != landscape.Placebo {
			m.offered = append(m.offered, i)
		}
	}
	winner, summary := m.evolve(t, 200)
	if share := m.Share(winner); share < 0.8 || !summary.Gain {
		t.Errorf("the winner holds %v of %v, which is %.0f%% of the gain; the verdict says %t", winner, m.Best(), 100*share, summary.Gain)
	}
}
