//go:build peers && linux

package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	startupsName  = "bench-startups"
	startupRounds = 40
)

type startups struct{ Commands map[string][]string }

// BenchmarkFenceStart reports each sandbox's median time to run `true`.
func BenchmarkFenceStart(b *testing.B) {
	bwrap, srt := installed(b, "bwrap"), installed(b, "peer-srt")
	peers := filepath.Dir(filepath.Dir(srt))
	home := filepath.Join(peers, "home") // codex will not keep its helpers in the temporary folder
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home+"/.codex", 0o700)); err != nil {
		b.Fatal(err)
	}
	defer os.RemoveAll(home)
	work := startups{
		Commands: map[string][]string{
			"cavesson": {buildCavesson(b), "fence", "--", "true"},
			"bwrap":    {bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "true"},
			"codex":    {installed(b, "peer-codex"), "sandbox", "--", "true"},
			"srt":      {srt, "true"},
		},
	}
	env := []string{"HOME=" + home, "TMPDIR=" + b.TempDir(), "PATH=" + filepath.Dir(bwrap) + ":" + peers + "/helpers/bin:/usr/bin:/bin"}
	times := figures{}
	for b.Loop() {
		times.offline(b, startupsName, &work, env)
	}
	median := times.median
	b.ReportMetric(0, "ns/op")
	for name := range times {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("cavesson")/median("bwrap"), "cavesson/bwrap")
	b.ReportMetric(median("codex")/median("cavesson"), "codex/cavesson")
	b.ReportMetric(median("srt")/median("cavesson"), "srt/cavesson")
}

// measure returns each command's times in milliseconds. The random order of a map keeps any command from always following the same
// one.
func (s *startups) measure() (figures, error) {
	for name, argv := range s.Commands {
		// This warms the caches, and shows that the sandbox does run its command.
		last := len(argv) - 1
		output, err := exec.Command(argv[0], slices.Concat(argv[1:last], []string{"uname"})...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "Linux") {
			return nil, fmt.Errorf("%s did not run its command (%v):\n%s", name, err, output)
		}
	}
	times := figures{}
	for range startupRounds {
		for name, argv := range s.Commands {
			time.Sleep(20 * time.Millisecond) // Let the kernel finish destroying the previous sandbox's namespaces.
			started := time.Now()
			if err := exec.Command(argv[0], argv[1:]...).Run(); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			times[name] = append(times[name], time.Since(started).Seconds()*1000)
		}
	}
	return times, nil
}
